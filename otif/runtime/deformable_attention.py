"""Rewrites deformable attention, as in D-FINE and RT-DETRv2, into an equivalent form that is faster on a CPU.

Exporters write it as `ReduceSum(Concat(GridSample(level) for each level) * attention_weights)`, which transposes
the value tensor, reads it one channel at a time and materializes every sample. An embedding bag computes the same
weighted sum from contiguous rows of the value tensor.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from otif.runtime.quiet_openvino import opset, ov, passes

_SUPPORTED_SAMPLING = {"align_corners": False, "mode": "bilinear", "padding_mode": "zeros"}
_LAYOUT_OPERATORS = {"Reshape", "Slice", "Split", "Transpose", "VariadicSplit"}


def fuse_deformable_attention(graph: ov.Model) -> None:
    """Replace each deformable attention in `graph`, whose input shape must be static.

    The result must run in float32, since it computes cell indices in floats.
    """
    manager = passes.Manager()
    manager.register_pass(passes.ConstantFolding())
    manager.run_passes(graph)
    for node in graph.get_ordered_ops():
        if (samplers := _match_samplers(node)) and (lookup := _build_value_table(samplers)):
            attention_weights = node.input_value(0).get_node().input_value(1)
            fused = _build_embedding_bag(*lookup, samplers, attention_weights)
            node.output(0).replace(_reshape(fused, *node.shape).output(0))


def _match_samplers(node: ov.Node) -> list[ov.Node] | None:
    """Return the GridSample nodes of the attention whose final sum is `node`, or None if it is no such sum."""
    if node.get_type_name() != "ReduceSum" or node.get_element_type() != ov.Type.f32:
        return None
    multiply, axes = (value.get_node() for value in node.input_values())
    if (multiply.get_type_name(), axes.get_type_name()) != ("Multiply", "Constant"):
        return None
    concat, weights = multiply.input_value(0).get_node(), multiply.input_value(1)
    if concat.get_type_name() != "Concat" or concat.get_output_partial_shape(0).is_dynamic:
        return None
    samplers = [value.get_node() for value in concat.input_values()]
    if any(s.get_type_name() != "GridSample" or s.get_attributes() != _SUPPORTED_SAMPLING for s in samplers):
        return None
    head_count, _, query_count, point_count = concat.shape
    is_sum_over_points = {concat.get_attributes()["axis"], *axes.get_data().ravel()} <= {3, -1}
    has_point_weights = list(weights.shape) == [head_count, 1, query_count, point_count]
    return samplers if is_sum_over_points and has_point_weights else None


def _build_value_table(samplers: list[ov.Node]) -> tuple[ov.Node, NDArray[np.int32]] | None:
    """Return the value tensor as rows of channels, and the row of each (head, cell) over all levels.

    Returns None unless the inputs of `samplers` are views of one tensor in which channels are contiguous.
    """
    sources, offsets = zip(*(_trace_elements(sampler.input_value(0)) for sampler in samplers), strict=True)
    head_count, channel_count, _, _ = offsets[0].shape
    cell_offsets = np.concatenate([level.reshape(head_count, channel_count, -1) for level in offsets], axis=2)
    rows = cell_offsets[:, :1] // channel_count
    is_contiguous = (cell_offsets == rows * channel_count + np.arange(channel_count)[:, None]).all()
    if not is_contiguous or any(source != sources[0] for source in sources):
        return None
    return _reshape(sources[0], -1, channel_count), rows[:, 0]


def _trace_elements(value: ov.Output) -> tuple[ov.Output, NDArray[np.int32]]:
    """Return the tensor that `value` is a view of, and the flat offset in it of each element of `value`."""
    node = value.get_node()
    arguments = [argument.get_node() for argument in node.input_values()[1:]]
    if node.get_type_name() not in _LAYOUT_OPERATORS or any(
        a.get_type_name() != "Constant" for a in arguments
    ):
        return value, np.arange(np.prod(value.shape), dtype=np.int32).reshape(value.shape)
    source, offsets = _trace_elements(node.input_value(0))
    outputs = [ov.Tensor(ov.Type.i32, output.shape) for output in node.outputs()]
    node.evaluate(outputs, [ov.Tensor(offsets), *(argument.get_tensor_view() for argument in arguments)])
    return source, outputs[value.get_index()].data.copy()


def _build_embedding_bag(
    table: ov.Node, cell_rows: NDArray[np.int32], samplers: list[ov.Node], attention_weights: ov.Output
) -> ov.Node:
    """Return the attention's output, of shape (heads, channels, queries)."""
    head_count, _, query_count, point_count = attention_weights.shape
    level_heights, level_widths = np.array([list(s.input_value(0).shape)[2:] for s in samplers], np.float32).T
    level_starts = np.cumsum([0, *level_heights * level_widths], dtype=np.float32)

    # Points are laid out as (heads, queries * points), so that elementwise nodes have a long inner axis.
    levels = np.tile(np.repeat(np.arange(len(samplers)), [s.shape[3] for s in samplers]), query_count)
    grid = opset.concat([sampler.input_value(1) for sampler in samplers], 2)
    xs, ys = (_reshape(axis, head_count, -1) for axis in opset.split(grid, 3, 2).outputs())
    weights = _reshape(attention_weights, head_count, -1)

    corner_rows, corner_weights = [], []
    neighbors = _find_neighbors(xs, level_widths[levels]), _find_neighbors(ys, level_heights[levels])
    for (x, x_weight), (y, y_weight) in product(*neighbors):
        cells = opset.add(opset.multiply(y, level_widths[levels]) + x, level_starts[levels])
        rows = opset.gather_elements(np.ascontiguousarray(cell_rows), opset.convert(cells, np.int32), 1)
        corner_rows.append(_reshape(rows, -1, point_count))
        corner_weights.append(_reshape(x_weight * y_weight * weights, -1, point_count))
    bags = opset.embedding_bag_packed_sum(
        table, opset.concat(corner_rows, 1), opset.concat(corner_weights, 1)
    )
    return opset.transpose(_reshape(bags, head_count, query_count, -1), np.array([0, 2, 1]))


def _find_neighbors(coordinates: ov.Node, sizes: NDArray[np.float32]) -> list[tuple[ov.Node, ov.Node]]:
    """Return the two cells nearest to `coordinates` (-1..1), each with its interpolation weight.

    A cell outside `sizes`, or at NaN, gets index 0 and weight 0.
    """
    zero, one = np.float32(0), np.float32(1)
    position = opset.add(opset.multiply(coordinates, sizes / 2), (sizes - 1) / 2)
    floor = opset.floor(position)
    neighbors = []
    for cell in (floor, opset.add(floor, one)):
        is_inside = opset.logical_and(opset.greater_equal(cell, zero), opset.less(cell, sizes))
        weight = opset.subtract(one, opset.abs(position - cell))
        neighbors.append((opset.select(is_inside, cell, zero), opset.select(is_inside, weight, zero)))
    return neighbors


def _reshape(value: ov.Node | ov.Output, *shape: int) -> ov.Node:
    return opset.reshape(value, np.array(shape), special_zero=False)
