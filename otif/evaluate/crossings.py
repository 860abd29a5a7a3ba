"""Crossings of one line against the true ones."""

import numpy as np
from numpy.typing import ArrayLike

from otif.evaluate.tally import Tally


def match_crossings(found: ArrayLike, true: ArrayLike, tolerance: float, optional: ArrayLike = ()) -> Tally:
    """Matches moments one to one, all in seconds or all in frames.

    A crossing that matches one of the `optional` moments is neither right nor wrong.
    """
    matched = _most_pairs(found, true, tolerance)
    # A largest matching of the true moments can always be grown into a largest matching of both kinds.
    excused = _most_pairs(found, np.append(true, optional), tolerance)
    return Tally(matched, extra=np.size(found) - excused, missed=np.size(true) - matched)


def _most_pairs(found: ArrayLike, true: ArrayLike, tolerance: float) -> int:
    """On a line, giving each moment the earliest partner in reach is optimal."""
    waiting = np.sort(true).tolist()[::-1]
    pairs = 0
    for moment in np.sort(found).tolist():
        while waiting and waiting[-1] < moment - tolerance:
            waiting.pop()
        if waiting and waiting[-1] <= moment + tolerance:
            waiting.pop()
            pairs += 1
    return pairs
