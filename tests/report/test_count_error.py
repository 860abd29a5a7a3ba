import numpy as np
import pytest

from otif.report.count_error import count_error

DAYS = {
    # Road users in an interval, the shares missed and doubled, and how unevenly mistakes fall (gamma shape).
    "busy": (30, 0.03, 0.02, 100),
    "nearly faultless": (10, 0.005, 0.002, 100),
    "a rare turn": (0.7, 0.1, 0.03, 100),
    "many missed": (15, 0.25, 0.0, 100),
    "mistakes in bunches": (20, 0.06, 0.02, 0.7),
}


def coverage(day, sampled, population=720, trials=1000):
    """How often the interval holds the whole day's error, and its median width."""
    volume, missed, doubled, evenness = day
    random, held, widths = np.random.default_rng(0), [], []
    for _ in range(trials):
        true = random.poisson(volume * random.gamma(3, 1 / 3, population))
        trouble = random.gamma(evenness, 1 / evenness, population)
        counted = true - random.binomial(true, (missed * trouble).clip(0, 1)) + random.poisson(doubled * true)
        if error := count_error(counted[:sampled], true[:sampled], sampled / population):
            held.append(error.low - 1e-9 <= counted.sum() / true.sum() - 1 <= error.high + 1e-9)
            widths.append(error.high - error.low)
    return np.mean(held), np.median(widths)


@pytest.mark.parametrize("day", DAYS)
@pytest.mark.parametrize(("sampled", "population"), [(4, 720), (8, 720), (8, 16)])
def test_the_interval_holds_the_whole_error(day, sampled, population):
    assert coverage(DAYS[day], sampled, population, trials=400)[0] >= 0.92


def test_more_intervals_narrow_it():
    few, many = (coverage(DAYS["busy"], sampled, trials=50)[1] for sampled in (8, 32))
    assert 2 * many < few < 0.12


def test_no_mistake_in_a_sample_is_no_proof_of_none():
    error = count_error([25] * 4, [25] * 4, 0)
    assert error == pytest.approx((0, np.log(0.025) / 100, -np.log(0.025) / 100))


def test_counting_everything_leaves_no_doubt():
    assert count_error([9, 10], [10, 10], 1) == (-0.05, -0.05, -0.05)


def test_too_little_gives_no_figure():
    assert count_error([3, 1], [0, 0], 0.1) is None
    assert count_error([9], [10], 0.1) is None
