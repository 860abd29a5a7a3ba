"""The track bookkeeping in C++, which every tracker shares."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from otif._core import tracking
from otif.records.classes import PERSON, TWO_WHEELERS, VEHICLES, get_class_group, get_class_group_indices
from otif.records.detections import Detections
from otif.records.frames import Size
from otif.records.points import TrackPoints

# Numbered as `Family` in csrc/track.h, whose rules for riders and occupants need to know which is which.
_FAMILIES = {(PERSON,): 0, TWO_WHEELERS: 1, VEHICLES: 2}


class NativeTracker:
    """A `Tracker` that asks `matcher` which box continues which track."""

    def __init__(
        self, matcher: tracking.Matcher, classes: Sequence[str], frame_size: Size, threshold: float
    ) -> None:
        families = [
            _FAMILIES.get(get_class_group(name), len(_FAMILIES) + group_index)
            for name, group_index in zip(classes, get_class_group_indices(classes), strict=True)
        ]
        self._native = tracking.Tracker(np.array(families, np.int32), frame_size, threshold, matcher)

    def update(self, detections: Detections) -> TrackPoints:
        frames = detections.frames, detections.times_s, detections.starts
        return _points(self._native.update(*frames, detections.boxes, detections.scores, detections.labels))

    def release(self, before_s: float) -> TrackPoints:
        return _points(self._native.release(before_s))

    def finish(self) -> TrackPoints:
        return _points(self._native.finish())


def _points(columns: tuple[NDArray, NDArray, NDArray, NDArray, NDArray, NDArray]) -> TrackPoints:
    return TrackPoints(*columns, inferred=np.zeros(len(columns[0]), np.bool_))
