"""Tracks that are given out while they are still open."""

import numpy as np
import pytest

from otif.learn.paths import learn_paths
from otif.records.points import TrackPoints
from otif.track.refine import Refiner
from otif.track.tracker import track_all
from tests.track.scenes import CLASSES, FPS, SIZE, Thing, detections_of, names, split


def in_pieces(tracker, found, hold_s):
    """The tracks put together again, and the age of the oldest point that was ever given."""
    parts, ended, oldest_s = [], [], 0
    for frames in np.split(found.frames, np.flatnonzero(np.diff(found.frames // FPS)) + 1):
        now_s, whole = frames[-1] / FPS, tracker.update(found.at(frames))
        pieces = tracker.release(now_s - hold_s)
        assert not set(pieces.ids) & {*ended, *whole.ids}
        oldest_s = max(oldest_s, now_s - pieces.time_s.min(initial=now_s))
        parts += whole, pieces
        ended += whole.ids
    points = TrackPoints.concatenate([*parts, last := tracker.finish()])
    assert sorted([*ended, *last.ids]) == sorted(set(points.track))
    return points.take(np.argsort(points.track, kind="stable")), oldest_s


def boxes_of(points):
    return sorted((CLASSES[track.labels[0]], track.boxes.tolist()) for track in split(points))


@pytest.mark.parametrize("refined", [False, True])
def test_pieces_add_up_to_the_whole_tracks_and_none_is_late(new_tracker, refined):
    cars = [Thing(lambda t, s=s: 200 * (t - s), 60) for s in range(0, 90, 3)]
    found = detections_of([*cars, Thing(300, 300), Thing(lambda t: 20 + 6 * t, 200, name="bus")], 100)
    expected, tracker = track_all(new_tracker(), found), new_tracker()
    if refined:
        tracker = Refiner(tracker, learn_paths([expected], SIZE), CLASSES, SIZE)
    points, oldest_s = in_pieces(tracker, found, 10)
    assert boxes_of(points.take(~points.inferred)) == boxes_of(expected)
    assert 10 <= oldest_s <= 11.01


@pytest.mark.parametrize("last_seen", ["person", "bicycle"])
def test_a_rider_and_a_driver_are_still_not_counted_twice(new_tracker, last_seen):
    def x(t):
        return 100 + 20 * t

    def seen(name):
        return lambda t: t < 19 or name == last_seen

    rider = [
        Thing(x, 200, (36, 22), "bicycle", seen=seen("bicycle")),
        Thing(x, 192, (14, 36), "person", seen=seen("person")),
    ]
    bus = [Thing(x, 330, (160, 70), "bus"), Thing(x, 300, (14, 30), "person")]
    points, _ = in_pieces(new_tracker(), detections_of(rider + bus, 20), 4)
    assert names(points) == ["bicycle", "bus"]
    assert all((np.diff(track.frame) > 0).all() and np.ptp(track.labels) == 0 for track in split(points))
