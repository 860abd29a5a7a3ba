"""Which of the detector's boxes is the object at a given box."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from otif.records.boxes import areas, ious, shared_areas
from otif.records.classes import PERSON, TWO_WHEELERS, resolve_class
from otif.records.detections import Detections

LOOSE_IOU = 0.25
_NESTED_SHARE = 0.5


class Match(NamedTuple):
    label: int
    box: NDArray[np.float32]


def nested(boxes: NDArray, box: NDArray) -> NDArray[np.bool_]:
    """Whether the smaller of two lies mostly in the other."""
    return shared_areas(boxes, box) >= _NESTED_SHARE * np.minimum(areas(boxes), areas(box))


def match_at(seen: Detections, box: NDArray, classes: Sequence[str]) -> Match | None:
    """A rider counts as what they ride."""
    overlaps = ious(seen.boxes, box)
    if not (overlaps >= LOOSE_IOU).any():
        return None
    best = np.argmax((overlaps >= LOOSE_IOU) * overlaps * seen.scores)
    label = seen.labels[best]
    if resolve_class(classes[label]).is_any_of(PERSON):
        is_two_wheeler = np.array([resolve_class(name).is_any_of(*TWO_WHEELERS) for name in classes])
        if (machines := nested(seen.boxes, box) & is_two_wheeler[seen.labels]).any():
            label = seen.labels[np.argmax(machines * seen.scores)]
    return Match(int(label), seen.boxes[best])
