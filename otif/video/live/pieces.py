"""A source's time, as an unbroken row of pieces and gaps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from otif.records.errors import VideoError
from otif.records.frames import Size
from otif.records.intervals import joined
from otif.records.sampling import Sampling
from otif.video.index import FrameIndex, max_pause_s
from otif.video.spans import Span, cut_spans

Cause = Literal["disconnected", "overload", "no frames"]

ASSUMED_PERIOD_S = 1 / 25
"""Until a source has shown its own."""
_LEAST_STEPS = 5


@dataclass(frozen=True)
class Piece:
    start_s: float
    end_s: float
    span: Callable[[], Span]
    """Does the work of opening it, and may raise `VideoError`."""
    first_frame: int = 0
    """The number in the source of frame 0 in the span's index."""
    new_frames: int = 0


@dataclass(frozen=True)
class Gap:
    start_s: float
    end_s: float
    cause: Cause


class Timeline:
    """Lays pieces end to end, with a gap wherever they do not meet."""

    def __init__(self, sampling_at: Callable[[Size], Sampling], piece_s: float) -> None:
        self.sampling_at = sampling_at
        self.piece_s = piece_s
        """A piece ends at the first keyframe after this long, and after twice as long without one."""
        self.end_s = 0.0
        self._frames = 0
        self._steps_s = np.empty(0)

    def period_s(self, times_s: ArrayLike) -> float | None:
        """The usual step between a piece's frames. Earlier steps help a short one, lest a pause pass for it."""
        own_s = np.diff(times_s)
        self._steps_s = np.append(self._steps_s, own_s)[-max(len(own_s), _LEAST_STEPS) :]
        return float(np.quantile(self._steps_s, 0.5, method="lower")) if len(self._steps_s) else None

    def gap(self, until_s: float, cause: Cause) -> list[Gap]:
        if until_s <= self.end_s:
            return []
        start_s, self.end_s = self.end_s, until_s
        return [Gap(start_s, until_s, cause)]

    def piece(
        self,
        index: Callable[[], FrameIndex],
        times_s: list[float],
        period_s: float,
        next_s: float | None,
        lead_in: int = 0,
    ) -> list[Piece | Gap]:
        """Of the frames at `times_s`, which in `index` follow `lead_in` frames that an earlier piece had.

        It ends halfway to the frame at `next_s`, so that a small correction of the clock moves no frame out
        of the next piece.
        """
        is_paused = times_s[0] - self.end_s > max_pause_s(period_s)
        gaps = self.gap(times_s[0], "no frames") if is_paused else []
        start_s, last_s = self.end_s, times_s[-1]
        end_s = last_s + (period_s if next_s is None else min(period_s, next_s - last_s) / 2)

        span = partial(_span, index, self.sampling_at, start_s, end_s)
        piece = Piece(start_s, end_s, span, self._frames - lead_in, len(times_s))
        self.end_s, self._frames = end_s, self._frames + len(times_s)
        return [*gaps, piece]


def _span(
    index: Callable[[], FrameIndex], sampling_at: Callable[[Size], Sampling], start_s: float, end_s: float
) -> Span:
    """Of the frames that are due. If none is in so short a time, of the first and the last."""
    frames = index()
    sampling = sampling_at(frames.video.size)
    for ends in (False, True):
        # There are two only where a trimmed recording's hidden frames come before 0 s.
        if spans := cut_spans(frames, sampling, start_s, end_s, np.inf, ends=ends):
            picked = np.concatenate([span.frames for span in spans])
            idle_s = joined(interval for span in spans for interval in span.idle_s)
            return Span(frames, picked, start_s, spans[-1].end_s, sampling, idle_s)
    raise VideoError(f"{frames.video.name} has no picture from {start_s:.1f} to {end_s:.1f} s.")
