"""What the loop relies on, for both trackers."""

from dataclasses import replace

import numpy as np
import pytest

from otif.learn.tracker_clips import Flaws, detect
from otif.learn.tracker_scenes import FRAME_SIZE, STEP_S, random_scene
from otif.records.detections import Detections
from otif.records.points import TrackPoints
from otif.track.tracker import track_all
from tests.track.scenes import CLASSES, Thing, detections_of, split


@pytest.fixture(scope="module")
def crowd():
    rng, frames = np.random.default_rng(9001), np.arange(0, 300, 3)
    found, _ = detect(random_scene(rng), frames, frames * STEP_S, FRAME_SIZE, Flaws(0.05, 0.1, 0.1, 0.1), rng)
    labels = rng.choice(len(CLASSES), len(found), p=[0.1, 0.05, 0.05, 0.6, 0.05, 0.05, 0.05, 0.05])
    scores = rng.uniform(0.5, 1, len(found))
    return replace(
        found, boxes=found.boxes * np.float32(2 / 3), labels=np.int32(labels), scores=np.float32(scores)
    )


def assert_same(a, b):
    for name, column in vars(a).items():
        np.testing.assert_array_equal(column, getattr(b, name))


@pytest.mark.parametrize("parts", [2, 7, 130])
def test_tracks_do_not_depend_on_how_frames_are_cut_into_calls(new_tracker, crowd, parts):
    tracker = new_tracker()
    ended = [tracker.update(crowd.at(frames)) for frames in np.array_split(crowd.frames, parts)]
    assert_same(TrackPoints.concatenate([*ended, tracker.finish()]), track_all(new_tracker(), crowd))


def test_each_track_has_its_own_id_one_label_and_a_box_a_frame(new_tracker, crowd):
    tracks = split(track_all(new_tracker(), crowd))
    assert [track.track[0] for track in tracks] == list(range(len(tracks)))
    for track in tracks:
        assert len(track) > 1
        assert np.ptp(track.labels) == 0
        assert (np.diff(track.frame) > 0).all()
        assert (track.boxes[:, :2] >= 0).all()
        assert (track.boxes[:, 2:] <= [640.01, 360.01]).all()


def test_instances_share_nothing(new_tracker, crowd):
    alone = track_all(new_tracker(), crowd)
    new_tracker().update(crowd)
    assert_same(track_all(new_tracker(), crowd), alone)


def test_ended_tracks_are_handed_over_and_not_kept(new_tracker):
    cars = [Thing(lambda t, s=s: 200 * (t - s), 60 + 50 * (s % 5)) for s in range(100)]
    tracker = new_tracker()
    assert len(split(tracker.update(detections_of(cars, 100)))) >= 95
    assert len(split(tracker.finish())) <= 5


def test_nothing_in_gives_nothing_out(new_tracker):
    assert len(track_all(new_tracker(), Detections())) == 0
    assert len(track_all(new_tracker(), Detections(np.arange(5), np.arange(5.0)))) == 0


def test_boxes_without_an_area_or_a_number_are_passed_over(new_tracker):
    found = detections_of([Thing(100, 100)], 2)
    found.boxes[3], found.boxes[5, 2], found.boxes[7, 3], found.scores[8] = 50, np.nan, np.inf, np.nan
    assert track_all(new_tracker(), found).frame.tolist() == [0, 5, 10, 20, 30, 45]


def test_a_repeated_timestamp_is_passed_over(new_tracker):
    found = detections_of([Thing(100, 100)], 1)
    found.times_s[2] = found.times_s[1]
    assert track_all(new_tracker(), found).frame.tolist() == [0, 5, 15, 20]


def test_frames_out_of_order_and_unknown_labels_are_refused(new_tracker):
    found, tracker = detections_of([Thing(100, 100)], 2), new_tracker()
    with pytest.raises(ValueError, match="label"):
        tracker.update(replace(found, labels=found.labels + len(CLASSES)))
    tracker.update(found)
    with pytest.raises(ValueError, match="order of time"):
        tracker.update(found)
