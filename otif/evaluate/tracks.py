"""HOTA and IDF1, in 0..1, from the `trackers` package.

Boxes are compared as they are given, whatever their class. To score tracks that were sampled at a gap, either
fill them in with `every_frame`, or keep the truth's rows on the sampled frames only.
"""

from collections.abc import Iterable
from importlib import import_module
from itertools import pairwise
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from otif.evaluate.overlap import overlapping_pairs
from otif.records.errors import OtifError
from otif.records.points import TrackPoints

Clips = Iterable[tuple[TrackPoints, TrackPoints]]
"""(found, true) for each clip."""


def hota(found: TrackPoints, true: TrackPoints) -> float:
    return pooled_hota([(found, true)])


def idf1(found: TrackPoints, true: TrackPoints) -> float:
    return pooled_idf1([(found, true)])


def pooled_hota(clips: Clips) -> float:
    metrics = _metrics()
    results = [metrics.compute_hota_metrics(*_by_frame(*clip)) for clip in clips]
    return float(metrics.aggregate_hota_metrics(results)["HOTA"])


def pooled_idf1(clips: Clips) -> float:
    metrics = _metrics()
    results = [metrics.compute_identity_metrics(*_by_frame(*clip)) for clip in clips]
    return float(metrics.aggregate_identity_metrics(results)["IDF1"])


def _metrics() -> ModuleType:
    try:
        return import_module("trackers.eval")
    except ImportError as error:
        raise OtifError(f"HOTA and IDF1 need otif's extra `evaluate` ({error}).") from error


def _by_frame(found: TrackPoints, true: TrackPoints) -> tuple[list[NDArray], list[NDArray], list[NDArray]]:
    """For each frame the true ids, the found ids, and the IoU of each true box with each found one."""
    frames = np.union1d(found.frame, true.frame)
    true, found = (points.take(np.argsort(points.frame, kind="stable")) for points in (true, found))
    true_starts, starts = (np.searchsorted(points.frame, [*frames, np.inf]) for points in (true, found))
    true_rows, rows, ious = overlapping_pairs(true, found, least_iou=0.0)
    tables = []
    for i, (first, stop) in enumerate(pairwise(np.searchsorted(true_rows, true_starts))):
        tables.append(np.zeros((true_starts[i + 1] - true_starts[i], starts[i + 1] - starts[i])))
        tables[i][true_rows[first:stop] - true_starts[i], rows[first:stop] - starts[i]] = ious[first:stop]
    return np.split(true.track, true_starts[1:-1]), np.split(found.track, starts[1:-1]), tables
