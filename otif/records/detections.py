"""What the detector found, as parallel arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Detections:
    """The frames that were looked at, empty ones included, and the boxes found in them.

    `frames` and `times_s` have a row per frame, in order. The other arrays have a row per box, ordered
    by `frame`. Boxes are (left, top, right, bottom); labels index the run's list of classes.
    """

    frames: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    times_s: NDArray[np.float64] = field(default_factory=lambda: np.empty(0, np.float64))
    frame: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    boxes: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 4), np.float32))
    scores: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    labels: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))

    def __post_init__(self) -> None:
        count = len(self.frame)
        if len(self.frames) != len(self.times_s):
            raise ValueError("detections need one time for each frame")
        if self.boxes.shape != (count, 4) or not count == len(self.scores) == len(self.labels):
            raise ValueError("detections need one frame, score and label for each box")

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def starts(self) -> NDArray[np.int64]:
        """The boxes of `frames[i]` are rows `starts[i]` up to `starts[i + 1]`."""
        return np.append(np.searchsorted(self.frame, self.frames), len(self))

    def take(self, rows: NDArray) -> Self:
        """The same frames with some of the boxes."""
        return replace(
            self,
            frame=self.frame[rows],
            boxes=self.boxes[rows],
            scores=self.scores[rows],
            labels=self.labels[rows],
        )

    def numbered(self, frames: NDArray[np.int64], times_s: NDArray[np.float64]) -> Self:
        """For boxes whose `frame` counts pictures from 0: as found in these frames of a video."""
        return replace(self, frames=frames, times_s=times_s, frame=frames[self.frame])

    def at(self, frames: NDArray[np.int64]) -> Self:
        """As if only these frames had been looked at."""
        kept = np.isin(self.frames, frames)
        boxes = self.take(np.isin(self.frame, frames))
        return replace(boxes, frames=self.frames[kept], times_s=self.times_s[kept])

    def with_part(self, part: Self) -> Self:
        """`part` takes the place of all from its first frame to its last."""
        if not len(part.frames):
            return self
        before, after = self.frames[self.frames < part.frames[0]], self.frames[self.frames > part.frames[-1]]
        return self.concatenate([self.at(before), part, self.at(after)])

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Joins parts that follow each other in time."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in (cls(), *parts)]) for f in fields(cls)))
