"""The error of a whole count, judged from the intervals that were also counted by hand."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

CONFIDENCE = 0.95


class CountError(NamedTuple):
    """As shares of the hand count. Above zero, too many were counted."""

    estimate: float
    low: float
    high: float


def count_error(counted: ArrayLike, by_hand: ArrayLike, sampled_share: float) -> CountError | None:
    """Takes both counts of each of a random `sampled_share` of the intervals. None if they are too few to tell.

    A few intervals often show no mistake, and Student's interval then has no width. So the extra and the
    missed road users are taken as two Poisson counts, of bunches where mistakes scatter more than that
    allows. Their exact limits are joined by Zou and Donner's recovery of variance estimates.
    """
    true = np.asarray(by_hand, float)
    excess, total, intervals = np.asarray(counted) - true, true.sum(), len(true)
    if not total or (intervals < 2 and sampled_share < 1):
        return None
    estimate, level = excess.sum() / total, (1 + CONFIDENCE) / 2
    freedom = max(intervals - 1, 1)
    mistakes = np.array([excess.clip(0).sum(), (-excess).clip(0).sum()])
    variance = ((excess - estimate * true) ** 2).sum() * intervals / freedom
    doubt = (special.stdtrit(freedom, level) / special.ndtri(level)) ** 2
    bunch = max(1, doubt * variance / max(mistakes.sum(), 1))
    above = bunch * special.gammaincinv(mistakes / bunch + 1, level) - mistakes
    below = mistakes - bunch * np.nan_to_num(special.gammaincinv(mistakes / bunch, 1 - level))
    widths = np.hypot([below[0], above[0]], [above[1], below[1]])
    down, up = widths * np.sqrt(max(0, 1 - sampled_share)) / total
    return CountError(float(estimate), float(max(-1, estimate - down)), float(estimate + up))
