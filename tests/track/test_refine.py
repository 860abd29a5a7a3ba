from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from otif.evaluate.movements import count_accuracy, count_movements
from otif.learn.paths import learn_paths
from otif.query.crossings import find_crossings
from otif.query.interpolate import at_frames
from otif.records.classes import ROAD_USERS
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.simulate.traffic import simulate_traffic
from otif.track.motion import MotionTracker
from otif.track.paths import Paths
from otif.track.refine import Refiner
from otif.track.tracker import track_all
from tests.handmade import Replay, detections_of, edge_zones, sampled, track_through

SIZE, FPS, CAR = Size(640, 480), 10, ROAD_USERS.index("car")


@cache
def traffic(seed):
    return simulate_traffic(300, SIZE, FPS, seed, per_minute=30)


@cache
def junction_paths():
    return learn_paths([traffic(0).points], SIZE)


def refined(points, frames, paths=None):
    refiner = Refiner(Replay(points), junction_paths() if paths is None else paths, ROAD_USERS, SIZE)
    return track_all(refiner, detections_of(points, np.asarray(frames), FPS))


def car(xs, ys, frames, track=0, size=(40, 20)):
    """In the simulated junction, eastbound cars have their feet at y=267 and westbound ones at y=233."""
    return track_through(xs, ys, frames=frames, track=track, label=CAR, size=size, fps=FPS)


EVERY_SECOND = range(0, 300, 10)
EASTBOUND = car([90, 190, 290, 390, 490, 590], 267, range(100, 160, 10))


def test_origin_destination_counts_at_two_seconds():
    true, frames, zones = traffic(1).points, np.arange(0, 3000, 20), edge_zones(SIZE)
    raw = sampled(true, frames)
    before, after = (
        count_accuracy(count_movements(points, zones), count_movements(true, zones))
        for points in (raw, refined(raw, frames))
    )
    assert before < 0.5
    assert after > 0.9


def test_added_points_are_flagged_and_timed_by_the_tracks_speed():
    slow = car([80, 140, 200, 440, 500, 560], 267, [100, 110, 120, 160, 170, 180])
    usual = car(np.linspace(20, 620, 61), 267, range(20, 81))
    paths = learn_paths([TrackPoints.concatenate([usual, car([50] * 101, 50, range(101), track=1)])], SIZE)
    points = refined(slow, range(0, 300, 20), paths)
    np.testing.assert_equal(vars(points.take(~points.inferred)), vars(slow))
    assert (points.scores[points.inferred] == 0).all()
    assert (np.diff(points.frame) > 0).all()
    np.testing.assert_allclose(points.time_s, points.frame / FPS)
    assert (points.boxes[0, 0], points.boxes[-1, 2]) == pytest.approx((0, 640))
    assert points.time_s[[0, -1]] == pytest.approx([9, 19])  # At 60 pixels a second, not 100.


@pytest.mark.parametrize(
    ("frames", "inferred_ends"),
    [
        pytest.param(EVERY_SECOND, [True, True], id="watched"),
        pytest.param(range(100, 300, 10), [False, True], id="recording begins"),
        pytest.param(range(0, 151, 10), [True, False], id="recording ends"),
        pytest.param([0, 10, *range(100, 151, 10), 250, 260], [False, False], id="missing video"),
    ],
)
def test_no_points_where_nothing_was_watched(frames, inferred_ends):
    assert refined(EASTBOUND, frames).inferred[[0, -1]].tolist() == inferred_ends


@pytest.mark.parametrize(
    "points",
    [
        pytest.param(car([90, 190, 290, 390, 490, 590], 60, range(100, 160, 10)), id="far from any path"),
        pytest.param(car([290, 390], 267, [100, 110]), id="lost in the middle"),
        pytest.param(car([560, 561, 560, 562], 267, range(100, 140, 10)), id="parked near the exit"),
    ],
)
def test_no_points_without_grounds(points):
    assert not refined(points, EVERY_SECOND).inferred.any()


def test_a_u_turn_leaves_the_way_that_it_came():
    points = refined(
        car([90, 190, 260, 240, 160, 70], [267] * 3 + [233] * 3, range(100, 160, 10)), EVERY_SECOND
    )
    assert points.boxes[:, 2].max() == 280
    assert points.boxes[[0, -1], 0].max() < 5
    assert points.boxes[[0, -1], 3] == pytest.approx([267, 233], abs=2)


def test_a_u_turn_at_the_last_sample_is_not_sent_on():
    assert not refined(car([400, 500, 540], [267, 267, 233], [100, 110, 120]), EVERY_SECOND).inferred[-1]


def test_fragments_are_linked_but_not_across_missing_video_or_classes():
    fragments = replace(EASTBOUND, track=np.array([0, 0, 0, 0, 1, 1])).take([0, 1, 4, 5])
    assert set(refined(fragments, EVERY_SECOND).track) == {0}
    assert set(refined(fragments, [*range(0, 111, 10), *range(140, 300, 10)]).track) == {0, 1}
    assert set(refined(replace(fragments, labels=np.int32([3, 3, 0, 0])), EVERY_SECOND).track) == {0, 1}


