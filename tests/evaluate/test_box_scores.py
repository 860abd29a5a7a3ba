import sys

import numpy as np
import pytest

from otif.evaluate.detections import match_detections, mean_average_precision
from otif.evaluate.tally import Tally
from otif.evaluate.tracks import hota, idf1, pooled_hota, pooled_idf1
from otif.records.detections import Detections
from otif.records.errors import OtifError
from otif.records.points import TrackPoints
from tests.handmade import track_through


def detections(frames, *rows):
    """A row is (frame, left, score, label) of a box 10 pixels square."""
    frame, left, scores, labels = np.array(rows).T
    boxes = np.float32([[x, 0, x + 10, 10] for x in left])
    frames = np.array(frames)
    return Detections(frames, frames / 25, frame.astype(int), boxes, np.float32(scores), np.int32(labels))


def test_boxes_match_one_to_one_on_shared_frames():
    true = detections([0, 1, 2], (0, 0, 1, 0), (0, 50, 1, 0), (1, 0, 1, 1), (2, 0, 1, 0))
    found = detections([0, 1], (0, 1, 0.9, 0), (0, 0, 0.8, 0), (1, 0, 0.7, 0))
    assert match_detections(found, true) == Tally(2, 1, 1)
    assert match_detections(found, true, by_class=True) == Tally(1, 2, 2)
    assert match_detections(found.take(np.arange(0)), true) == Tally(0, 0, 3)


def test_average_precision_by_hand():
    true = detections([0], (0, 0, 1, 0), (0, 50, 1, 0), (0, 100, 1, 1))
    found = detections([0], (0, 200, 0.8, 0), (0, 0, 0.9, 0), (0, 52, 0.7, 0))
    assert mean_average_precision(found, true) == pytest.approx((1 + 2 / 3) / 2 / 2)
    # The shifted box has an IoU of 2/3, which passes four of the ten thresholds.
    assert mean_average_precision(
        found, true, [percent / 100 for percent in range(50, 100, 5)]
    ) == pytest.approx((1 + 0.4 * 2 / 3) / 2 / 2)


def test_a_track_broken_in_half():
    true = track_through(np.arange(10), 50)
    halves = [track_through(f, 50, track=i, frames=f) for i, f in enumerate((range(5), range(5, 10)))]
    found = TrackPoints.concatenate(halves)
    assert (idf1(found, true), hota(found, true)) == pytest.approx((0.5, 0.5**0.5))
    clips = [(found, true), (true, true)]
    assert (pooled_idf1(clips), pooled_hota(clips)) == pytest.approx((0.75, 0.75**0.5))
    assert idf1(TrackPoints(), true) == hota(TrackPoints(), true) == 0


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "trackers.eval", None)
    with pytest.raises(OtifError, match="extra `evaluate`"):
        hota(TrackPoints(), TrackPoints())
