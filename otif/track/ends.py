"""How each track begins or ends, which is all that linking and completion read of it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from otif.records.points import TrackPoints

BASE_SIDES = 2.0
"""The heading at an end is measured over this many box sides, however long they took."""
BASE_S = 1.0
"""Its speed is measured over as many, or for this long if that is less."""
LEAST_HEADING_SIDES = 0.5
LEAST_TRAVEL_SIDES = 3.0


def centred(boxes: NDArray) -> NDArray[np.float64]:
    """Corners to centre x, centre y, width and height."""
    return boxes @ np.array([[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]])


def side_of(boxes: NDArray) -> NDArray[np.float64]:
    """The side of a square as large as each centred box: the unit in which nearness is judged."""
    return np.sqrt(np.maximum(boxes[..., 2] * boxes[..., 3], 1))


def length_of(vectors: NDArray) -> NDArray[np.float64]:
    return np.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2)


class Ends(NamedTuple):
    """A row per track, for its last point, or for its first as seen in reversed time. Boxes are centred."""

    track: NDArray[np.int64]
    labels: NDArray[np.int32]
    time_s: NDArray[np.float64]
    """Negated for a first point."""
    seen_s: NDArray[np.float64]
    box: NDArray[np.float64]
    inner_box: NDArray[np.float64]
    side: NDArray[np.float64]
    """The larger of the two boxes' sides, since the frame's edge often cuts the outer one."""
    heading: NDArray[np.float64]
    """The way from the inner box to the outer; zero where it is too short to tell."""
    velocity: NDArray[np.float64]
    travelled: NDArray[np.bool_]

    def take(self, rows: NDArray) -> "Ends":
        return Ends(*(values[rows] for values in self))

    def plus(self, other: "Ends") -> "Ends":
        return Ends(*(np.concatenate([getattr(self, name), getattr(other, name)]) for name in self._fields))


def ends_of(points: TrackPoints) -> tuple[Ends, Ends]:
    """Of the first points and of the last."""
    starts, boxes = points.starts, centred(points.boxes)
    lengths, rows = np.diff(starts), np.arange(len(points))

    def ends(row: NDArray, other: NDArray, outermost: np.ufunc, sign: int) -> Ends:
        box, time_s, fallback = boxes[row], points.time_s[row], np.repeat(other, lengths)
        away = length_of(boxes - np.repeat(box, lengths, axis=0))
        far = away >= np.repeat(BASE_SIDES * side_of(box), lengths)
        late = abs(points.time_s - np.repeat(time_s, lengths)) >= BASE_S
        inner, recent = (
            outermost.reduceat(np.where(w, rows, fallback), starts[:-1]) for w in (far, far | late)
        )
        side, way = np.maximum(side_of(box), side_of(boxes[inner])), (box - boxes[inner])[:, :2]
        return Ends(
            track=points.track[row],
            labels=points.labels[row],
            time_s=sign * time_s,
            seen_s=abs(time_s - points.time_s[other]),
            box=box,
            inner_box=boxes[inner],
            side=side,
            heading=way * (length_of(way) >= LEAST_HEADING_SIDES * side)[:, None],
            velocity=(box - boxes[recent])[:, :2]
            / np.maximum(abs(time_s - points.time_s[recent]), 1e-6)[:, None],
            travelled=np.maximum.reduceat(away, starts[:-1]) >= LEAST_TRAVEL_SIDES * side,
        )

    first, last = starts[:-1], starts[1:] - 1
    return ends(first, last, np.minimum, -1), ends(last, first, np.maximum, 1)
