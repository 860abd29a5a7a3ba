"""When a knock has pushed a count line out of the picture, so that its crossings cannot be seen."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from otif.query.timeline import Timeline
from otif.records.intervals import joined, without
from otif.records.line import Line
from otif.records.scene import Movement, Scene

MOST_LOST_SHARE = 0.15
"""Of the part of a line that was in the first view. Lines are drawn wider than the lanes."""


def in_sight(timeline: Timeline, *lines: Line) -> Timeline:
    """Covered only while all of the lines are in the picture."""
    from_s, _, from_first_view, sizes = timeline.views
    lost = np.zeros(len(from_s), np.bool_)
    for line in lines:
        ends = np.array([(*line.start, 1), (*line.end, 1)]).T
        drawn_from, drawn_until = _inside(ends[:2], sizes)
        seen_from, seen_until = _inside(from_first_view[:, :2] @ ends, sizes)
        kept = np.minimum(drawn_until, seen_until) - np.maximum(drawn_from, seen_from)
        lost |= kept.clip(0) < (1 - MOST_LOST_SHARE) * (drawn_until - drawn_from)
    lost_s = joined(
        zip(from_s[lost].tolist(), np.append(from_s[1:], np.inf)[np.flatnonzero(lost)].tolist(), strict=True)
    )
    return replace(timeline, covered_s=without(timeline.covered_s, lost_s)) if lost_s else timeline


def lines_of(scene: Scene, movement: Movement) -> list[Line]:
    """It is seen only while these are."""
    return [line for line in scene.lines if line.name in (movement.entry, movement.exit)]


def _inside(ends: NDArray, sizes: NDArray) -> tuple[NDArray, NDArray]:
    """The shares of the way at which a segment enters and leaves each picture. `ends` has a column for each."""
    start, way = ends[..., 0], ends[..., 1] - ends[..., 0]
    # The slack keeps a line that was drawn along the picture's edge inside.
    low, high = ((side - start) / np.where(way == 0, 1e-12, way) for side in (-1e-6, sizes + 1e-6))
    first, last = np.minimum(low, high), np.maximum(low, high)
    return np.maximum(first[:, 0], first[:, 1]).clip(0, 1), np.minimum(last[:, 0], last[:, 1]).clip(0, 1)
