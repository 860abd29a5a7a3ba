"""Brings found and true tracks to the same frames and the same kinds of object."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from otif.evaluate.overlap import overlapping_pairs
from otif.query.interpolate import at_frames
from otif.records.classes import get_class_group, resolve_class
from otif.records.errors import UsageError
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.store.truth import TrueTracks

IGNORED_IOU = 0.5


def labelled_frames(truth: TrueTracks, frame_size: Size, frame_count: int) -> NDArray[np.int64]:
    """The frames of the video that were labelled, which may be every n-th one."""
    if truth.size and tuple(truth.size) != tuple(frame_size):
        raise UsageError(
            f"{truth.path} is for {truth.size} video by its seqinfo.ini, and this is {frame_size}."
        )
    with_boxes = np.unique(truth.points.frame)
    step = max(int(np.gcd.reduce(np.diff(with_boxes))), 1) if len(with_boxes) > 2 else 1
    frames = np.arange(truth.frames.start, min(truth.frames.stop, frame_count))
    return frames[(frames - with_boxes[:1].sum()) % step == 0]


def comparable(
    points: TrackPoints,
    classes: Sequence[str],
    truth: TrueTracks,
    frames: NDArray[np.int64],
    fill: bool = True,
) -> tuple[TrackPoints, TrackPoints]:
    """The found and the true boxes on `frames`. A box on one that the truth ignores is neither right nor wrong."""
    found = points.take(_shared(classes, truth.classes)[points.labels])
    found = at_frames(found, frames) if fill else found.take(np.isin(found.frame, frames))
    true = truth.points.take(np.isin(truth.points.frame, frames))
    true = true.take(_shared(truth.classes, classes)[true.labels])
    on_ignored, on_true = (_best_overlaps(found, boxes) for boxes in (truth.ignored, true))
    return found.take(on_ignored <= on_true), true


def _shared(classes: Sequence[str], others: Sequence[str]) -> NDArray[np.bool_]:
    """Which of `classes` the other side may hold too. An unknown name may be anything."""
    return np.array([any(_can_match(name, other) for other in others) for name in classes], bool)


def _can_match(first_name: str, second_name: str) -> bool:
    first, second = resolve_class(first_name), resolve_class(second_name)
    return (
        not (first.is_known and second.is_known)
        or get_class_group(first_name) == get_class_group(second_name)
        or first.lineage[0] in second.lineage
        or second.lineage[0] in first.lineage
    )


def _best_overlaps(found: TrackPoints, boxes: TrackPoints) -> NDArray[np.float64]:
    rows, _, ious = overlapping_pairs(found, boxes, IGNORED_IOU)
    best = np.zeros(len(found))
    np.maximum.at(best, rows, ious)
    return best
