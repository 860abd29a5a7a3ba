"""Tracks as short polylines on the ground, for drawing and for placing lines."""

from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from otif.records.points import TrackPoints
from otif.track.ends import centred, side_of
from otif.track.travel import feet

TRAIL_POINTS = 32
_CELL_SIDES = 0.3
"""Only the first point in each cell of a grid is kept, so that jitter in a queue adds no length."""


@dataclass(frozen=True)
class Trails:
    """A row per track."""

    track: NDArray[np.int64]
    labels: NDArray[np.int32]
    places: NDArray[np.complex128]
    """x + iy of the box's bottom centre, at even distances along the way."""
    sides: NDArray[np.float64]
    """The size of the box at each place."""

    def __len__(self) -> int:
        return len(self.track)

    @property
    def reach_px(self) -> NDArray[np.float64]:
        """How far each one gets from where it began."""
        return np.abs(self.places - self.places[:, :1]).max(axis=1)

    def take(self, rows: NDArray | slice) -> Self:
        return type(self)(*(getattr(self, f.name)[rows] for f in fields(self)))

    def at_most(self, count: int) -> Self:
        return self.take(np.linspace(0, len(self), min(count, len(self)), endpoint=False).astype(int))


def trails_of(points: TrackPoints) -> Trails:
    ground = feet(points.boxes) @ np.array([1, 1j])
    sizes, starts = side_of(centred(points.boxes)), points.starts
    places = np.empty((len(starts) - 1, TRAIL_POINTS), complex)
    sides = np.empty(places.shape)
    for row, (first, stop) in enumerate(pairwise(starts)):
        cells = np.round(ground[first:stop] / (_CELL_SIDES * np.median(sizes[first:stop])))
        kept = np.union1d(first + np.unique(cells, return_index=True)[1], stop - 1)
        along_px = np.append(0, np.cumsum(abs(np.diff(ground[kept]))))
        even_px = np.linspace(0, along_px[-1], TRAIL_POINTS)
        places[row], sides[row] = (np.interp(even_px, along_px, values[kept]) for values in (ground, sizes))
    return Trails(points.track[starts[:-1]], points.labels[starts[:-1]], places, sides)