def test_one_who_leaves_is_not_linked_to_one_who_enters():
    entering = car([620, 520, 420], 255, [160, 170, 180], track=1)
    assert set(refined(TrackPoints.concatenate([EASTBOUND, entering]), EVERY_SECOND).track) == {0, 1}


@pytest.mark.parametrize(
    ("gap", "hidden_x"), [(5, (60, 160)), (10, (480, 560)), (10, (150, 250)), (20, (500, 540))]
)
def test_cars_behind_an_obstacle_are_never_counted_twice(gap, hidden_x):
    true, frames = traffic(1).points, np.arange(0, 3000, gap)
    centre_x = true.boxes[:, ::2].mean(axis=1)
    side = np.searchsorted(hidden_x, centre_x)
    broken = replace(true, track=2 * true.track + side // 2).take(side != 1)
    raw = sampled(broken, frames)
    points = refined(raw, frames)
    before, after, truly = (find_crossings(p, traffic(1).lines) for p in (raw, points, true))
    assert len(before) < len(after) <= len(truly)

    # A crossing belongs to the true track that has the nearest real box before or after it.
    owners = {(f, *box): t for f, box, t in zip(true.frame, true.boxes.tolist(), true.track, strict=True)}
    counted = []
    for track, time_s, line in zip(after.track, after.time_s, after.line, strict=True):
        seen = points.take((points.track == track) & ~points.inferred)
        row = abs(seen.time_s - time_s).argmin()
        counted.append((owners[seen.frame[row], *seen.boxes[row].tolist()], line))
    assert len(counted) == len(set(counted))


def test_turns_follow_the_usual_path_between_samples():
    true, frames = traffic(1).points, np.arange(0, 3000, 20)
    raw = sampled(true, frames)
    turned = [t for t in set(raw.track) if np.ptp(true.boxes[true.track == t], axis=0).min() > 150]
    raw = raw.take(np.isin(raw.track, turned))

    def off_the_road_px(points):
        centres = at_frames(points, np.arange(3000)).boxes.reshape(-1, 2, 2).mean(axis=1)
        driven = true.boxes[np.isin(true.track, turned)].reshape(-1, 2, 2).mean(axis=1)
        return np.mean([np.linalg.norm(driven - centre, axis=1).min() for centre in centres[::7]])

    assert off_the_road_px(refined(raw, frames)) < 0.6 * off_the_road_px(raw)


def test_off_once_the_camera_is_knocked():
    true, frames = traffic(1).points, np.arange(0, 3000, 10)
    # Only the north-south street leaves its paths; the other slides along itself.
    knocked = replace(true, boxes=true.boxes + np.float32([130, 45, 130, 45]) * (true.frame >= 1500)[:, None])
    points = refined(sampled(knocked, frames), frames)
    assert points.inferred[points.frame < 600].any()
    assert not points.inferred[points.frame > 1500].any()


@pytest.mark.parametrize("cuts", [[0, 1, 2, 2, 299], [120, 180], list(range(0, 600, 7))])
def test_the_result_does_not_depend_on_the_calls(cuts):
    detections = detections_of(traffic(1).points, np.arange(0, 3000, 5), FPS)
    whole, pieces = (
        Refiner(MotionTracker(ROAD_USERS, SIZE, 0.5), junction_paths(), ROAD_USERS, SIZE) for _ in "ab"
    )
    given = [pieces.update(detections.at(frames)) for frames in np.split(detections.frames, cuts)]
    last = pieces.finish()
    points = TrackPoints.concatenate([*given, last])
    np.testing.assert_equal(vars(points), vars(track_all(whole, detections)))
    assert points.track[points.starts[:-1]].tolist() == list(range(len(points.starts) - 1))
    assert last.time_s[last.starts[1:] - 1].min() >= 300 - 90


def test_without_paths_or_frames_nothing_changes():
    np.testing.assert_equal(vars(refined(EASTBOUND, EVERY_SECOND, Paths())), vars(EASTBOUND))
    assert len(refined(TrackPoints(), [])) == len(refined(TrackPoints(), EVERY_SECOND)) == 0


def test_classes_that_the_paths_were_not_learned_from_do_not_turn_it_off():
    xs, size = np.linspace(20, 620, 61), Size(640, 480)
    cars = [track_through(xs, 400, track=i, frames=np.arange(61) + 37 + 83 * i, fps=10) for i in range(20)]
    walkers = [
        track_through(
            xs, 100, track=100 + i, label=1, size=(12, 30), frames=3 * np.arange(61) + 40 * i, fps=10
        )
        for i in range(40)
    ]
    paths, frames = learn_paths([TrackPoints.concatenate(cars)], size), np.arange(0, 1800, 9)

    def inferred(tracks):
        seen = sampled(TrackPoints.concatenate(tracks), frames[frames % 3 == 0])
        refiner = Refiner(Replay(seen), paths, ["car"], size)
        return track_all(refiner, detections_of(seen, frames, 10)).inferred.sum()

    assert inferred(cars + walkers) == inferred(cars) > 20
