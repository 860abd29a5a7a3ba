"""Which boxes of one set overlap which of another, frame by frame."""

import numpy as np
from numpy.typing import NDArray

from otif.records.detections import Detections
from otif.records.points import TrackPoints
from otif.runtime.jit import compiled


def overlapping_pairs(
    a: Detections | TrackPoints, b: Detections | TrackPoints, least_iou: float
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
    """Rows of `a` (in order), rows of `b` on the same frame, and their IoU, which is at least `least_iou`."""
    order = np.argsort(b.frame, kind="stable")
    first, stop = (np.searchsorted(b.frame[order], a.frame, side) for side in ("left", "right"))
    rows_a, ranks, ious = _pairs(a.boxes.astype(float), b.boxes[order].astype(float), first, stop, least_iou)
    return rows_a, order[ranks], ious


@compiled
def _pairs(a: NDArray, b: NDArray, first: NDArray, stop: NDArray, least_iou: float) -> tuple[NDArray, ...]:
    rows_a = []
    rows_b = []
    ious = []
    for i in range(len(a)):
        area = (a[i, 2] - a[i, 0]) * (a[i, 3] - a[i, 1])
        for j in range(first[i], stop[i]):
            width = min(a[i, 2], b[j, 2]) - max(a[i, 0], b[j, 0])
            height = min(a[i, 3], b[j, 3]) - max(a[i, 1], b[j, 1])
            if width > 0 and height > 0:
                iou = width * height / (area + (b[j, 2] - b[j, 0]) * (b[j, 3] - b[j, 1]) - width * height)
                if iou >= least_iou:
                    rows_a.append(i)
                    rows_b.append(j)
                    ious.append(iou)
    return np.array(rows_a), np.array(rows_b), np.array(ious)
