"""Rewrites a graph that was exported for batch size 1 so that it takes any batch size.

Exporters fold the batch size into constants. This infers each tensor's shape for two batch sizes, node by node,
which shows the axis that contains the batch, and replaces the constants that do not follow it.
The choice of axis after a Reshape is a heuristic, so the caller must verify the result.
"""

import math
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from otif.learn.onnx_import.graph_edit import NodeBuilder, create_indices, get_shape
from otif.runtime.onnx_graph import take_constants

_TRACED_BATCH_SIZE = 7
# Shapes, axes and scales are short vectors; the values of larger tensors are not tracked.
_MAX_TRACKED_ELEMENTS = 64


class BatchRewriteError(Exception):
    """The batch axis cannot be followed through a node."""


@dataclass(frozen=True)
class _BatchAxis:
    """The axis `index` is a flattened (`outer_length`, batch, rest)."""

    index: int
    outer_length: int = 1


class _ShapeTrace:
    """The types of all tensors, and the values of small constant ones, for one batch size."""

    def __init__(self, model: onnx.ModelProto, constants: dict[str, np.ndarray], batch_size: int) -> None:
        self._opsets = list(model.opset_import)
        self._version = max(opset.version for opset in self._opsets if not opset.domain)
        self._types: dict[str, onnx.TypeProto] = {}
        self.values: dict[str, np.ndarray] = {}
        for name, value in constants.items():
            self._set_constant(name, value)
        pixels = model.graph.input[0]
        shape = [batch_size, *get_shape(pixels)[1:]]
        self._types[pixels.name] = helper.make_tensor_type_proto(TensorProto.UINT8, shape)

    def get_shape(self, name: str) -> list[int]:
        return [axis.dim_value for axis in self._types[name].tensor_type.shape.dim]

    def trace_node(self, node: NodeProto) -> None:
        inputs = list(filter(None, node.input))
        values = {name: self.values[name] for name in inputs if name in self.values}
        if node.op_type == "Constant":
            self._set_constant(node.output[0], numpy_helper.to_array(node.attribute[0].t))
            return
        if node.op_type == "Shape":
            values = {inputs[0]: np.broadcast_to(np.uint8(0), self.get_shape(inputs[0]))}
        types = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(node.op_type, self._version, node.domain),
            node,
            {name: self._types[name] for name in inputs},
            {name: numpy_helper.from_array(self.values[name]) for name in inputs if name in self.values},
            opset_imports=self._opsets,
        )
        self._types.update(types)
        outputs = list(filter(None, node.output))
        if not all(_is_static(types.get(name)) for name in outputs):
            raise ValueError(f"the output of node {node.name!r} has no static shape")
        is_small = all(math.prod(self.get_shape(name)) <= _MAX_TRACKED_ELEMENTS for name in outputs)
        if is_small and values.keys() == set(inputs):
            graph = helper.make_graph([node], "node", _declare(list(values)), _declare(outputs))
            results = ReferenceEvaluator(graph, opsets={"": self._version}).run(None, values)
            self.values.update(zip(outputs, map(np.asarray, results), strict=True))

    def _set_constant(self, name: str, value: np.ndarray) -> None:
        self._types[name] = helper.make_tensor_type_proto(
            helper.np_dtype_to_tensor_dtype(value.dtype), value.shape
        )
        if value.size <= _MAX_TRACKED_ELEMENTS:
            self.values[name] = value


def _declare(names: list[str]) -> list[onnx.ValueInfoProto]:
    return [onnx.ValueInfoProto(name=name) for name in names]


def _is_static(value_type: onnx.TypeProto | None) -> bool:
    if value_type is None or not value_type.tensor_type.HasField("shape"):
        return False
    return all(axis.HasField("dim_value") for axis in value_type.tensor_type.shape.dim)


def rewrite_batch_constants(model: onnx.ModelProto) -> None:
    """Make the nodes of `model`, whose input has a fixed height and width, independent of the batch size.

    Raises:
        BatchRewriteError: The graph does not allow it. `model` is then partly rewritten.
    """
    try:
        _BatchRewriter(model).rewrite_graph()
    except Exception as error:  # ONNX's inference and evaluation errors have no common base class.
        raise BatchRewriteError(str(error)) from error


