"""Checks a run against the simulator's truth."""

import numpy as np

from otif.evaluate.crossings import match_crossings
from otif.evaluate.tally import Tally
from otif.query.crossings import find_crossings
from otif.records.classes import ROAD_USERS


def assert_same_crossings(tracks, traffic, from_s=0.0):
    """The same lines, classes and directions, each within half a second."""
    true = find_crossings(traffic.points.take(traffic.points.time_s >= from_s), traffic.lines)
    names = [traffic.lines[line].name for line in true.line]
    classes = [ROAD_USERS[label] for label in true.labels]
    expected = sorted(
        zip(names, classes, np.where(true.forward, "forward", "backward"), true.time_s, strict=True)
    )
    events = tracks.events(traffic.lines).select(["line", "class", "direction", "time_s"]).to_pylist()
    found = sorted(tuple(event.values()) for event in events)
    assert len(expected) > 3
    assert [row[:3] for row in found] == [row[:3] for row in expected]
    assert np.abs(np.subtract([row[3] for row in found], [row[3] for row in expected])).max() < 0.5


def crossings_by_class(points, true_points, lines, tolerance_s=1.0):
    """A Tally for each class. Crossings match on the same line, in the same direction, within the tolerance."""
    found, true = find_crossings(points, lines), find_crossings(true_points, lines)

    def times_s(side, label, way):
        return side.time_s[(side.labels == label) & (2 * side.line + side.forward == way)]

    return {
        ROAD_USERS[label]: sum(
            (
                match_crossings(times_s(found, label, way), times_s(true, label, way), tolerance_s)
                for way in range(2 * len(lines))
            ),
            Tally(),
        )
        for label in np.union1d(found.labels, true.labels)
    }
