from dataclasses import replace

import numpy as np

from otif.query.interpolate import at_frames, every_frame
from otif.records.points import TrackPoints
from tests.handmade import track_through


def uneven_tracks():
    random = np.random.default_rng(0)
    return [
        track_through(
            *random.uniform(0, 500, (2, count)), track=count, frames=np.cumsum(random.integers(1, 9, count))
        )
        for count in (5, 1, 12, 2)
    ]


def test_equals_interpolating_each_track_alone():
    tracks = uneven_tracks()
    dense = every_frame(TrackPoints.concatenate(tracks))
    for track in tracks:
        own = dense.take(dense.track == track.track[0])
        assert own.frame.tolist() == list(range(track.frame[0], track.frame[-1] + 1))
        expected = np.stack([np.interp(own.frame, track.frame, side) for side in track.boxes.T], 1)
        np.testing.assert_allclose(own.boxes, expected, atol=1e-3)
        np.testing.assert_allclose(own.time_s, own.frame / 25)
    assert dense.boxes.dtype == dense.scores.dtype == np.float32


def test_chosen_frames_are_rows_of_every_frame():
    points, frames = TrackPoints.concatenate(uneven_tracks()), np.arange(1, 90, 3)
    dense = every_frame(points)
    np.testing.assert_equal(vars(at_frames(points, frames)), vars(dense.take(np.isin(dense.frame, frames))))


def test_boxes_next_to_an_inferred_point_are_inferred():
    points = replace(track_through(0, [0, 2, 4], frames=[0, 2, 4]), inferred=np.array([False, False, True]))
    dense = every_frame(points)
    assert dense.inferred.tolist() == [False, False, False, True, True]
    assert dense.scores.tolist() == [1, 1, 1, 0, 0]


def test_no_points():
    assert len(every_frame(TrackPoints())) == len(at_frames(TrackPoints(), np.arange(3))) == 0
