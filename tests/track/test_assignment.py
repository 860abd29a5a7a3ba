import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from otif._core import tracking


@pytest.mark.parametrize("mean_gain", [-1.5, 0, 3])
def test_the_summed_gain_equals_scipys(mean_gain):
    rng = np.random.default_rng(0)
    for _ in range(200):
        # Rounded, so that there are ties.
        gains = rng.normal(mean_gain, 1, rng.integers(0, 25, 2)).round(1).astype(np.float32)
        columns = tracking.assign(gains)
        rows = np.flatnonzero(columns >= 0)
        worthwhile = np.maximum(gains, 0)
        best = worthwhile[linear_sum_assignment(worthwhile, maximize=True)].sum()
        assert len(set(columns[rows])) == len(rows)
        assert gains[rows, columns[rows]].sum() == pytest.approx(best, abs=1e-3)
