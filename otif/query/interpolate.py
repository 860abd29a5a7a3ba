"""Boxes between a track's points, on a straight line."""

import numpy as np
from numpy.typing import NDArray

from otif.records.points import TrackPoints


def every_frame(points: TrackPoints) -> TrackPoints:
    """A box on every source frame from each track's first point to its last."""
    row, steps = spread(_next_frames(points) - points.frame)
    return _blend(points, row, points.frame[row] + steps)


def at_frames(points: TrackPoints, frames: NDArray[np.int64]) -> TrackPoints:
    """The rows of `every_frame` that lie on `frames`, which must be sorted and distinct."""
    first = np.searchsorted(frames, points.frame)
    row, steps = spread(np.searchsorted(frames, _next_frames(points)) - first)
    return _blend(points, row, frames[first[row] + steps])


def _next_frames(points: TrackPoints) -> NDArray[np.int64]:
    """Where the frames that each point is responsible for stop."""
    following = np.roll(points.frame, -1)
    last = points.starts[1:] - 1
    following[last] = points.frame[last] + 1
    return following


def spread(counts: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each index as often as its count says, and beside it 0, 1, 2 and so on."""
    row = np.repeat(np.arange(len(counts)), counts)
    return row, np.arange(len(row)) - (np.cumsum(counts) - counts)[row]


def _blend(points: TrackPoints, row: NDArray[np.int64], frame: NDArray[np.int64]) -> TrackPoints:
    steps = frame - points.frame[row]
    after = row + (steps > 0)
    share = steps / np.maximum(points.frame[after] - points.frame[row], 1)

    def between(values: NDArray) -> NDArray:
        before = values[row]
        return before + ((values[after] - before).T * share.astype(values.dtype)).T

    inferred = points.inferred[row] | points.inferred[after]
    return TrackPoints(
        track=points.track[row],
        frame=frame,
        time_s=between(points.time_s),
        boxes=between(points.boxes),
        scores=between(points.scores) * ~inferred,
        labels=points.labels[row],
        inferred=inferred,
    )
