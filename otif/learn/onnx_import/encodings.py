"""The ways in which detectors encode boxes and class scores.

Each encoding tests whether the values from a probe run are consistent with it, and adds the nodes that decode it.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from otif.learn.onnx_import.graph_edit import NodeBuilder, create_indices
from otif.learn.onnx_import.model_input import ImageInput
from otif.records.frames import Size
from otif.records.recipe import Recipe

BOX_COLUMN_COUNT = 4
YOLOX_STRIDES = (8, 16, 32)
_STRIDE_CANDIDATES = (YOLOX_STRIDES, (*YOLOX_STRIDES, 64), (4, *YOLOX_STRIDES), (4, *YOLOX_STRIDES, 64))
# A normalised box can extend past the image, but not by a whole side.
_MAX_NORMALISED_COORDINATE = 2
# A size of exp(12) strides exceeds any image, whereas a size of 12 pixels is a small box.
_MAX_LOG_SIZE = 12
_MIN_BOXES_FOR_FORMAT_TEST = 50
_MIN_RELATIVE_SPREAD = 0.1
_MIN_ORDERED_FRACTION = 0.98
_PROBABILITY_TOLERANCE = 0.01


class BoxEncoding(Protocol):
    def matches_values(self, boxes: np.ndarray) -> bool:
        """Return whether `boxes`, of shape (rows, 4), can have this encoding."""

    def decode_boxes(self, builder: NodeBuilder, boxes: str, image_input: ImageInput, recipe: Recipe) -> str:
        """Return (x, y, width, height) around the centre: fractions if `recipe.is_detr_style`, else pixels."""


class ScoreEncoding(Protocol):
    def count_columns(self, class_count: int) -> int:
        """Return the number of columns that follow the box."""

    def matches_values(self, columns: np.ndarray) -> bool:
        """Return whether `columns`, those that follow the box, can have this encoding."""

    def decode_scores(self, builder: NodeBuilder, columns: str, class_count: int) -> str:
        """Return probabilities of shape (batch, rows, `class_count`)."""


def _drop_padding(boxes: np.ndarray) -> np.ndarray:
    """Exporters fill unused rows with 0 or -1."""
    return boxes[(boxes > 0).any(axis=1)]


def _are_normalised(boxes: np.ndarray) -> bool:
    return bool(np.abs(boxes).max() <= _MAX_NORMALISED_COORDINATE)


def _compute_ordered_fraction(boxes: np.ndarray) -> float:
    """Return the fraction of `boxes` that are valid as (left, top, right, bottom)."""
    return float((boxes[:, 2:] >= boxes[:, :2]).all(axis=1).mean())


def _are_certainly_corners(boxes: np.ndarray) -> bool:
    """Centre boxes satisfy width >= x and height >= y only if they are few or all near the image's centre."""
    boxes = np.unique(_drop_padding(boxes), axis=0)
    return bool(
        len(boxes) >= _MIN_BOXES_FOR_FORMAT_TEST
        and boxes[:, 0].std() >= _MIN_RELATIVE_SPREAD * boxes.max()
        and _compute_ordered_fraction(boxes) >= _MIN_ORDERED_FRACTION
    )


def _are_probabilities(values: np.ndarray) -> bool:
    return bool((np.abs(values - 0.5) <= 0.5 + _PROBABILITY_TOLERANCE).all())


@dataclass(frozen=True)
class CentreBoxes:
    """(x, y, width, height), in pixels or as fractions of the input size."""

    is_normalised: bool

    def matches_values(self, boxes: np.ndarray) -> bool:
        boxes = _drop_padding(boxes)
        if not len(boxes):
            return True
        return not _are_certainly_corners(boxes) and _are_normalised(boxes) == self.is_normalised

    def decode_boxes(self, builder: NodeBuilder, boxes: str, image_input: ImageInput, recipe: Recipe) -> str:
        return boxes


class CornerBoxes:
    """(left, top, right, bottom) in pixels."""

    def matches_values(self, boxes: np.ndarray) -> bool:
        boxes = _drop_padding(boxes)
        # An unconstrained regression can invert a box that has a low score.
        return not len(boxes) or (not _are_normalised(boxes) and _compute_ordered_fraction(boxes) > 0.5)

    def decode_boxes(self, builder: NodeBuilder, boxes: str, image_input: ImageInput, recipe: Recipe) -> str:
        corners = [builder.slice_columns(boxes, start, start + 2) for start in (0, 2)]
        if recipe.is_detr_style:
            size = builder.cast_to_float(image_input.gather_size(builder))
            corners = [builder.add_node("Div", corner, size) for corner in corners]
        top_left, bottom_right = corners
        centres = builder.add_node("Mul", builder.add_node("Add", *corners), np.array(0.5, np.float32))
        return builder.add_node("Concat", centres, builder.add_node("Sub", bottom_right, top_left), axis=2)


