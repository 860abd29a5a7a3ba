"""Finds the time in which nothing moves from the sizes of packets, without decoding them."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from otif.records.sampling import IdleRule
from otif.video.index import FrameIndex
from otif.video.packets import Packets

PIECE_S = 2.0
"""Groups of pictures are weighed in pieces of about this length."""
LOOK_EVERY_S = 10.0
MARGIN_S = PIECE_S - 0.01
"""Looked at on both sides of movement, so that tracks start and end whole; just short of one more keyframe."""
_NEIGHBOURS = 10
_QUIET_RANK = 4


@dataclass(frozen=True)
class Pieces:
    """A row for each piece, in order. They leave no time out."""

    starts_s: NDArray[np.float64]
    ends_s: NDArray[np.float64]
    mean_bytes: NDArray[np.float64]
    """Of its packets but the keyframe; infinite if it has no others."""
    keyframe_bytes: NDArray[np.float64]

    def is_active(self, rule: IdleRule) -> NDArray[np.bool_]:
        """Heavier than the camera's still picture, or than the quieter of the pieces round it.

        The second test follows noise that has fallen since the rule was made. Noise that has risen only makes
        more pieces active.
        """
        # Rate control makes single pieces a little heavier, but a small object takes several to travel.
        lasting_bytes = _neighbourhoods(self.mean_bytes, 1).mean(axis=1)
        quiet_bytes = np.partition(_neighbourhoods(lasting_bytes, _NEIGHBOURS), _QUIET_RANK)[:, _QUIET_RANK]
        contrast = np.minimum(self.keyframe_bytes / rule.keyframe_bytes, 1)
        limit_bytes = np.minimum(quiet_bytes, rule.still_bytes) + rule.margin_bytes * contrast
        return np.minimum(self.mean_bytes, lasting_bytes) > limit_bytes

    def is_watched(self, rule: IdleRule, times_s: NDArray[np.float64]) -> NDArray[np.bool_]:
        is_active = self.is_active(rule)
        begun = np.searchsorted(self.starts_s[is_active] - MARGIN_S, times_s, side="right")
        return begun > np.searchsorted(self.ends_s[is_active] + MARGIN_S, times_s)


def _neighbourhoods(values: NDArray[np.float64], reach: int) -> NDArray[np.float64]:
    return sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1)


def weigh(index: FrameIndex, packets: Packets) -> Pieces:
    rows = packets.rows
    groups = np.union1d([0], np.flatnonzero(rows["is_keyframe"]))
    lengths = np.diff(groups, append=len(rows))
    counts = np.maximum(np.round(lengths * index.period_s / PIECE_S), 1).astype(np.int64).clip(max=lengths)
    group = np.repeat(np.arange(len(groups)), counts)
    place = np.arange(len(group)) - (np.cumsum(counts) - counts)[group]
    starts = groups[group] + place * lengths[group] // counts[group]

    is_counted = ~rows["is_keyframe"] & (rows["size"] > 0)
    counted = np.add.reduceat(is_counted, starts, dtype=np.int64)
    total_bytes = np.add.reduceat(rows["size"] * is_counted, starts, dtype=np.int64)
    mean_bytes = np.where(counted > 0, total_bytes / counted.clip(1), np.inf)
    frames = rows["frame"].clip(max=len(index) - 1)
    starts_s = index.times_s[np.maximum.accumulate(np.minimum.reduceat(frames, starts))]
    ends_s = np.append(starts_s[1:], index.times_s[frames.max()] + index.period_s)
    return Pieces(starts_s, ends_s, mean_bytes, rows["size"][groups][group].astype(np.float64))


def without_idle(
    index: FrameIndex, packets: Packets, picked: NDArray[np.int64], rule: IdleRule
) -> NDArray[np.int64]:
    """The picked frames near movement, and one frame in each `LOOK_EVERY_S`: a keyframe, where there is one."""
    pieces = weigh(index, packets)
    candidates = np.concatenate([packets.keyframes, picked])
    _, firsts = np.unique(np.floor(index.times_s[candidates] / LOOK_EVERY_S + 1e-6), return_index=True)
    looks = candidates[firsts]
    return np.union1d(
        picked[pieces.is_watched(rule, index.times_s[picked])],
        looks[~pieces.is_watched(rule, index.times_s[looks])],
    )
