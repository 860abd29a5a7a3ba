"""Cuts the frames to look at into spans, the unit of work."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from otif.records.intervals import Interval, joined
from otif.records.sampling import Sampling
from otif.video.idle import without_idle
from otif.video.index import FrameIndex
from otif.video.packets import Packets
from otif.video.picks import on_grid, usable_frames

SPAN_S = 60.0
# A span's memory grows with its length, so a very long group of pictures is cut this often. Each part is
# decoded from the keyframe, so it is done no more often than need be.
_LONG_SPAN_S = 600.0


@dataclass(frozen=True)
class Span:
    """A stretch of one file that starts at a keyframe if one is near, or where the user's range starts."""

    index: FrameIndex
    frames: NDArray[np.int64]
    """The frames to look at, in order; at least one."""
    start_s: float
    end_s: float
    sampling: Sampling
    idle_s: tuple[Interval, ...] = ()
    """Where frames were left out since nothing moves. Each runs from one frame that is looked at to the next."""
    is_alone: bool = False
    """Whether it is all that is read of its file, so that no other span of it can use the other cores."""

    def part(self, sampling: Sampling, from_s: float, until_s: float) -> "Span | None":
        """The same stretch of the file, or some of it, under another sampling."""
        spans = cut_spans(self.index, sampling, max(from_s, self.start_s), min(until_s, self.end_s), np.inf)
        return replace(spans[0], is_alone=False) if spans else None

    def packets(self) -> Packets:
        assert self.index.packets is not None
        return self.index.packets.around(int(self.frames[0]), int(self.frames[-1]))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "index": self.index.pickled_around(self.start_s, self.end_s)}


def cut_spans(
    index: FrameIndex,
    sampling: Sampling,
    from_s: float = 0.0,
    until_s: float = np.inf,
    span_s: float = SPAN_S,
    ends: bool = True,
) -> list[Span]:
    """Spans that tile the part of the file from `from_s` up to `until_s`; none if it holds no frame.

    With `ends`, its first and last frames are looked at too, so that no crossing falls outside those used.
    """
    first, stop = index.first_frame_from(from_s), index.first_frame_from(until_s)
    if first >= stop:
        return []
    packets = index.packets_around(from_s, until_s)
    usable = usable_frames(index, packets, sampling)
    frames = picked = on_grid(index, usable, sampling)
    if sampling.idle and packets:
        frames = without_idle(index, packets, picked, sampling.idle)
    frames, picked, usable = (
        each[slice(*np.searchsorted(each, [first, stop]))] for each in (frames, picked, usable)
    )
    if ends:
        frames = np.union1d(frames, usable[[0, -1]] if len(usable) else [first])
    if not len(frames):
        return []

    starts = _span_starts(index, packets, span_s)
    cuts = np.unique(np.searchsorted(frames, starts[(starts > frames[0]) & (starts <= frames[-1])]))
    edges_s = [from_s, *index.times_s[frames[cuts]], min(until_s, index.duration_s)]
    # Entry i is for the time before frames[i].
    is_idle = np.zeros(len(frames) + 1, bool)
    is_idle[np.searchsorted(frames, np.setdiff1d(picked, frames, assume_unique=True))] = True
    spans = []
    for (start, end), (start_s, end_s) in zip(
        pairwise([0, *cuts, len(frames)]), pairwise(edges_s), strict=True
    ):
        looks_s = [float(start_s), *index.times_s[frames[start:end]].tolist(), float(end_s)]
        idle = (
            step for step, is_left_out in zip(pairwise(looks_s), is_idle[start:], strict=False) if is_left_out
        )
        idle_s = joined(step for step in idle if step[0] < step[1]) if sampling.idle else ()
        spans.append(Span(index, frames[start:end], looks_s[0], looks_s[-1], sampling, idle_s, not len(cuts)))
    return spans


def _span_starts(index: FrameIndex, packets: Packets | None, span_s: float) -> NDArray[np.int64]:
    """The first keyframe at or after each multiple of `span_s`, and cuts far from any keyframe."""
    if packets is None or span_s == np.inf:
        return np.empty(0, np.int64)
    keyframes, times_s = packets.keyframes, index.times_s
    keyframes_s = times_s[keyframes]
    first_s, last_s = times_s[packets.rows["frame"][[0, -1]].clip(max=len(index) - 1)]
    cuts_s = np.arange(first_s // _LONG_SPAN_S + 1, last_s / _LONG_SPAN_S) * _LONG_SPAN_S
    is_far = keyframes_s.searchsorted(cuts_s - _LONG_SPAN_S / 2) == keyframes_s.searchsorted(cuts_s + span_s)
    return np.union1d(
        keyframes[np.diff(keyframes_s // span_s, prepend=0) > 0], times_s.searchsorted(cuts_s[is_far])
    )
