"""Tells from tracks alone whether the camera moved while they were filmed.

Traffic never moves as one. Under a moving camera, parked and waiting objects share one velocity, and all
objects share its changes.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from otif.query.interpolate import at_frames
from otif.records.points import TrackPoints
from otif.track.ends import centred, length_of, side_of

STEP_S = 1.0
LEAST_OBJECTS = 3
LEAST_SHIFT_SIDES = 0.2
"""A hovering drone drifts by less than this in a step, which does no harm."""
SAME_STEP_SHARE, SAME_CHANGE_SHARE = 0.08, 0.4
MOVING_SHARE = 0.1
"""Of the steps that show enough objects."""


def camera_moves(reference: Sequence[TrackPoints]) -> bool:
    verdicts = [verdict for clip in reference for verdict in _verdicts(clip)]
    return sum(verdicts) > max(MOVING_SHARE * len(verdicts), 1)


def _verdicts(clip: TrackPoints) -> Iterator[bool]:
    frames, rows = np.unique(clip.frame, return_index=True)
    points = at_frames(clip, frames[np.unique(clip.time_s[rows] // STEP_S, return_index=True)[1]])
    boxes = centred(points.boxes)
    middle = 1 + np.flatnonzero(points.track[:-2] == points.track[2:])
    for frame in np.unique(points.frame[middle]):
        row = middle[points.frame[middle] == frame]
        if len(row) >= LEAST_OBJECTS:
            before, after = (
                STEP_S * (boxes[r + 1] - boxes[r])[:, :2] / (points.time_s[r + 1] - points.time_s[r])[:, None]
                for r in (row - 1, row)
            )
            yield _shared(after, boxes[row], SAME_STEP_SHARE) or _shared(
                after - before, boxes[row], SAME_CHANGE_SHARE
            )


def _shared(shifts: NDArray, boxes: NDArray, tolerance: float) -> bool:
    """Whether most objects have one and the same shift, and are not simply a column in one lane."""
    usual, side = np.median(shifts, axis=0), np.median(side_of(boxes))
    alike = length_of(shifts - usual) < tolerance * length_of(usual)
    if length_of(usual) < LEAST_SHIFT_SIDES * side or alike.sum() < max(LEAST_OBJECTS, len(shifts) / 4):
        return False
    return bool(np.linalg.eigvalsh(np.cov(boxes[alike, :2].T))[0] > side**2)
