"""Fits training into the time that it is given."""

import math
import time
from collections.abc import Iterator

_WARM_UP_SHARE = 0.02
_GRACE_SHARE = 0.1


def progress(steps: int, seconds: float = math.inf) -> Iterator[float]:
    """For each step, the share of the training that is done: by steps, or by time where that runs out first.

    The clock starts late and then runs fast. So slow first steps change nothing, and a training that keeps ahead
    of its time gives the same model on every run.
    """
    started_s = time.monotonic()
    for step in range(steps):
        spent = (time.monotonic() - started_s) / max(seconds, 1e-6)
        done = max(step / steps, (spent - _GRACE_SHARE) / (1 - _GRACE_SHARE))
        if done >= 1:
            return
        yield done


def share_of_rate(done: float) -> float:
    """The learning rate rises briefly, holds, and falls to nothing over the second half."""
    return min(done / _WARM_UP_SHARE + 0.1, 1, 2 * (1 - done))
