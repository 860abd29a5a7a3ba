"""The output layouts of detectors: one entry for each value of a recipe's `output`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import onnx

from otif.learn.onnx_import.encodings import (
    BOX_COLUMN_COUNT,
    BoxEncoding,
    CentreBoxes,
    CornerBoxes,
    GridBoxes,
    Logits,
    ObjectnessProbabilities,
    Probabilities,
    ScoreAndLabel,
    ScoreEncoding,
)
from otif.learn.onnx_import.graph_edit import NodeBuilder, Shape, create_indices, get_shape
from otif.records.recipe import Output

OutputShapes = dict[str, Shape]
"""The shape of each output of a graph, by name. An unknown rank is an empty shape."""


def get_output_shapes(model: onnx.ModelProto) -> OutputShapes:
    return {value.name: get_shape(value) for value in model.graph.output}


def _list_outputs(shapes: OutputShapes, rank: int) -> list[str]:
    return [name for name, shape in shapes.items() if len(shape) in (0, rank)]


def _list_box_outputs(shapes: OutputShapes) -> list[str]:
    names = _list_outputs(shapes, 3)
    return [name for name in names if "box" in name] or [
        name for name in names if shapes[name][-1:] == [BOX_COLUMN_COUNT]
    ]


def _select_first_output(shapes: OutputShapes) -> list[tuple[str, ...]]:
    name = next(iter(shapes))
    return [(name,)] if name in _list_outputs(shapes, 3) else []


def _select_boxes_and_scores(shapes: OutputShapes) -> list[tuple[str, ...]]:
    names = sorted(_list_outputs(shapes, 3), key=lambda name: "logit" not in name)
    return [(boxes, scores) for boxes in _list_box_outputs(shapes) for scores in names if scores != boxes]


def _select_boxes_scores_and_labels(shapes: OutputShapes) -> list[tuple[str, ...]]:
    pairs = sorted(permutations(_list_outputs(shapes, 2), 2), key=lambda pair: "score" not in pair[0])
    return [(boxes, *pair) for boxes in _list_box_outputs(shapes) for pair in pairs if boxes not in pair]


@dataclass(frozen=True)
class Layout:
    """Outputs whose columns, side by side, form a table with a row for each box: the box, then its scores."""

    select_outputs: Callable[[OutputShapes], list[tuple[str, ...]]]
    """Lists the combinations of outputs that can form the table, the most likely first."""
    boxes: BoxEncoding
    scores: ScoreEncoding
    is_transposed: bool = False
    """Whether the output has a column for each box."""

    def get_table_shape(self, shapes: Sequence[Shape]) -> tuple[int | None, int | None] | None:
        """Return the table's row and column counts, or None if outputs of `shapes` do not form a table."""
        if not all(shapes):
            return None
        tables = [(*shape, 1)[1:3] for shape in shapes]
        row_counts, column_counts = zip(
            *(table[::-1] if self.is_transposed else table for table in tables), strict=True
        )
        if len(set(row_counts) - {None}) > 1 or (
            len(shapes) > 1 and column_counts[0] not in (None, BOX_COLUMN_COUNT)
        ):
            return None
        return row_counts[0], None if None in column_counts else sum(column_counts)

    def stack_table(self, outputs: Sequence[np.ndarray]) -> np.ndarray:
        """Return the table for the first image of `outputs`, without the rows that are not finite."""
        table = np.column_stack([output[0].T if self.is_transposed else output[0] for output in outputs])
        return table[np.isfinite(table).all(axis=1)].astype(np.float32)

    def split_table(
        self, builder: NodeBuilder, output_names: Sequence[str], class_count: int
    ) -> tuple[str, str]:
        """Return the table's box columns and score columns, as float32 tensors."""
        first, *others = map(builder.cast_to_float, output_names)
        if len(others) == 1:
            return first, others[0]
        if others:
            columns = [builder.add_node("Reshape", other, create_indices(0, -1, 1)) for other in others]
            return first, builder.add_node("Concat", *columns, axis=2)
        table = builder.add_node("Transpose", first, perm=[0, 2, 1]) if self.is_transposed else first
        column_count = BOX_COLUMN_COUNT + self.scores.count_columns(class_count)
        return (
            builder.slice_columns(table, 0, BOX_COLUMN_COUNT),
            builder.slice_columns(table, BOX_COLUMN_COUNT, column_count),
        )


_PIXELS, _FRACTIONS = CentreBoxes(is_normalised=False), CentreBoxes(is_normalised=True)

# Where a probe run is consistent with several layouts, the first one is used.
LAYOUTS: dict[Output, Layout] = {
    "detr-sigmoid": Layout(_select_boxes_and_scores, _FRACTIONS, Logits(is_softmax=False)),
    "detr-softmax": Layout(_select_boxes_and_scores, _FRACTIONS, Logits(is_softmax=True)),
    "detr-final": Layout(_select_boxes_scores_and_labels, CornerBoxes(), ScoreAndLabel()),
    "yolo-nas": Layout(_select_boxes_and_scores, CornerBoxes(), Probabilities()),
    "yolo": Layout(_select_first_output, _PIXELS, Probabilities(), is_transposed=True),
    "yolo-final": Layout(_select_first_output, CornerBoxes(), ScoreAndLabel()),
    "rtdetr-final": Layout(_select_first_output, _FRACTIONS, ScoreAndLabel()),
    "rtdetr": Layout(_select_first_output, _FRACTIONS, Probabilities()),
    "yolox": Layout(_select_first_output, GridBoxes(), ObjectnessProbabilities()),
    "yolo-objectness": Layout(_select_first_output, _PIXELS, ObjectnessProbabilities()),
}
