"""Variants of the drawing detector with other class names, score scales and input sizes."""

import json

import onnx
from onnx import helper

from otif.records.classes import ROAD_USERS
from otif.simulate.drawing_detector import drawing_detector


def write_detector_variant(recipe_path, score_scale=1.0, column_order=ROAD_USERS, **recipe_fields):
    """Write a recipe and its ONNX file, which outputs the classes in `column_order` and scales their scores."""
    model = onnx.load_from_string(drawing_detector())
    graph = model.graph
    rows = [0, 1, 2, 3, *(4 + ROAD_USERS.index(name) for name in column_order)]
    scales = [1.0] * 4 + [score_scale] * len(column_order)
    graph.initializer.append(helper.make_tensor("rows", onnx.TensorProto.INT64, [len(rows)], rows))
    graph.initializer.append(helper.make_tensor("scales", onnx.TensorProto.FLOAT, [len(rows), 1], scales))
    graph.node[-1].output[0] = "all_rows"
    graph.node.append(helper.make_node("Gather", ["all_rows", "rows"], ["selected_rows"], axis=1))
    graph.node.append(helper.make_node("Mul", ["selected_rows", "scales"], ["output0"]))
    graph.output[0].type.tensor_type.shape.dim[1].dim_value = len(rows)
    helper.set_model_props(model, {"names": str(dict(enumerate(column_order))), "task": "detect"})
    recipe_path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, onnx_path := recipe_path.with_suffix(".onnx"))
    fields = {"onnx": onnx_path.name, "output": "yolo", **recipe_fields}
    recipe_path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items()))
    return recipe_path
