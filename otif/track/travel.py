"""Which tracks go somewhere."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from otif.records.boxes import areas, centres
from otif.records.frames import Size
from otif.records.points import TrackPoints

_LEAST_TRAVEL_OF_FRAME = 0.1
_LEAST_TRAVEL_OF_BOX = 1.5
_FAST_QUANTILE = 0.8
MOVING_SIDES_A_SECOND = 0.25


def feet(boxes: NDArray) -> NDArray:
    return np.column_stack([centres(boxes)[:, 0], boxes[:, 3]])


def travels(
    points: TrackPoints, frame_size: Size, least_of_frame: float = _LEAST_TRAVEL_OF_FRAME
) -> NDArray[np.bool_]:
    """For each track, whether it goes far enough to be a moving object."""
    first, places = points.starts[:-1], feet(points.boxes)
    ways = np.linalg.norm(np.maximum.reduceat(places, first) - np.minimum.reduceat(places, first), axis=1)
    sides = np.add.reduceat(np.sqrt(np.abs(areas(points.boxes))), first) / np.diff(points.starts)
    return ways >= np.maximum(least_of_frame * max(frame_size), _LEAST_TRAVEL_OF_BOX * sides)


def travelling(
    points: TrackPoints, frame_size: Size, least_of_frame: float = _LEAST_TRAVEL_OF_FRAME
) -> TrackPoints:
    return points.take(np.repeat(travels(points, frame_size, least_of_frame), np.diff(points.starts)))


def each_track(points: TrackPoints) -> Iterator[TrackPoints]:
    return (points.take(slice(first, stop)) for first, stop in pairwise(points.starts))


def sides_a_second(track: TrackPoints) -> NDArray[np.float64]:
    """The speed of each step, in units of the object's own size."""
    steps = np.linalg.norm(np.diff(centres(track.boxes), axis=0), axis=1)
    return steps / np.sqrt(areas(track.boxes[1:])) / np.diff(track.time_s)


def fast_sides_a_second(tracks: Iterable[TrackPoints]) -> float:
    """Of the faster tracks, at their faster times; 0 where none moves."""
    moving = (speeds[speeds > MOVING_SIDES_A_SECOND] for speeds in map(sides_a_second, tracks))
    fast = [np.quantile(speeds, _FAST_QUANTILE) for speeds in moving if len(speeds)]
    return float(np.quantile(fast, _FAST_QUANTILE)) if fast else 0.0
