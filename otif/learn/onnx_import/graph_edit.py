"""Helpers that read and extend an ONNX graph."""

from collections.abc import Iterable

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from otif.runtime.onnx_graph import inputs_of

Shape = list[int | None]
"""The dimensions of a tensor; None is a symbolic dimension."""


def get_shape(value: onnx.ValueInfoProto) -> Shape:
    return [axis.dim_value if axis.dim_value > 0 else None for axis in value.type.tensor_type.shape.dim]


def format_shape(shape: Iterable[int | None]) -> str:
    return f"({', '.join('?' if length is None else str(length) for length in shape)})"


def copy_model(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy


def replace_outputs(graph: onnx.GraphProto, outputs: list[onnx.ValueInfoProto]) -> None:
    """Make `outputs` the outputs of `graph`, and delete the nodes and initializers that they do not need."""
    del graph.output[:]
    graph.output.extend(outputs)
    required_names = {value.name for value in outputs}
    for index in reversed(range(len(graph.node))):
        if required_names.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            required_names.update(inputs_of(graph.node[index]))
    required_names.update(value.name for value in graph.input)
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in required_names:
            del graph.initializer[index]


def create_indices(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


class NodeBuilder:
    """Collects nodes whose names start with `prefix`, so that they cannot collide with the model's."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.nodes: list[onnx.NodeProto] = []

    def add_node(
        self, operator: str, *inputs: str | np.ndarray, output_name: str = "", **attributes: object
    ) -> str:
        """Append a node and return the name of its output. An array in `inputs` becomes a constant."""
        input_names = [
            value
            if isinstance(value, str)
            else self.add_node("Constant", value=numpy_helper.from_array(value))
            for value in inputs
        ]
        name = output_name or f"{self._prefix}/{len(self.nodes)}"
        self.nodes.append(
            helper.make_node(operator, input_names, [name], name, None, None, None, **attributes)
        )
        return name

    def cast_to_float(self, tensor: str) -> str:
        return self.add_node("Cast", tensor, to=TensorProto.FLOAT)

    def slice_columns(self, tensor: str, start: int, stop: int) -> str:
        """Return `tensor[:, :, start:stop]`."""
        return self.add_node("Slice", tensor, *map(create_indices, (start, stop, 2)))

    def gather_dimensions(self, tensor: str, *axes: int) -> str:
        """Return the lengths of `axes` of `tensor` as an int64 vector."""
        return self.add_node("Gather", self.add_node("Shape", tensor), create_indices(*axes))
