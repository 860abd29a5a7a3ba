"""Frames that show nothing: black, blinded, or all of one colour."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

BLACK_LEVEL, BLINDED_LEVEL = 20, 228
_FLAT_SHARE = 0.85
"""The rest may be a message such as NO SIGNAL."""
_BLINDED_SHARE = 2 / 3
_BLOCK = 3
_VISIBLE_LEVELS = 12


def blank_frames(grey: NDArray[np.uint8]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which are black or blinded, and which are of one colour between those."""
    # Means over blocks, so that the noise of a dark picture is not taken for a scene.
    sums = _block_sums(_block_sums(grey.astype(np.int16)).swapaxes(1, 2))
    levels = np.sort(sums.reshape(len(grey), -1)) / _BLOCK**2
    others = int((1 - _FLAT_SHARE) * levels.shape[1])
    spread = (levels[:, -others - 1 :] - levels[:, : others + 1]).min(axis=1)
    middle = levels[:, levels.shape[1] // 2]
    blinded = levels[:, int((1 - _BLINDED_SHARE) * levels.shape[1])] >= BLINDED_LEVEL
    nothing = blinded | ((middle <= BLACK_LEVEL) & (spread <= 4))
    nothing[1:-1] |= nothing[:-2] & nothing[2:]
    blank = nothing | (spread <= 0.5 + 0.015 * middle)
    for first, stop in runs(blank):
        if _shows_traffic(grey[first:stop]):
            blank[first:stop] = False
    return blank & nothing, blank & ~nothing


def _block_sums(values: NDArray[np.int16]) -> NDArray[np.int16]:
    stop = values.shape[1] // _BLOCK * _BLOCK
    return reduce(np.add, (values[:, i:stop:_BLOCK] for i in range(_BLOCK)))


def runs(marked: NDArray[np.bool_]) -> list[list[int]]:
    """The first and the stop of each stretch that is true."""
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2).tolist()


def _shows_traffic(grey: NDArray[np.uint8]) -> bool:
    """Headlights on an unlit road travel over the blank part; a clock or a message stays where it is."""
    usual = np.median(grey[:: len(grey) // 9 + 1], axis=0).astype(np.int16)
    level, departures = np.median(usual), np.abs(grey - usual)
    visible = max(_VISIBLE_LEVELS, level / 5, 8 * np.minimum(departures, _VISIBLE_LEVELS).mean())
    things = (departures > visible) & (np.abs(usual - level) < visible / 2)
    areas = things.sum(axis=(1, 2))
    shown = np.flatnonzero((areas > 0) & (areas < usual.size / 4))
    if len(shown) < 3:
        return False
    middles = [
        things[shown].sum(axis=2 - i) @ np.linspace(0, 1, usual.shape[i]) / areas[shown] for i in (0, 1)
    ]
    return bool(np.ptp(middles, axis=1).max() > 0.25)
