"""Tracks, as parallel arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class TrackPoints:
    """A row per point. The rows of one track are adjacent and in order of time.

    Boxes are (left, top, right, bottom) in upright source pixels. A track has one label, which indexes the
    run's list of classes. An inferred point was added by refinement, and has a score of 0.
    """

    track: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    frame: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    time_s: NDArray[np.float64] = field(default_factory=lambda: np.empty(0, np.float64))
    boxes: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 4), np.float32))
    scores: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    labels: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    inferred: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, np.bool_))

    def __post_init__(self) -> None:
        if self.boxes.shape[1:] != (4,) or any(len(getattr(self, f.name)) != len(self) for f in fields(self)):
            raise ValueError("track points need arrays of one length, and four numbers for each box")

    def __len__(self) -> int:
        return len(self.track)

    @property
    def starts(self) -> NDArray[np.int64]:
        """The i-th track is rows `starts[i]` up to `starts[i + 1]`."""
        if not len(self):
            return np.zeros(1, np.int64)
        return np.concatenate([[0], np.flatnonzero(self.track[1:] != self.track[:-1]) + 1, [len(self)]])

    @property
    def ids(self) -> list[int]:
        """Of the tracks, in the order of their rows."""
        return self.track[self.starts[:-1]].tolist()

    def renumbered(self, ids: ArrayLike) -> Self:
        return replace(self, track=np.repeat(np.asarray(ids, np.int64), np.diff(self.starts)))

    def take(self, rows: NDArray | slice) -> Self:
        return type(self)(*(getattr(self, f.name)[rows] for f in fields(self)))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in (cls(), *parts)]) for f in fields(cls)))
