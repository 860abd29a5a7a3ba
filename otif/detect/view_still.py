"""Stretches in which the picture stands still, with the signs that tell a freeze from an empty road.

In encoded video a frozen picture repeats exactly between keyframes, but so does an empty road without noise.
They differ at their ends: a freeze stops traffic dead, ends with a jump, and takes away the camera's grain.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from otif.detect.view_blank import runs
from otif.records.view import Edge, Still

_SPARSE_S = 1.5
"""Frames this far apart are the keyframes of idle time."""
_REQUANTISED_SHARE = 0.45
"""A keyframe of a frozen picture changes fewer of its pixels than this, and one of fresh noise more."""
_KEYFRAME_STEPS = 2
_SETTLING_S = 2.5
"""An encoder may go on sharpening a picture that has stopped."""
_SHORTEST_S = 2.0
_ROAD_S = 10.0
_VEHICLE_SHARE = 0.0015


def find_stills(
    grey: NDArray[np.uint8], times_s: NDArray[np.float64], end_s: float, usable: NDArray[np.bool_]
) -> tuple[tuple[Still, ...], float | None]:
    """Also tells how much grain the picture had the rest of the time, if there is enough of that."""
    steps = grey[1:].astype(np.int16) - grey[:-1]
    size, gaps_s = grey[0].size, np.diff(times_s)
    moving_levels = min(max(int(np.ptp(grey[:: len(grey) // 5 + 1])) // 10, 5), 20)
    seen = usable[1:] & usable[:-1]
    changed = _counts(steps != 0) / size
    exact, held = seen & (changed <= 0.002), np.zeros(len(steps), bool)
    if (exact | (gaps_s > _SPARSE_S)).any():
        moving = _counts(np.abs(steps) > moving_levels)
        calm = seen & (moving <= _VEHICLE_SHARE * size / 2)
        held = (exact & calm) | (calm & (gaps_s > _SPARSE_S) & (changed < _REQUANTISED_SHARE))
        for first, stop in runs(calm & ~held):
            held[first:stop] = stop - first <= _KEYFRAME_STEPS and held[max(first - 1, 0) : stop + 1].any()
        for first, stop in runs(calm):
            settled = int(np.searchsorted(times_s, times_s[first] + _SETTLING_S))
            held[first:settled] |= first > 0 and settled < stop and held[settled]

    def edge(away: slice) -> Edge:
        return _edge(grey[away], times_s[away], moving_levels)

    stills, lively = [], seen & (gaps_s <= _SPARSE_S)
    for first, stop in runs(held) if len(steps) else [[0, 0]] * int(usable[0]):
        opens, closes = first == 0, stop == len(steps)
        until_s = end_s if closes else times_s[stop + 1]
        if opens or closes or until_s - times_s[first] >= _SHORTEST_S:
            lively[first:stop] = False
            refreshes = changed[first:stop][~exact[first:stop]]
            still = Still(
                from_s=times_s[first],
                until_s=until_s,
                exact_s=(gaps_s * exact)[first:stop].sum(),
                fresh_keyframes=bool((refreshes >= _REQUANTISED_SHARE).any()),
                start=None if opens else edge(slice(first, None, -1)),
                end=None if closes else edge(slice(stop, None)),
            )
            stills.append(still)
    if exact[lively].sum() > lively.sum() / 5:  # A slow camera, recorded at a higher rate, repeats anyway.
        return tuple(stills), 0.0
    return tuple(stills), _grain(steps, np.flatnonzero(lively), moving_levels)


def _counts(marked: NDArray[np.bool_]) -> NDArray[np.int64]:
    """For each picture. Counting packed bits is quicker than a sum."""
    rows = marked.reshape(-1, marked.shape[1] * marked.shape[2])
    return np.bitwise_count(np.packbits(rows, axis=1)).sum(axis=1)


def _grain(steps: NDArray[np.int16], rows: NDArray[np.int64], moving_levels: int) -> float | None:
    """Of the parts that have no traffic, the share with changes both ways. A change of light goes one way."""
    steps = steps[rows[:: len(rows) // 24 + 1]]
    steps = steps[np.abs(np.sign(steps).mean(axis=(1, 2))) < 0.3]
    if len(steps) < 4:
        return None
    height, width = steps.shape[1] // 3, steps.shape[2] // 5
    parts = steps[:, : 3 * height, : 5 * width].reshape(len(steps), 3, height, 5, width)
    parts = parts.swapaxes(2, 3).reshape(len(steps), 15, -1)
    up, down = parts.max(axis=2), -parts.min(axis=2)
    empty = np.maximum(up, down) <= moving_levels
    stirred = empty & (np.minimum(up, down) > 0)
    return round(float(np.median((stirred.sum(axis=1) + 0.5) / (empty.sum(axis=1) + 0.5))), 2)


def _edge(grey: NDArray[np.uint8], times_s: NDArray[np.float64], moving_levels: int) -> Edge:
    """The frames lead away from the still picture, which is the first, forwards or backwards in time."""
    away_s = np.abs(times_s - times_s[0])
    if len(grey) < 3 or away_s[2] > _SPARSE_S or away_s[1] > 2 * (away_s[2] - away_s[1]):
        return "gentle"
    moved = np.abs(np.diff(grey[:4].astype(np.int16), axis=0)) > moving_levels
    nearest, second, *third = moved.mean(axis=(1, 2))
    if nearest > 0.5:  # The light changed, or the camera moved.
        return "gentle"
    rim_y, rim_x = moved.shape[1] // 10 + 1, moved.shape[2] // 10 + 1

    def shows_vehicle(marked: NDArray[np.bool_] | np.bool_) -> bool:
        """Away from the rim, where traffic comes and goes."""
        return bool((moved[0] & marked)[rim_y:-rim_y, rim_x:-rim_x].sum() >= _VEHICLE_SHARE * marked.size)

    # Where the still picture is unlike the road before or after, it holds traffic.
    others = grey[np.searchsorted(away_s, np.linspace(0.2, 1, 7) * min(away_s[-1], _ROAD_S))]
    unlike = (np.abs(others.astype(np.int16) - grey[0]) > moving_levels).mean(axis=0) > 0.8
    holds_traffic = away_s[-1] >= _SPARSE_S and shows_vehicle(unlike)
    around = sliding_window_view(np.pad(moved[1], rim_x), (2 * rim_x + 1,) * 2).any(axis=(2, 3))
    if shows_vehicle(~around) or (nearest >= 2 * second and shows_vehicle(~moved[1])):
        return "jump" if holds_traffic else "sudden"
    # Braking and pulling away make the steps grow fast with the distance from the still picture.
    at_speed = nearest >= 0.6 * second or second >= 0.8 * sum(third) > 0
    return "abrupt" if holds_traffic and at_speed else "gentle"
