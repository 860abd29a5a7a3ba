"""Boxes against true boxes, on the frames that both sides looked at."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from otif.evaluate.overlap import overlapping_pairs
from otif.evaluate.tally import Tally
from otif.records.detections import Detections


def match_detections(
    found: Detections, true: Detections, least_iou: float = 0.5, *, by_class: bool = False
) -> Tally:
    found, true = found.at(true.frames), true.at(found.frames)
    matched = int(_hits(found, true, least_iou, by_class).sum())
    return Tally(matched, extra=len(found) - matched, missed=len(true) - matched)


def mean_average_precision(found: Detections, true: Detections, ious: Sequence[float] = (0.5,)) -> float:
    """The area under the precision envelope, averaged over the true classes and over `ious`.

    It is NaN where there is no true box.
    """
    found, true = found.at(true.frames), true.at(found.frames)
    ranking = np.argsort(-found.scores, kind="stable")
    areas = []
    for least_iou in ious:
        ranked_hits = _hits(found, true, least_iou, by_class=True)[ranking]
        for label, count in zip(*np.unique(true.labels, return_counts=True), strict=True):
            hits = ranked_hits[found.labels[ranking] == label]
            precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
            envelope = np.maximum.accumulate(precision[::-1])[::-1]
            areas.append(envelope[hits].sum() / count)
    return float(np.mean(areas)) if areas else float("nan")


def _hits(found: Detections, true: Detections, least_iou: float, by_class: bool) -> NDArray[np.bool_]:
    """In order of score, each box takes the free true box that it overlaps most."""
    rows, true_rows, ious = overlapping_pairs(found, true, least_iou)
    order = np.lexsort((-ious, rows, -found.scores[rows]))
    if by_class:
        order = order[(found.labels[rows] == true.labels[true_rows])[order]]
    hits, taken = np.zeros(len(found), bool), np.zeros(len(true), bool)
    for row, true_row in zip(rows[order].tolist(), true_rows[order].tolist(), strict=True):
        if not hits[row] and not taken[true_row]:
            hits[row] = taken[true_row] = True
    return hits