class _BatchRewriter:
    def __init__(self, model: onnx.ModelProto) -> None:
        self._graph = model.graph
        _, constants = take_constants(model.graph)
        self._constant_names = set(constants)
        self._single, self._batched = (
            _ShapeTrace(model, constants, size) for size in (1, _TRACED_BATCH_SIZE)
        )
        self._batch_axes = {model.graph.input[0].name: _BatchAxis(0)}

    def rewrite_graph(self) -> None:
        rewriters = {
            "Reshape": self._rewrite_reshape,
            "Resize": self._rewrite_resize,
            "Concat": self._expand_constant_inputs,
            "GatherElements": self._expand_constant_inputs,
        }
        insertions = []
        for index, node in enumerate(self._graph.node):
            if not self._constant_names.isdisjoint(node.output):
                continue
            self._single.trace_node(node)
            builder = NodeBuilder(f"otif/batch/{index}")
            if node.op_type in rewriters and not self._batch_axes.keys().isdisjoint(node.input):
                rewriters[node.op_type](builder, node)
            for new_node in builder.nodes:
                self._single.trace_node(new_node)
                self._batched.trace_node(new_node)
                insertions.append((index, new_node))
            self._batched.trace_node(node)
            self._record_batch_axes(node)
        for index, new_node in reversed(insertions):
            self._graph.node.insert(index, new_node)

    def _record_batch_axes(self, node: NodeProto) -> None:
        source = next((name for name in node.input if name in self._batch_axes), None)
        for name in filter(None, node.output):
            single, batched = self._single.get_shape(name), self._batched.get_shape(name)
            if single == batched:
                continue
            axes = [axis for axis, (a, b) in enumerate(zip(single, batched, strict=False)) if a != b]
            if len(single) != len(batched) or len(axes) != 1:
                raise ValueError(f"{name!r} has shape {single} for one image and {batched} for a batch")
            (axis,) = axes
            outer_length = 1
            if source and node.op_type in ("Reshape", "Flatten"):
                outer_length = max(self._count_outer_elements(source) // math.prod(single[:axis]), 1)
            elif source and self._single.get_shape(source)[self._batch_axes[source].index] == single[axis]:
                outer_length = self._batch_axes[source].outer_length
            self._batch_axes[name] = _BatchAxis(axis, outer_length)

    def _count_outer_elements(self, name: str) -> int:
        """Return the product of the dimensions that precede the batch in the memory order of tensor `name`."""
        axis = self._batch_axes[name]
        return math.prod(self._single.get_shape(name)[: axis.index]) * axis.outer_length

    def _depends_on_batch_size(self, name: str) -> bool:
        return not np.array_equal(self._single.values[name], self._batched.values[name])

    def _rewrite_reshape(self, builder: NodeBuilder, node: NodeProto) -> None:
        """Put -1 on the axis of the target shape that keeps the batch at its position in memory order."""
        if node.input[0] not in self._batch_axes or self._depends_on_batch_size(node.input[1]):
            return
        shape, outer_count = self._single.get_shape(node.output[0]), self._count_outer_elements(node.input[0])
        axes = [
            axis
            for axis in range(len(shape))
            if outer_count % math.prod(shape[:axis]) == 0 and math.prod(shape[: axis + 1]) % outer_count == 0
        ]
        if not axes:
            raise ValueError(f"no axis of {shape} can contain the batch in Reshape node {node.name!r}")
        # Without an axis of length 1, the batch merges with the later axis (attention heads), unless that is
        # the last one (features).
        axes = [axis for axis in axes if axis < len(shape) - 1] or axes
        shape[next((axis for axis in axes if shape[axis] == 1), axes[-1])] = -1
        node.input[1] = builder.add_node("Identity", create_indices(*shape))

    def _rewrite_resize(self, builder: NodeBuilder, node: NodeProto) -> None:
        """Take the first element of the `sizes` input from the resized tensor."""
        if len(node.input) == 4 and node.input[3] and not self._depends_on_batch_size(node.input[3]):
            sizes = self._single.values[node.input[3]]
            if len(sizes) == len(self._single.get_shape(node.input[0])):
                batch_size = builder.gather_dimensions(node.input[0], 0)
                node.input[3] = builder.add_node("Concat", batch_size, sizes[1:], axis=0)

    def _expand_constant_inputs(self, builder: NodeBuilder, node: NodeProto) -> None:
        """Broadcast inputs such as anchors or learned queries over the batch, as `node` does not."""
        source = next(name for name in node.input if name in self._batch_axes)
        axis = self._batch_axes[source].index
        for index, name in enumerate(node.input):
            shape = self._single.get_shape(name)
            if name not in self._batch_axes and shape[axis] == 1:
                trailing_ones = [create_indices(1)] * (len(shape) - axis - 1)
                target = builder.add_node(
                    "Concat", builder.gather_dimensions(source, axis), *trailing_ones, axis=0
                )
                node.input[index] = builder.add_node("Expand", name, target)
