from dataclasses import replace

import numpy as np
import pytest

from otif.evaluate.agreement import Agreement, agreement
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.track.travel import travels
from tests.footage import TRACK_SETS, true_tracks
from tests.handmade import track_through

SIZE = Size(640, 360)
PERSON, CAR, TRUCK = 0, 3, 5
CARS = TrackPoints.concatenate(
    [
        track_through(np.linspace(20, 620, 150), 100 + 50 * (i % 4), track=i, label=CAR, frames=frames)
        for i in range(10)
        for frames in [np.arange(150) + 70 * i]
    ]
)


def score(tracks, reference=CARS):
    return agreement(tracks, reference, SIZE).score


def test_each_object_is_one_event():
    assert (score(CARS), agreement(CARS, CARS, SIZE).events) == (1, 10)
    assert score(CARS.take(CARS.track != 4)) == pytest.approx(18 / 19)
    assert score(CARS, CARS.take(CARS.track != 4)) == pytest.approx(18 / 19)


def test_nothing_on_one_side_or_both():
    assert score(TrackPoints()) == score(CARS, TrackPoints()) == 0
    nothing = agreement(TrackPoints(), TrackPoints(), SIZE)
    assert (nothing.score, nothing.events) == (1, 0)


def test_classes_count_by_family():
    assert score(replace(CARS, labels=np.full_like(CARS.labels, TRUCK))) == 1
    assert score(replace(CARS, labels=np.full_like(CARS.labels, PERSON))) == 0


def test_direction_counts():
    mirrored = replace(CARS, boxes=CARS.boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [640, 0, 640, 0])
    assert score(mirrored) < 0.05


def test_doubled_and_broken_tracks_cost():
    assert score(TrackPoints.concatenate([CARS, replace(CARS, track=CARS.track + 10)])) == pytest.approx(
        2 / 3
    )
    assert 0.6 < score(replace(CARS, track=2 * CARS.track + (CARS.boxes[:, 0] > 300))) < 0.9


def test_flicker_in_the_reference_costs_nothing():
    random = np.random.default_rng(0)
    clump = [
        track_through(*random.normal(30, 4, (2, 20)), track=100 + i, label=CAR, frames=np.arange(20) + 9 * i)
        for i in range(50)
    ]
    reference = TrackPoints.concatenate([CARS, *clump])
    assert score(CARS, reference) == 1
    assert travels(reference, SIZE).tolist() == [True] * 10 + [False] * 50


def test_a_faint_track_confirms_but_is_not_required():
    faint = replace(CARS, scores=np.where(CARS.track == 4, 0.6, 1).astype(np.float32))
    assert score(CARS.take(CARS.track != 4), faint) == score(CARS, faint) == 1
    assert agreement(CARS, faint, SIZE).events == 9


def test_a_car_that_waits_on_a_line_may_cross_it_early_or_late():
    def waiting_at(x):
        return track_through([*range(0, 290, 5), *[x] * 500, *range(300, 600, 5)], 200, label=CAR)

    assert score(waiting_at(292), waiting_at(295)) == 1


def test_clips_pool_by_family():
    walker = track_through(np.linspace(20, 620, 400), 300, label=PERSON)
    pooled = sum([agreement(CARS, CARS, SIZE), agreement(TrackPoints(), walker, SIZE)], Agreement())
    assert {f: (a.score, a.events) for f, a in pooled.by_family.items()} == {
        "car/bus/truck": (1, 10),
        "person": (0, 1),
    }
    assert pooled.score == pytest.approx(20 / 21)


@pytest.mark.parametrize("name", TRACK_SETS)
def test_true_tracks_at_a_gap_agree_with_themselves(name):
    true = true_tracks(name)
    sampled = true.points.take(true.points.frame % round(true.fps / 2) == 3)
    assert agreement(sampled, true.points, true.size).score > 0.98
