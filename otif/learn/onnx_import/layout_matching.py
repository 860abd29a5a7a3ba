"""Identifies a model's output layout from the shapes and the values of its outputs."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import onnx

from otif.learn.coco import COCO_80, COCO_91
from otif.learn.onnx_import.class_names import (
    COCO_NAMES_BY_COUNT,
    find_label_modulus,
    get_metadata,
    read_class_names,
)
from otif.learn.onnx_import.encodings import BOX_COLUMN_COUNT, GridBoxes, Logits, ScoreAndLabel, find_strides
from otif.learn.onnx_import.layouts import LAYOUTS, OutputShapes, get_output_shapes
from otif.learn.onnx_import.probe import ProbeError, run_model
from otif.records.frames import Size, size_of
from otif.records.recipe import Output, Recipe

log = logging.getLogger(__name__)

# Ultralytics appends mask coefficients or keypoints to each row of these tasks.
_TASKS_WITH_EXTRA_COLUMNS = ("segment", "pose")
_UNSUPPORTED_TASKS = {"obb": "predicts oriented boxes", "classify": "is an image classifier"}
# A one-class model with objectness also has 6 columns, but thousands of rows.
_MAX_FINAL_ROW_COUNT = 1000


@dataclass(frozen=True)
class LayoutMatch:
    output: Output
    output_names: tuple[str, ...]
    classes: tuple[str, ...]
    strides: tuple[int, ...] | None = None


def identify_layout(model: onnx.ModelProto, recipe: Recipe, images: np.ndarray) -> LayoutMatch:
    """Run `model`, which includes its preprocessing, on one probe image and return the layout that fits.

    Raises:
        ValueError: No layout fits, or several do and the model cannot be run to decide between them.
    """
    task, shapes = get_metadata(model, "task"), get_output_shapes(model)
    if task in _UNSUPPORTED_TASKS:
        raise ValueError(f"it {_UNSUPPORTED_TASKS[task]}")
    classes = recipe.classes or read_class_names(model)
    is_stated_only = bool(recipe.output and classes and not any(next(iter(shapes.values()))[1:]))
    has_extra_columns = task in _TASKS_WITH_EXTRA_COLUMNS or is_stated_only
    try:
        (outputs,) = run_model(model, images[None])
    except ProbeError as error:
        # TensorRT may support an operator that the CPU runtime lacks.
        matches = _match_shapes(model, shapes, recipe, classes, size_of(images), has_extra_columns)
        if len(matches) == 1 or (matches and recipe.output):
            return matches[0]
        raise ValueError(f"it cannot be run to identify its layout ({error})") from error

    values = dict(zip(shapes, outputs, strict=True))
    shapes = {name: list(output.shape) for name, output in values.items()}
    matches = _match_shapes(model, shapes, recipe, classes, size_of(images), has_extra_columns)
    for match in matches:
        if _matches_values(match, values):
            return match
    if matches and recipe.output:
        log.warning(
            "The values that %s outputs are not typical of `output = %r`.", recipe.onnx, recipe.output
        )
        return matches[0]
    if matches:
        outputs_by_shape = " or ".join(dict.fromkeys(match.output for match in matches))
        raise ValueError(
            f"it has the shape of {outputs_by_shape}, but its boxes or scores are encoded differently"
        )
    if classes or recipe.output:
        raise ValueError(
            f"its shape does not fit {len(classes or COCO_80)} classes as {recipe.output or 'any layout'}"
        )
    raise ValueError(
        "its shape fits no layout with COCO's classes; a model with other classes needs a recipe"
    )


def _match_shapes(
    model: onnx.ModelProto,
    shapes: OutputShapes,
    recipe: Recipe,
    classes: tuple[str, ...] | None,
    size: Size,
    has_extra_columns: bool,
) -> list[LayoutMatch]:
    """Return the layouts that `recipe` allows and that outputs of `shapes` fit, for an image of `size`."""
    matches = []
    for output, output_names in _list_candidates(shapes, recipe):
        layout = LAYOUTS[output]
        table_shape = layout.get_table_shape([shapes[name] for name in output_names])
        if table_shape is None:
            continue
        row_count, column_count = table_shape
        is_grid = isinstance(layout.boxes, GridBoxes)
        strides = find_strides(row_count or 0, size) if is_grid else None
        if is_grid and not (strides or recipe.strides):
            continue
        if output == "yolo-final" and (row_count or 0) > _MAX_FINAL_ROW_COUNT and not recipe.output:
            continue
        for names in [classes] if classes else _list_default_classes(model, output):
            expected_count = BOX_COLUMN_COUNT + layout.scores.count_columns(len(names))
            if column_count is None:
                is_match = bool(recipe.output and classes)
            else:
                is_match = (
                    column_count >= expected_count if has_extra_columns else column_count == expected_count
                )
            if is_match:
                matches.append(LayoutMatch(output, output_names, names, strides))
    return matches


def _list_candidates(shapes: OutputShapes, recipe: Recipe) -> Iterator[tuple[Output, tuple[str, ...]]]:
    for output in [recipe.output] if recipe.output else LAYOUTS:
        for output_names in LAYOUTS[output].select_outputs(shapes):
            if recipe.output_names in (None, output_names):
                yield output, output_names


def _list_default_classes(model: onnx.ModelProto, output: Output) -> list[tuple[str, ...]]:
    """Return the numberings of COCO that a model without class names can have."""
    scores = LAYOUTS[output].scores
    if isinstance(scores, Logits):
        return [COCO_80, COCO_91]
    if isinstance(scores, ScoreAndLabel) and (class_count := find_label_modulus(model.graph)):
        return [COCO_NAMES_BY_COUNT[class_count]] if class_count in COCO_NAMES_BY_COUNT else []
    return [COCO_80]


def _matches_values(match: LayoutMatch, values: dict[str, np.ndarray]) -> bool:
    layout = LAYOUTS[match.output]
    table = layout.stack_table([values[name] for name in match.output_names])
    boxes, columns = np.hsplit(table, [BOX_COLUMN_COUNT])
    scores = columns[:, : layout.scores.count_columns(len(match.classes))]
    return layout.boxes.matches_values(boxes) and layout.scores.matches_values(scores)
