"""Stretches of time."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

Interval = tuple[float, float]
"""Seconds from a video's first frame: from the first number up to the second."""


def total_s(intervals: Iterable[Interval]) -> float:
    return sum((end_s - start_s for start_s, end_s in intervals), 0.0)


def joined(intervals: Iterable[Interval]) -> tuple[Interval, ...]:
    merged: list[Interval] = []
    for start_s, end_s in sorted(intervals):
        if merged and start_s <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end_s))
        else:
            merged.append((start_s, end_s))
    return tuple(merged)


def without(intervals: Iterable[Interval], holes: tuple[Interval, ...]) -> tuple[Interval, ...]:
    """`holes` are in order, as `joined` gives them."""
    left = []
    for start_s, end_s in intervals:
        for hole_start_s, hole_end_s in holes:
            if hole_start_s < end_s and hole_end_s > start_s:
                left.append((start_s, hole_start_s))
                start_s = hole_end_s
        left.append((start_s, end_s))
    return tuple((start_s, end_s) for start_s, end_s in left if start_s < end_s)


def is_within(times_s: NDArray[np.float64], intervals: Sequence[Interval]) -> NDArray[np.bool_]:
    """The intervals are in order and apart."""
    return np.searchsorted(np.ravel(intervals), times_s, side="right") % 2 == 1
