"""What there is to ask the detector about: the fast setting's tracks, and what moves besides them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from otif.pipeline.audit.happenings import Happenings
from otif.pipeline.audit.sizes import clear_of_edges, log_sizes
from otif.pipeline.foreground import track_foreground
from otif.records.boxes import areas, extents
from otif.records.intervals import Interval, is_within
from otif.records.points import TrackPoints
from otif.track.travel import travelling

_LEAST_STRAY_POINTS = 4
# Less than it takes to travel, since a slow object may go on in the next span.
_VETTED_TRAVEL_OF_FRAME = 0.025


@dataclass(frozen=True)
class Case:
    """One object, with its box in each picture that was kept of it, the clearest first."""

    frames: NDArray[np.int64]
    boxes: NDArray[np.float32]
    life_s: Interval
    points: TrackPoints
    is_stray: bool
    """It moves but has no track, and its points are changes in the picture."""
    log_size: float = math.nan
    """Beside the usual car."""


def track_cases(happenings: Happenings, kept: NDArray[np.int64]) -> list[Case]:
    """The moving tracks that the `kept` frames show, those least like a usual one first."""
    points = travelling(happenings.tracks, happenings.size, _VETTED_TRAVEL_OF_FRAME)
    sizes = log_sizes(points, happenings.classes, happenings.size)
    labels = points.labels[points.starts[:-1]]
    shares = np.bincount(labels) / max(len(labels), 1)
    ranked = []
    for number, case in _cases(points, kept, happenings, are_strays=False):
        usualness = shares[labels[number]] + case.points.scores.mean() - 2 * abs(np.nan_to_num(sizes[number]))
        ranked.append((usualness, replace(case, log_size=sizes[number])))
    return [case for _, case in sorted(ranked, key=lambda pair: pair[0])]


def stray_cases(happenings: Happenings, kept: NDArray[np.int64]) -> list[Case]:
    """Changes that travel unexplained, the weightiest first."""
    chains = travelling(track_foreground(happenings.unexplained, happenings.size), happenings.size)
    cases = _cases(chains, kept, happenings, are_strays=True)
    long_ones = (case for _, case in cases if len(case.points) >= _LEAST_STRAY_POINTS)
    return sorted(long_ones, key=lambda case: -areas(case.boxes).sum())


def idle_cases(happenings: Happenings, kept: NDArray[np.int64], idle_s: tuple[Interval, ...]) -> list[Case]:
    """Unexplained changes in time that was taken to be idle, the largest first. Each stands for the whole span."""
    changes = happenings.unexplained
    times_s = changes.times_s[np.searchsorted(changes.frames, changes.frame)]
    rows = np.flatnonzero(is_within(times_s, idle_s) & np.isin(changes.frame, kept))
    rows = rows[np.argsort(-areas(changes.boxes[rows]))]
    return [
        Case(changes.frame[[row]], changes.boxes[[row]], (-math.inf, math.inf), TrackPoints(), True)
        for row in rows
    ]


def _cases(
    points: TrackPoints, kept: NDArray[np.int64], happenings: Happenings, are_strays: bool
) -> Iterator[tuple[int, Case]]:
    """Each with its number among the tracks."""
    is_whole = clear_of_edges(points.boxes, happenings.size)
    clearness = extents(points.boxes).max(axis=1) * points.scores * (is_whole + 0.5) ** 2
    clearness /= happenings.cover(points).clip(1) ** 2
    is_kept = np.isin(points.frame, kept)
    for number, (first, stop) in enumerate(pairwise(points.starts)):
        if len(rows := first + np.flatnonzero(is_kept[first:stop])):
            rows = rows[np.argsort(-clearness[rows], kind="stable")]
            life_s = (float(points.time_s[first]), float(points.time_s[stop - 1]))
            own = points.take(slice(first, stop))
            yield number, Case(points.frame[rows], points.boxes[rows], life_s, own, are_strays)
