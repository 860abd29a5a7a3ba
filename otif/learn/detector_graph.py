"""Gives any detector's graph the same interface: uint8 RGB images in; centred boxes and probabilities out."""

import onnx
from onnx import TensorProto, helper

from otif.learn.onnx_import.batch_size import choose_batch_size
from otif.learn.onnx_import.encodings import BOX_COLUMN_COUNT
from otif.learn.onnx_import.graph_edit import NodeBuilder, replace_outputs
from otif.learn.onnx_import.layouts import LAYOUTS, get_output_shapes
from otif.learn.onnx_import.model_input import add_preprocessing
from otif.learn.onnx_import.nms import remove_nms
from otif.learn.onnx_import.probe import choose_probe_size
from otif.records.errors import OtifError
from otif.records.recipe import Recipe


def add_pre_and_post_processing(model: onnx.ModelProto, recipe: Recipe) -> onnx.ModelProto:
    """Return `model`, which this modifies, with the processing that the completed `recipe` describes.

    Boxes are fractions of the input size if `recipe.is_detr_style`, and pixels otherwise.
    """
    assert recipe.output is not None
    assert recipe.classes is not None
    layout, class_count = LAYOUTS[recipe.output], len(recipe.classes)
    remove_nms(model)
    output_names = recipe.output_names or next(iter(layout.select_outputs(get_output_shapes(model))), None)
    if output_names is None:
        raise OtifError(
            f"{recipe.onnx or recipe.hub} lacks the outputs that `output = {recipe.output!r}` needs."
        )
    image_input = add_preprocessing(model, recipe)

    builder = NodeBuilder("otif/after")
    box_columns, score_columns = layout.split_table(builder, output_names, class_count)
    column_counts = {
        layout.boxes.decode_boxes(builder, box_columns, image_input, recipe): BOX_COLUMN_COUNT,
        layout.scores.decode_scores(builder, score_columns, class_count): class_count,
    }
    model.graph.node.extend(builder.nodes)
    outputs = [
        helper.make_tensor_value_info(
            name, TensorProto.FLOAT, [image_input.batch_size or "batch", "queries", count]
        )
        for name, count in column_counts.items()
    ]
    replace_outputs(model.graph, outputs)
    return choose_batch_size(model, choose_probe_size(image_input, recipe)) if recipe.onnx else model
