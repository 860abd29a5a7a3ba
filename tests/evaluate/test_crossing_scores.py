from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otif.evaluate.crossings import match_crossings
from otif.evaluate.tally import Tally
from otif.records.points import TrackPoints
from tests.footage import score_crossings
from tests.handmade import track_through

moments = st.lists(st.integers(0, 12), max_size=3)


@settings(deadline=None, derandomize=True)
@given(moments, moments, moments)
def test_equals_the_best_of_all_matchings(found, true, optional):
    partners = [(t, True) for t in true] + [(t, False) for t in optional] + [(99, False)] * len(found)
    outcomes = []
    for chosen in permutations(partners, len(found)):
        hits = [required for f, (t, required) in zip(found, chosen, strict=True) if abs(f - t) <= 2]
        outcomes.append((sum(hits), len(hits)))
    matched, excused = max(outcomes)
    assert match_crossings(found, true, 2, optional) == Tally(
        matched, len(found) - excused, len(true) - matched
    )


def test_tallies_pool():
    pooled = sum([Tally(2, 1, 0), Tally(4, 1, 4)], Tally())
    assert (pooled.precision, pooled.recall, pooled.f1) == pytest.approx((6 / 8, 6 / 10, 2 / 3))
    assert (Tally().f1, Tally(missed=1).f1, Tally(missed=1).precision) == (1, 0, 1)


def test_real_crossings_are_scored_for_vehicles_in_a_range():
    car = track_through([600, 680], 400, label=3, frames=[140, 150])
    walker = track_through([600, 680], 400, track=1, frames=[500, 510])
    points = TrackPoints.concatenate([car, walker])
    assert score_crossings("roundabout", points) == Tally(1, 0, 13)
    assert score_crossings("roundabout", points, frames=range(900, 1802)) == Tally(0, 0, 8)
