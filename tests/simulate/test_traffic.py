from dataclasses import replace

import numpy as np
import pytest

from otif.evaluate.overlap import overlapping_pairs
from otif.query.crossings import find_crossings
from otif.records.classes import ROAD_USERS
from otif.simulate.traffic import simulate_traffic


def test_a_seed_gives_one_scene():
    np.testing.assert_equal(vars(simulate_traffic(20).points), vars(simulate_traffic(20).points))
    assert len(simulate_traffic(20, seed=1).points) != len(simulate_traffic(20).points)


@pytest.mark.parametrize(("size", "per_minute"), [((320, 240), 40), ((640, 360), 150), ((1280, 720), 40)])
def test_road_users_move_smoothly_and_stay_apart(size, per_minute):
    points = simulate_traffic(120, size, seed=2, per_minute=per_minute).points
    assert (points.boxes >= 0).all()
    assert (points.boxes <= [*size, *size]).all()
    within = np.diff(points.track) == 0
    assert (np.diff(points.frame)[within] == 1).all()
    assert np.abs(np.diff(points.boxes, axis=0))[within].max() < 7
    grown = replace(points, boxes=points.boxes + np.float32([-3, -3, 3, 3]))
    np.testing.assert_equal(*overlapping_pairs(grown, grown, 0)[:2])


def test_all_classes_come_and_all_twelve_movements_are_made():
    traffic = simulate_traffic(400, fps=10)
    points = traffic.points
    assert set(points.labels) == set(range(len(ROAD_USERS)))
    crossings = find_crossings(points, traffic.lines)
    inbound, outbound = (crossings.take(crossings.forward == forward) for forward in (True, False))
    _, entered, left = np.intersect1d(inbound.track, outbound.track, return_indices=True)
    assert len(set(zip(inbound.line[entered], outbound.line[left], strict=True))) == 12
    standing = (np.diff(points.boxes, axis=0) == 0).all(axis=1)
    assert np.bincount(points.track[1:], standing).max() > 100


def test_density_and_mix():
    sparse = simulate_traffic(600, (1280, 720), fps=2, per_minute=6, mix={"bus": 1}).points
    assert set(sparse.labels) == {ROAD_USERS.index("bus")}
    assert 40 < len(set(sparse.track)) < 80
    assert len(simulate_traffic(5, per_minute=0).points) == 0
