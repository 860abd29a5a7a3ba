"""Picks the frames to look at, on a grid that is anchored to the file's first frame."""

import numpy as np
from numpy.typing import NDArray

from otif.records.sampling import Sampling
from otif.video.index import FrameIndex
from otif.video.packets import Packets

# Where B-frames run on for longer than this many gaps, they are used after all.
_MAX_GAPS_WITHOUT_A_FRAME = 2


def usable_frames(index: FrameIndex, packets: Packets | None, sampling: Sampling) -> NDArray[np.int64]:
    if packets is None:
        return np.arange(len(index))
    rows = packets.rows
    frames = np.sort(rows["frame"][rows["is_shown"]]).astype(np.int64)
    if not _avoids_b_frames(sampling):
        return frames
    anchors = rows["frame"][rows["is_shown"] & ~rows["is_b_frame"]].astype(np.int64)
    if sampling.gap_frames is not None or not len(anchors):
        return anchors
    steps_s = np.diff(index.times_s[anchors], prepend=index.times_s[anchors[0]])
    longest_s = _MAX_GAPS_WITHOUT_A_FRAME * sampling.gap_s + index.period_s / 2
    following = np.searchsorted(anchors, frames).clip(max=len(anchors) - 1)
    return frames[(anchors[following] == frames) | (steps_s > longest_s)[following]]


def on_grid(index: FrameIndex, usable: NDArray[np.int64], sampling: Sampling) -> NDArray[np.int64]:
    """The usable frame nearest to each point of the grid."""
    step = index.packets.anchor_step if index.packets and _avoids_b_frames(sampling) else 1
    if sampling.gap_frames is not None:
        places, gap = usable.astype(np.float64), sampling.gap_frames
    else:
        places, exact_gap = index.times_s[usable] / index.period_s, sampling.gap_s / index.period_s
        if step > _MAX_GAPS_WITHOUT_A_FRAME * exact_gap:
            step = 1
        # A whole number of steps between usable frames keeps the gaps even.
        gap = max(1, int(exact_gap / step + 0.499)) * step
    # The half frame absorbs jitter.
    slots = np.floor((places + (step - 1) // 2 + 0.5) / gap)
    return usable[np.diff(slots, prepend=-1) > 0]


def _avoids_b_frames(sampling: Sampling) -> bool:
    return sampling.avoid_b_frames or sampling.drop_b_frames
