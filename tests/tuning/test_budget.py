from itertools import count
from types import SimpleNamespace

import pytest

import otif
from otif.learn.pace import progress
from otif.tuning.budget import default_budget_s
from tests.steady_clock import steady_clock


def test_the_default_budget_grows_with_the_video_and_stays_within_a_quarter_of_an_hour():
    budgets_s = [default_budget_s(hours * 3600) for hours in (0.01, 2, 24, 720)]
    assert budgets_s[0] < min(300, budgets_s[1])
    assert budgets_s[1] < budgets_s[2] == budgets_s[3] < 900


@pytest.mark.parametrize(("budget_s", "decoding_cost"), [(10, 0), (60, 1)])
def test_the_search_keeps_to_its_budget(junction, detector_file, monkeypatch, budget_s, decoding_cost):
    """On all of this video the detector would take longer, and so would such decoding. Nothing is trained."""
    monkeypatch.setattr("otif.tuning.training.Trainer._may_train", lambda self: False)
    with steady_clock(decoding_cost) as now_s:
        plan = otif.tune(junction.video, detector=detector_file, resolution="640x352", budget_s=budget_s)
        assert now_s() < budget_s
    assert len(plan.curve) > 1


def tick_by(monkeypatch, times_s):
    monkeypatch.setattr("otif.learn.pace.time", SimpleNamespace(monotonic=times_s.__next__))


def test_training_with_time_to_spare_goes_by_its_steps_alone_even_after_a_slow_start(monkeypatch):
    tick_by(monkeypatch, (min(call, 1) * 5 + call / 10 for call in count()))
    assert list(progress(100, seconds=60)) == [step / 100 for step in range(100)]


def test_training_that_is_short_of_time_runs_through_its_whole_schedule_in_that_time(monkeypatch):
    tick_by(monkeypatch, count())
    done = list(progress(1000, seconds=60))
    assert len(done) < 60
    assert done == sorted(done)
    assert done[-1] > 0.95
