"""The frames that were lately looked at, which say when an unseen object could have been there."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

MEMORY_S = 900.0
BREAK_GAPS, BREAK_S = 1.5, 0.5
"""Frames further apart than so many usual gaps plus so many seconds have missing video between them."""


@dataclass(frozen=True)
class Watched:
    frames: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    times_s: NDArray[np.float64] = field(default_factory=lambda: np.empty(0, np.float64))

    def followed_by(self, frames: NDArray[np.int64], times_s: NDArray[np.float64]) -> Self:
        frames, times_s = np.append(self.frames, frames), np.append(self.times_s, times_s)
        first = np.searchsorted(times_s, times_s[-1] - MEMORY_S)
        return type(self)(frames[first:], times_s[first:])

    @cached_property
    def gap_s(self) -> float:
        return float(np.median(np.diff(self.times_s))) if len(self.times_s) > 1 else 0.0

    def stretch(self, times_s: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """When the unbroken watch around each moment began and ended; NaN for a moment that is forgotten."""
        firsts, lasts = self._stretches
        index = np.searchsorted(firsts, times_s, side="right") - 1
        return np.append(firsts, np.nan)[index], np.append(lasts, np.nan)[index]

    def nearest_frames(self, times_s: NDArray[np.float64]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The source frames nearest to these moments, and their times."""
        frames = np.rint(np.interp(times_s, self.times_s, self.frames)).astype(np.int64)
        return frames, np.interp(frames, self.frames, self.times_s)

    @cached_property
    def _stretches(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        breaks = np.diff(self.times_s, prepend=-np.inf, append=np.inf) > BREAK_GAPS * self.gap_s + BREAK_S
        return self.times_s[breaks[:-1]], self.times_s[breaks[1:]]