def find_strides(row_count: int, size: Size) -> tuple[int, ...] | None:
    """Return the strides whose grids over an image of `size` have `row_count` cells in total."""
    for strides in _STRIDE_CANDIDATES:
        if row_count == sum(math.prod(math.ceil(side / stride) for side in size) for stride in strides):
            return strides
    return None


class GridBoxes:
    """YOLOX's raw rows, one for each grid cell: the offset from the cell and the log of the size, in strides."""

    def matches_values(self, boxes: np.ndarray) -> bool:
        return bool(boxes[:, 2:].max(initial=0) < _MAX_LOG_SIZE) and not _are_probabilities(boxes)

    def decode_boxes(self, builder: NodeBuilder, boxes: str, image_input: ImageInput, recipe: Recipe) -> str:
        size = image_input.gather_size(builder)
        grids = [self._create_grid(builder, size, stride) for stride in recipe.strides or YOLOX_STRIDES]
        grid = builder.cast_to_float(builder.add_node("Concat", *grids, axis=1))
        cells, strides = builder.slice_columns(grid, 0, 2), builder.slice_columns(grid, 2, 3)
        centres = builder.add_node("Add", builder.slice_columns(boxes, 0, 2), cells)
        sizes = builder.add_node("Exp", builder.slice_columns(boxes, 2, 4))
        return builder.add_node("Mul", builder.add_node("Concat", centres, sizes, axis=2), strides)

    @staticmethod
    def _create_grid(builder: NodeBuilder, size: str, stride: int) -> str:
        """Return (1, cells, 3): the x index, the y index and `stride`, in row-major order."""
        add_node = builder.add_node
        zero, one = np.array(0, np.int64), np.array(1, np.int64)
        counts = add_node("Div", add_node("Add", size, create_indices(stride - 1)), create_indices(stride))
        column_count, row_count = add_node("Gather", counts, zero), add_node("Gather", counts, one)
        indices = add_node("Range", zero, add_node("Mul", column_count, row_count), one)
        indices = add_node("Reshape", indices, create_indices(1, -1, 1))
        y = add_node("Div", indices, column_count)
        x = add_node("Sub", indices, add_node("Mul", y, column_count))
        return add_node(
            "Concat", x, y, add_node("Expand", create_indices(stride), add_node("Shape", x)), axis=2
        )


class Probabilities:
    """A probability for each class."""

    def count_columns(self, class_count: int) -> int:
        return class_count

    def matches_values(self, columns: np.ndarray) -> bool:
        return _are_probabilities(columns)

    def decode_scores(self, builder: NodeBuilder, columns: str, class_count: int) -> str:
        return builder.slice_columns(columns, 0, class_count)


class ObjectnessProbabilities:
    """The probability of an object, then the conditional probability of each class."""

    def count_columns(self, class_count: int) -> int:
        return 1 + class_count

    def matches_values(self, columns: np.ndarray) -> bool:
        return _are_probabilities(columns)

    def decode_scores(self, builder: NodeBuilder, columns: str, class_count: int) -> str:
        objectness = builder.slice_columns(columns, 0, 1)
        return builder.add_node("Mul", builder.slice_columns(columns, 1, 1 + class_count), objectness)


@dataclass(frozen=True)
class Logits:
    """A logit for each class. Under a softmax, a last one stands for no object."""

    is_softmax: bool

    def count_columns(self, class_count: int) -> int:
        return class_count + self.is_softmax

    def matches_values(self, columns: np.ndarray) -> bool:
        # With four classes, the boxes and the scores of a model have the same shape.
        are_boxes = columns.shape[1] == BOX_COLUMN_COUNT and _are_certainly_corners(columns)
        return not (are_boxes or _are_probabilities(columns))

    def decode_scores(self, builder: NodeBuilder, columns: str, class_count: int) -> str:
        if self.is_softmax:
            return builder.slice_columns(builder.add_node("Softmax", columns, axis=2), 0, class_count)
        return builder.slice_columns(builder.add_node("Sigmoid", columns), 0, class_count)


class ScoreAndLabel:
    """One probability, then the index of its class."""

    def count_columns(self, class_count: int) -> int:
        return 2

    def matches_values(self, columns: np.ndarray) -> bool:
        scores, labels = columns.T
        return _are_probabilities(np.abs(scores)) and bool((labels == labels.round()).all())  # -1 is padding.

    def decode_scores(self, builder: NodeBuilder, columns: str, class_count: int) -> str:
        labels = builder.slice_columns(columns, 1, 2)
        one_hot = builder.add_node("Equal", labels, np.arange(class_count, dtype=np.float32))
        return builder.add_node("Mul", builder.cast_to_float(one_hot), builder.slice_columns(columns, 0, 1))
