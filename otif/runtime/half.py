"""Converts a model to FP16 where that pays, and keeps FP32 wherever it might overflow or move a box.

Convolutions and matrix products go to FP16. Cheap operators follow when all of their inputs already have.
Whatever else there is stays in FP32, and so does everything between the last layer and a coordinate.
"""

import os
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper

from otif.records.errors import OtifError, UsageError
from otif.runtime import onnx_graph
from otif.runtime.cache import file_digest
from otif.runtime.onnx_graph import inputs_of

PRECISIONS = ("fp16", "fp32")

_PRODUCTS = frozenset({"Conv", "ConvTranspose", "Gemm", "MatMul"})
_FOLLOWERS = frozenset(
    {
        *("Add", "Sub", "Mul", "Div", "Clip", "Erf", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu"),
        *("Sigmoid", "Softmax", "Tanh", "LayerNormalization", "AveragePool", "MaxPool", "Resize"),
        *("Concat", "Expand", "Flatten", "Gather", "Identity", "Pad", "Reshape", "Shape", "Slice", "Split"),
        *("Squeeze", "Tile", "Transpose", "Unsqueeze"),
    }
)
# The input that says where to look.
_PLACE_INPUTS = {"GridSample": 1, "TopK": 0}
_EXACT_TYPES = (TensorProto.BOOL, TensorProto.INT32, TensorProto.INT64)
_FP16 = np.finfo(np.float16)
# Above this, FP16 cannot tell whole numbers apart.
_MAX_OPERAND = 2048
_MAX_BINS = 33


def gpu_precision() -> str:
    precision = os.environ.get("OTIF_GPU_PRECISION") or PRECISIONS[0]
    if precision not in PRECISIONS:
        raise UsageError(f"OTIF_GPU_PRECISION is {precision!r}; choose from {', '.join(PRECISIONS)}.")
    return precision


def conversion_key(model: Path) -> list[str]:
    """All that the converted model follows from, besides the precision."""
    return [file_digest(Path(path)) for path in (model, __file__, onnx_graph.__file__)]


def checked_outputs(outputs: list[NDArray[np.float32]], precision: str) -> list[NDArray[np.float32]]:
    """An overflow would otherwise pass for an empty road."""
    if precision == "fp16" and any(np.isnan(output).any() for output in outputs):
        raise OtifError("The model gives NaN in FP16; set OTIF_GPU_PRECISION=fp32.")
    return outputs


def converted(path: Path, precision: str) -> ModelProto:
    """The model's inputs and outputs keep their types."""
    model = onnx.load(path)
    onnx_graph.cast_pixels_first(model.graph)
    types = onnx_graph.element_types(model)
    outputs = [value.name for value in model.graph.output]
    nodes, constants = onnx_graph.take_constants(model.graph)
    nodes = onnx_graph.fold_into_convolutions(nodes, constants, outputs)
    types |= {name: helper.np_dtype_to_tensor_dtype(value.dtype) for name, value in constants.items()}
    if precision == "fp16":
        nodes = _Halver(constants, types).convert(nodes, _coordinates(nodes, outputs, types, constants))
    onnx_graph.put_back(model.graph, nodes, constants)
    weights = [value for value in model.graph.input if value.name in constants]
    for value in weights:
        model.graph.input.remove(value)
    model.ir_version = max(model.ir_version, 4)  # From 4 on, weights need not be listed as inputs.
    return model


def _coordinates(
    nodes: list[NodeProto], outputs: list[str], types: dict[str, int], constants: dict[str, np.ndarray]
) -> set[str]:
    """The values that lead to an output or a place, back to the nearest layer's."""
    found = set(outputs)
    for node in reversed(nodes):
        if node.op_type in _PLACE_INPUTS:
            found.add(node.input[_PLACE_INPUTS[node.op_type]])
        elif not _is_layer(node, constants) and found.intersection(node.output):
            found.update(name for name in inputs_of(node) if types.get(name) not in _EXACT_TYPES)
    return found


def _is_layer(node: NodeProto, constants: dict[str, np.ndarray]) -> bool:
    """A product with one short row of weights is none: it takes the mean of a distribution over places."""
    if node.op_type not in _PRODUCTS:
        return False
    weights = constants.get(node.input[1])
    return weights is None or weights.squeeze().ndim > 1 or weights.size > _MAX_BINS


class _Halver:
    """A value keeps its name in FP32, and gets a second name in FP16."""

    def __init__(self, constants: dict[str, np.ndarray], types: dict[str, int]) -> None:
        self._constants, self._types = constants, types
        self._floats = {name for name, kind in types.items() if kind == TensorProto.FLOAT}
        self._born_half: set[str] = set()
        self._cast: set[str] = set()
        self._nodes: list[NodeProto] = []

    def convert(self, nodes: list[NodeProto], kept: set[str]) -> list[NodeProto]:
        for node in nodes:
            # Resize's scales are FP32 whatever it scales.
            data = node.input[:1] if node.op_type == "Resize" else node.input
            operands = {place: name for place, name in enumerate(data) if name in self._floats}
            if kept.isdisjoint(node.output) and self._suits_half(node, list(operands.values())):
                for place, name in operands.items():
                    node.input[place] = self._as_half(name)
                self._born_half.update(self._floats.intersection(node.output))
                node.output[:] = [_half(name) if name in self._floats else name for name in node.output]
            else:
                for name in inputs_of(node):
                    if name in self._born_half:
                        self._add_cast(_half(name), name, TensorProto.FLOAT)
            self._nodes.append(node)
        return self._nodes

    def _suits_half(self, node: NodeProto, operands: list[str]) -> bool:
        fixed = [np.abs(self._constants[name]) for name in operands if name in self._constants]
        varying = [name for name in operands if name not in self._constants]
        largest = max((values.max(initial=0) for values in fixed), default=0)
        if not varying or not (node.op_type == "Shape" or node.output[0] in self._floats):
            return False
        if not all(self._types.get(name) for name in (*inputs_of(node), *node.output)):
            return False
        if node.op_type in _PRODUCTS:
            return bool(largest <= _FP16.max)
        is_tiny = any(values.size == 1 and 0 < values.item() < _FP16.smallest_normal for values in fixed)
        is_square = node.op_type == "Mul" and node.input[0] == node.input[1]
        may_grow = node.op_type == "Div" and not np.all(np.abs(self._constants.get(node.input[1], 0)) >= 1)
        return (
            node.op_type in _FOLLOWERS
            and self._born_half.issuperset(varying)
            and not (largest > _MAX_OPERAND or is_tiny or is_square or may_grow)
        )

    def _as_half(self, name: str) -> str:
        if name in self._constants:
            self._constants[_half(name)] = self._constants[name].astype(np.float16)
        elif name not in self._born_half:
            self._add_cast(name, _half(name), TensorProto.FLOAT16)
        return _half(name)

    def _add_cast(self, source: str, target: str, kind: int) -> None:
        if target not in self._cast:
            self._cast.add(target)
            self._nodes.append(helper.make_node("Cast", [source], [target], f"{target}/cast", to=kind))


def _half(name: str) -> str:
    return f"{name}/fp16"
