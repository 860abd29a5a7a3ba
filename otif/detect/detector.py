"""Pictures to boxes."""

import numpy as np

from otif._core import boxes as kernels
from otif.detect.model import DetectorModel
from otif.records.boxes import extents
from otif.records.classes import get_class_group_indices
from otif.records.detections import Detections
from otif.records.errors import OtifError
from otif.records.frames import Pixels, Size, size_of
from otif.runtime.engine import Engine
from otif.runtime.engines import Engines

# Weak boxes cannot open a track, but they carry one through a poor view.
_WEAK_SHARE_OF_THRESHOLD = 0.4
_MAX_IOU = 0.6
_MIN_SIDE_PX = 1


def sure_score(threshold: float) -> float:
    return (1 + threshold) / 2


class Detector:
    def __init__(
        self, model: DetectorModel, engines: Engines, classes: tuple[str, ...], threshold: float
    ) -> None:
        self.model, self.classes, self.threshold = model, classes, threshold
        self.runtime = engines.runtime
        self._engines = engines
        self.families = np.array(get_class_group_indices(classes), np.int32)
        """For each label, a number that it shares with the labels mistaken for it."""
        self._column_labels, columns = np.array(model.assign_columns(classes), np.int32).T
        self._tracked = np.column_stack([columns, self.families[self._column_labels]])

    def engine(self, picture: Size) -> Engine:
        size = self.model.input_size(picture)
        return self._engines.get(self.model.onnx(size), size)

    def detect(self, pixels: Pixels) -> Detections:
        """Boxes in the pictures' own pixels, without duplicates. `frame` numbers the pictures from 0."""
        picture = size_of(pixels)
        size = self.model.input_size(picture)
        centred, probabilities = self.engine(picture).run(self._fitted(pixels, size))
        recipe = self.model.recipe
        if probabilities.shape[2] != len(self.model.classes):
            raise OtifError(
                f"The detector does not give the {len(self.model.classes)} classes that its recipe lists."
            )
        image, boxes, scores, tracked_rows = kernels.select(
            centred.reshape(-1, 4),
            probabilities,
            self._tracked,
            recipe.output == "detr-softmax",
            self.threshold * _WEAK_SHARE_OF_THRESHOLD,
        )
        if recipe.is_detr_style:
            boxes *= np.array(picture * 2, np.float32)
        boxes = boxes.clip(0, np.array(picture * 2, np.float32))
        found = Detections(frame=image, boxes=boxes, scores=scores, labels=self._column_labels[tracked_rows])
        return self.without_duplicates(found.take(extents(boxes).min(axis=1) >= _MIN_SIDE_PX))

    def without_duplicates(self, found: Detections) -> Detections:
        """Takes boxes in any order, and gives them ordered by frame."""
        families = self.families[found.labels]
        return found.take(kernels.suppress(found.frame, found.boxes, found.scores, families, _MAX_IOU))

    def _fitted(self, pixels: Pixels, size: Size) -> Pixels:
        picture, count = size_of(pixels), pixels.shape[0]
        if picture == size:
            return pixels
        if self.model.recipe.is_detr_style:
            # DETR reads a flat border as outside the picture, and shifts its boxes.
            return self.runtime.resize(pixels, size)
        padded = self.runtime.blank(count, size)
        self.runtime.paste(
            pixels, padded, np.array([(i, 0, 0, *picture, i, 0, 0) for i in range(count)], np.int32)
        )
        return padded
