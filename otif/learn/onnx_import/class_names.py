"""Reads what an ONNX file says about its classes."""

import ast

import onnx

from otif.detect.model import UNUSED_CLASS
from otif.learn.coco import COCO_80, COCO_91
from otif.runtime.onnx_graph import take_constants

COCO_NAMES_BY_COUNT = {len(names): names for names in (COCO_80, COCO_91)}


def get_metadata(model: onnx.ModelProto, key: str) -> str | None:
    return next((entry.value for entry in model.metadata_props if entry.key == key), None)


def read_class_names(model: onnx.ModelProto) -> tuple[str, ...] | None:
    """Parse the `names` metadata of `model`: a Python or JSON list or mapping, or comma-separated text.

    Raises:
        ValueError: The entry has none of these formats.
    """
    text = (get_metadata(model, "names") or "").strip()
    if not text:
        return None
    try:
        try:
            parsed = ast.literal_eval(text)
        except (SyntaxError, ValueError):
            if text[0] in "[{(":
                raise
            parsed = text
        if isinstance(parsed, str | int):
            parsed = [name.strip() for name in str(parsed).split(",")]
        entries = parsed.items() if isinstance(parsed, dict) else enumerate(parsed)
        names_by_index = {int(index): str(name) for index, name in entries}
        names = tuple(names_by_index.get(index, UNUSED_CLASS) for index in range(max(names_by_index) + 1))
    except (SyntaxError, TypeError, ValueError):
        raise ValueError("its `names` metadata is neither a list nor a mapping from class indices") from None
    are_indices = all(name == str(index) for index, name in enumerate(names))
    return COCO_NAMES_BY_COUNT.get(len(names), names) if are_indices else names


def find_label_modulus(graph: onnx.GraphProto) -> int | None:
    """Return the class count C of a model that outputs labels, or None if `graph` does not show it.

    The DETR family takes the top k of the flattened (queries, C) scores, and divides their indices by C.
    """
    nodes, constants = take_constants(graph)
    index_tensors: set[str] = set()
    modulus = None
    for node in nodes:
        if node.op_type == "TopK":
            index_tensors, modulus = {node.output[1]}, None
        elif index_tensors.isdisjoint(node.input[:1]):
            continue
        elif node.op_type in ("Cast", "Identity"):
            index_tensors.add(node.output[0])
        elif node.op_type in ("Div", "Mod") and node.input[1] in constants:
            divisor = constants[node.input[1]]
            modulus = int(divisor.item()) if divisor.size == 1 else modulus
    return modulus
