"""Reads a user's ONNX detector and completes its recipe."""

from collections.abc import Mapping
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from otif.learn.coco import COCO_91
from otif.learn.onnx_import.graph_edit import copy_model, format_shape
from otif.learn.onnx_import.input_range import InputRange, measure_input_range
from otif.learn.onnx_import.layout_matching import LayoutMatch, identify_layout
from otif.learn.onnx_import.layouts import get_output_shapes
from otif.learn.onnx_import.model_input import add_preprocessing, find_image_input
from otif.learn.onnx_import.nms import remove_nms
from otif.learn.onnx_import.probe import choose_probe_size, create_probe_images
from otif.records.errors import OtifError
from otif.records.recipe import DFINE_DEFAULTS, Output, Recipe

_IMAGENET_NORMALISATION = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_BYTE_RANGE = {"std": (1 / 255,) * 3}
_YOLOX_INPUT = {**_BYTE_RANGE, "channel_order": "bgr"}
# The measured range decides only for these layouts: a transformer's first layer may lack batch normalisation.
_INPUT_BY_OUTPUT_AND_RANGE: dict[tuple[Output, InputRange | None], Mapping[str, object]] = {
    ("yolox", InputRange.BYTE): _YOLOX_INPUT,
    ("yolox", InputRange.UNKNOWN): _YOLOX_INPUT,
    ("yolox", InputRange.UNIT): _IMAGENET_NORMALISATION,  # The weights that YOLOX calls legacy.
    ("yolo-objectness", InputRange.BYTE): _YOLOX_INPUT,  # A decoded YOLOX export has YOLOv5's layout.
    ("yolo-nas", InputRange.BYTE): _BYTE_RANGE,
}
_MIN_OPSET = 11


def read_onnx(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf")
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise OtifError(f"{path} is not an ONNX model, or its weights are missing.") from error
    if not model.graph.input or not model.graph.output:
        raise OtifError(f"{path} is not an ONNX model.")
    if any(not opset.domain and opset.version < _MIN_OPSET for opset in model.opset_import):
        raise OtifError(f"{path} is too old; export it again at opset {_MIN_OPSET} or later.")
    return model


def complete_recipe(recipe: Recipe) -> Recipe:
    """Fill in the fields that `recipe` omits, and check those that it states against the model."""
    path = Path(str(recipe.onnx))
    model = read_onnx(path)
    try:
        completed = _inspect_model(model, recipe)
    except ValueError as error:
        shapes = get_output_shapes(onnx.shape_inference.infer_shapes(read_onnx(path), data_prop=True))
        outputs = ", ".join(f"{name} {format_shape(shape)}" for name, shape in shapes.items())
        raise OtifError(
            f"Cannot use {recipe.onnx}, which outputs {outputs}, as a detector: {error}. "
            "docs/detectors.md lists the supported layouts."
        ) from None
    return completed.but(weight_files=recipe.weight_files or _list_weight_files(path))


def _inspect_model(model: onnx.ModelProto, recipe: Recipe) -> Recipe:
    remove_nms(model)
    image_input = find_image_input(model)
    images = create_probe_images(1, choose_probe_size(image_input, recipe))
    should_measure_range = not image_input.is_uint8 and recipe.model_fields_set.isdisjoint({"mean", "std"})
    input_range = (
        measure_input_range(_copy_with_preprocessing(model, recipe), images) if should_measure_range else None
    )

    is_byte_range = input_range in (InputRange.BYTE, InputRange.BYTE_SCALED_IN_GRAPH)
    match = identify_layout(
        _copy_with_preprocessing(model, recipe.but(**_BYTE_RANGE) if is_byte_range else recipe),
        recipe,
        images,
    )
    return recipe.filled(
        match.output,
        classes=match.classes,
        output_names=match.output_names,
        strides=match.strides,
        input_size=image_input.fixed_size,
        **_choose_normalisation(match, input_range),
        **(DFINE_DEFAULTS if _is_dfine(model, match.output) else {}),
    )


def _is_dfine(model: onnx.ModelProto, output: Output) -> bool:
    """D-FINE has deformable attention, and a TopK over each box's edge distributions besides that of its queries."""
    operators = [node.op_type for node in model.graph.node]
    postprocessing_top_k_count = {"detr-sigmoid": 0, "detr-final": 1}.get(output, len(operators))
    return "GridSample" in operators and operators.count("TopK") - postprocessing_top_k_count > 1


def _choose_normalisation(match: LayoutMatch, input_range: InputRange | None) -> Mapping[str, object]:
    """Return recipe fields. `input_range` is None if the input is uint8 or the recipe states the range."""
    if input_range is InputRange.BYTE_SCALED_IN_GRAPH:
        return _BYTE_RANGE
    if match.output == "detr-softmax" or (match.output == "detr-sigmoid" and match.classes == COCO_91):
        return _IMAGENET_NORMALISATION  # DETR and RF-DETR; D-FINE and RT-DETR, with 80 classes, take 0..1.
    return _INPUT_BY_OUTPUT_AND_RANGE.get((match.output, input_range), {})


def _copy_with_preprocessing(model: onnx.ModelProto, recipe: Recipe) -> onnx.ModelProto:
    copy = copy_model(model)
    add_preprocessing(copy, recipe)
    return copy


def _list_weight_files(path: Path) -> list[str]:
    tensors = onnx.load(path, format="protobuf", load_external_data=False).graph.initializer
    return sorted(
        {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
    )
