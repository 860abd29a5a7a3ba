"""Every reading of the time that the search decides by."""

import math
import time
from collections.abc import Callable

from otif.records.cores import usable_cores

Clock = Callable[[], float]

_ENOUGH_S = 0.6
_MOST_PASSES = 5
_LEAST_S = 1e-6


def wall_s() -> float:
    return time.perf_counter()


def busy_s() -> float:
    """A few short clips leave cores idle that a long video keeps busy, so CPU time is shared out over them."""
    return time.process_time() / usable_cores()


def timed[Result](work: Callable[[], Result], clock: Clock = wall_s) -> tuple[Result, float]:
    started_s = clock()
    result = work()
    return result, max(clock() - started_s, _LEAST_S)


def timed_closely[Result](work: Callable[[], Result], clock: Clock) -> tuple[Result, float]:
    """Quick work is done again, and its least time counts."""
    least_s, spent_s = math.inf, 0.0
    for _ in range(_MOST_PASSES):
        result, elapsed_s = timed(work, clock)
        least_s, spent_s = min(least_s, elapsed_s), spent_s + elapsed_s
        if spent_s >= _ENOUGH_S:
            break
    return result, least_s


def better_of_two_s(work: Callable[[], object]) -> float:
    return min(timed(work)[1] for _ in range(2))
