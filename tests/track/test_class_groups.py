"""The tracker's rules for duplicates, riders and occupants apply to synonyms and subclasses."""

import pytest

from otif.track.motion import MotionTracker
from otif.track.tracker import track_all
from tests.track.scenes import SIZE, THRESHOLD, Thing, detections_of, names

# In the order of `CLASSES`, whose names the scenes and the results use.
DATA_SET_CLASSES = ("pedestrian", "cyclist", "motor", "van", "coach", "articulated_truck")


def get_x(time_s):
    return 100 + 40 * time_s


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([Thing(get_x, 192, (14, 36), "person"), Thing(get_x, 200, (36, 22), "motorcycle")], "motorcycle"),
        ([Thing(get_x, 200, (160, 70), "bus"), Thing(get_x, 165, (14, 20), "person")], "bus"),
        ([Thing(get_x, 100), Thing(get_x, 101, (44, 24), "truck", 0.8)], "car"),
    ],
    ids=["rider", "occupant", "duplicate"],
)
def test_two_boxes_of_one_road_user_give_one_track(objects, expected):
    tracker = MotionTracker(DATA_SET_CLASSES, SIZE, THRESHOLD)
    assert names(track_all(tracker, detections_of(objects, 10))) == [expected]
