from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from otif.query.crossings import find_crossings
from otif.records.line import Line
from otif.records.points import TrackPoints
from tests.handmade import track_through

LINE = Line("L", (100, 120), (220, 120))
APPROACH = list(range(60, 120))
JITTER = [118, 122] * 375


def directions(ys, x=160, **options):
    return find_crossings(track_through(x, ys, **options), [LINE]).forward.tolist()


@pytest.mark.parametrize(
    ("ys", "expected"),
    [
        pytest.param([*APPROACH, *JITTER, *range(123, 200)], [True], id="queues on the line"),
        pytest.param([*APPROACH, *JITTER, *APPROACH[::-1]], [], id="backs away"),
        pytest.param([*APPROACH, *JITTER], [], id="arrives and stands on the line"),
        pytest.param([*JITTER[::-1], *APPROACH[::-1]], [], id="stands on the line and backs away"),
        pytest.param(JITTER, [], id="parked"),
        pytest.param([60, 120, 120, 120, 200], [True], id="points on the line"),
        pytest.param([60, 120, 60], [], id="touches"),
        pytest.param([60, 100, 140, 100, 60], [True, False], id="U-turn"),
        pytest.param([*APPROACH, 121], [True], id="ends just past"),
        pytest.param(list(range(119, 200)), [True], id="begins just before"),
        pytest.param([121, 60], [False], id="two points"),
        pytest.param([119], [], id="one point"),
    ],
)
def test_counts(ys, expected):
    assert directions(ys) == expected


@pytest.mark.parametrize("seed", range(5))
def test_jitter_in_proportion_to_a_large_box(seed):
    jitter = np.random.default_rng(seed).normal(120, 10, 750).tolist()
    assert directions(jitter, size=(400, 200)) == []
    assert directions([-100, 0, *jitter, 300], size=(400, 200)) == [True]
    assert directions([-100, 0, *jitter, 0], size=(400, 200)) == []


def test_the_extension_does_not_count():
    assert directions([60, 200], x=260) == []
    assert directions([60, 200, 200, 60], x=[260, 260, 160, 160]) == [False]


def test_neighbouring_tracks_are_not_joined():
    points = TrackPoints.concatenate([track_through(160, [60, 110]), track_through(160, [130, 200], track=1)])
    assert len(find_crossings(points, [LINE])) == 0


def test_place_and_time_are_interpolated():
    crossing = track_through([120, 140, 180], [60, 110, 150], track=7, label=3, frames=[0, 8, 16])
    crossing = replace(crossing, inferred=np.array([False, False, True]))
    points = TrackPoints.concatenate([track_through(0, [1, 2]), crossing])
    found = find_crossings(points, [Line("far", (0, 500), (9, 500)), LINE])
    expected = {"line": 1, "row": 3, "track": 7, "labels": 3, "forward": True, "frame": 10}
    expected |= {"time_s": 0.4, "x": 150, "y": 120, "inferred": True}
    assert {name: values.item() for name, values in vars(found).items()} == pytest.approx(expected)


def test_nothing_to_count():
    assert len(find_crossings(TrackPoints(), [LINE])) == 0
    assert len(find_crossings(track_through(160, [60, 200]), [])) == 0


places = st.tuples(st.integers(0, 200), st.integers(0, 200))
paths = st.lists(places, min_size=1, max_size=20)


def turn(a, b, c):
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


@settings(deadline=None, derandomize=True, max_examples=300)
@given(paths, places, places)
def test_outside_the_band_every_intersection_counts(path, start, end):
    assume(start != end)
    path = [p for p in path if abs(turn(start, end, p)) > 3.01 * np.hypot(*np.subtract(end, start))]
    assume(path and all(turn(a, b, start) * turn(a, b, end) for a, b in pairwise(path) if a != b))
    expected = [
        (row, turn(start, end, b) > 0)
        for row, (a, b) in enumerate(pairwise(path))
        if turn(start, end, a) * turn(start, end, b) < 0 and turn(a, b, start) * turn(a, b, end) < 0
    ]
    found = find_crossings(track_through(*zip(*path, strict=True), size=(2, 2)), [Line("L", start, end)])
    assert list(zip(found.row, found.forward, strict=True)) == expected


@settings(deadline=None, derandomize=True, max_examples=300)
@given(st.lists(st.integers(108, 132), max_size=30), st.sampled_from([60, 200]), st.sampled_from([60, 200]))
def test_inside_the_band_only_the_last_pass_counts(wavering, first, last):
    ys = [first, *wavering, last]
    clear = [row for row, y in enumerate(ys) if abs(y - 120) > 4]
    expected = []
    for before, after in pairwise(clear):
        if (ys[before] - 120) * (ys[after] - 120) < 0:
            row = max(r for r in range(before, after) if (ys[r] - 120) * (ys[after] - 120) <= 0)
            expected.append(float(row + Fraction(120 - ys[row], ys[row + 1] - ys[row])))
    assert find_crossings(track_through(160, ys, fps=1), [LINE]).time_s.tolist() == pytest.approx(expected)


@settings(deadline=None, derandomize=True, max_examples=300)
@given(st.lists(st.integers(105, 135), min_size=1, max_size=12))
def test_directions_alternate_and_mirror_when_played_backwards(ys):
    forward = directions(ys)
    assert all(a != b for a, b in pairwise(forward))
    assert directions(ys[::-1]) == [not direction for direction in forward[::-1]]
