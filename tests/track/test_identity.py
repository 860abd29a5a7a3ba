"""Both trackers keep one identity for one object, and never pass it on."""

import numpy as np
import pytest

from otif.records.classes import ROAD_USERS
from otif.simulate.traffic import simulate_traffic
from otif.track.motion import MotionTracker
from otif.track.tracker import track_all
from tests import handmade
from tests.track.scenes import FPS, Thing, split


@pytest.mark.parametrize("gap", [1, 5, 12, 25])
def test_cars_that_pass_each_other_keep_every_box(tracks_of, gap):
    east, west = Thing(lambda t: 60 + 50 * t, 100), Thing(lambda t: 580 - 50 * t, 108)
    tracks = split(tracks_of([east, west], 10, gap))
    assert len(tracks) == 2
    for track in tracks:
        assert track.frame.tolist() == list(range(0, 10 * FPS, gap))
        assert abs(track.boxes[-1, 0] - track.boxes[0, 0]) > 400


def test_uneven_gaps_are_taken_from_the_timestamps(tracks_of):
    frames = np.cumsum(np.random.default_rng(1).choice([1, 2, 4, 15], 30))
    cars = [Thing(lambda t, x=x: x + 45 * t, 100) for x in (30, 90, 150)]
    tracks = split(tracks_of(cars, 0, frames=frames))
    assert [len(track) for track in tracks] == [30] * 3
    assert all(np.ptp(track.boxes[:, 0] - 45 * track.time_s) < 8 for track in tracks)


def test_a_single_box_is_no_track(tracks_of):
    assert len(tracks_of([Thing(100, 100, seen=lambda t: t == 1)], 5)) == 0


def test_weak_boxes_continue_a_track_but_open_none(tracks_of):
    fading = Thing(lambda t: 60 + 50 * t, 100, score=lambda t: 0.9 if t < 1 else 0.4)
    faint = Thing(lambda t: 60 + 50 * t, 300, score=0.4)
    (track,) = split(tracks_of([fading, faint], 8))
    assert len(track) == 40
    assert track.boxes[:, 3].max() < 110


@pytest.mark.parametrize("gap", [1, 5])
def test_a_car_hidden_briefly_keeps_its_identity(tracks_of, gap):
    car = Thing(lambda t: 60 + 50 * t, 100, seen=lambda t: not 3 < t < 4.5)
    assert len(split(tracks_of([car], 10, gap))) == 1


@pytest.mark.parametrize("gap", [1, 5, 25])
def test_a_queue_at_a_red_light_keeps_its_identities(tracks_of, gap):
    def car(place):
        def x(t):
            return 300 - 50 * place - 3 * max(5 - t, 0) ** 2 + 5 * max(t - 40 - place, 0) ** 2

        return Thing(x, 100, seen=lambda t: not (place == 1 and 20 < t < 28))

    tracks = split(tracks_of([car(place) for place in range(3)], 46, gap))
    assert [track.time_s[-1] - track.time_s[0] > 44 for track in tracks] == [True] * 3


@pytest.mark.parametrize("gap", [1, 5, 12])
@pytest.mark.parametrize("pause_s", [0.1, 0.5, 1.5])
def test_a_track_that_leaves_is_not_handed_to_one_that_enters(tracks_of, gap, pause_s):
    leaving = Thing(lambda t: 660 + 60 * (t - 4), 100)
    entering = Thing(lambda t: 660 - 60 * (t - 4 - pause_s), 104)
    tracks = split(tracks_of([leaving, entering], 10, gap))
    assert len(tracks) == 2
    assert all(np.ptp(track.time_s) < 6.2 for track in tracks)


def test_traffic_that_moves_more_than_its_size_between_frames_is_linked(tracks_of):
    starts_s = np.cumsum(np.random.default_rng(2).uniform(0.5, 1.3, 24))
    cars = [Thing(lambda t, s=s: 300 * (t - s), 100 + 30 * (i % 2)) for i, s in enumerate(starts_s)]
    tracks = split(tracks_of(cars, 30))
    assert len(tracks) == len(cars)
    assert all(np.ptp(track.boxes[:, 0]) > 500 and np.ptp(track.boxes[:, 3]) < 8 for track in tracks)


def test_no_track_spans_a_long_break_in_the_recording(tracks_of):
    frames = np.r_[0:50:5, 90_000:90_050:5]
    assert [len(track) for track in split(tracks_of([Thing(100, 100)], 0, frames=frames))] == [10, 10]


def test_a_hole_in_the_video_ends_moving_tracks_and_keeps_parked_ones(tracks_of):
    before = Thing(lambda t: 60 + 30 * t, 100, seen=lambda t: t < 5)
    after = Thing(lambda t: 50 + 30 * t, 100, seen=lambda t: t > 5)
    frames = np.concatenate([np.arange(0, 5 * FPS, 5), np.arange(11 * FPS, 15 * FPS, 5)])
    tracks = split(tracks_of([before, after, Thing(300, 300)], 0, frames=frames))
    assert sorted(round(np.ptp(track.time_s)) for track in tracks) == [4, 5, 15]


def test_a_parked_car_keeps_its_track_while_only_keyframes_are_looked_at(tracks_of):
    idle = np.arange(10, 100, 12) * FPS
    frames = np.concatenate([np.arange(0, 10 * FPS, 5), idle, np.arange(106 * FPS, 110 * FPS, 5)])
    parked = Thing(300, 300, seen=lambda t: t != 46)
    assert len(split(tracks_of([parked], 0, frames=frames))) == 1


def test_a_sharp_turn_does_not_break_a_track():
    traffic = simulate_traffic(90, fps=10, seed=7)
    frames = np.arange(0, 900, 2)
    found = track_all(
        MotionTracker(ROAD_USERS, traffic.size, 0.7), handmade.detections_of(traffic.points, frames, 10)
    )
    assert len(found.ids) == pytest.approx(len(handmade.sampled(traffic.points, frames).ids), abs=1)
