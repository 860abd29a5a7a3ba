"""Reading and tidying ONNX graphs, for the GPU runtimes."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper


def inputs_of(node: NodeProto) -> Iterator[str]:
    """Also what its branches or its loop's body read."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from inputs_of(inner)


def has_free_batch(model: ModelProto) -> bool:
    return bool(model.graph.input[0].type.tensor_type.shape.dim[0].dim_value <= 0)


def element_types(model: ModelProto) -> dict[str, int]:
    graph = onnx.shape_inference.infer_shapes(model).graph
    values = [*graph.input, *graph.value_info, *graph.output]
    types = {value.name: value.type.tensor_type.elem_type for value in values}
    return types | {tensor.name: tensor.data_type for tensor in graph.initializer}


def cast_pixels_first(graph: GraphProto) -> None:
    """TensorRT can only cast bytes. A camera model cuts them up first, which is quicker on a CPU."""
    pixels = graph.input[0].name
    readers = [node for node in graph.node if pixels in node.input]
    if any(node.op_type == "Slice" for node in readers):
        for node in readers:
            node.input[:] = ["levels_of_pixels" if name == pixels else name for name in node.input]
        graph.node.insert(0, helper.make_node("Cast", [pixels], ["levels_of_pixels"], to=TensorProto.FLOAT))


def take_constants(graph: GraphProto) -> tuple[list[NodeProto], dict[str, np.ndarray]]:
    """The nodes that compute something, and the values that they start from."""
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        if node.op_type == "Constant":
            value = helper.get_attribute_value(node.attribute[0])
            if not isinstance(value, TensorProto):
                value = numpy_helper.from_array(
                    np.array(value, "f" if "float" in node.attribute[0].name else "q")
                )
            constants[node.output[0]] = numpy_helper.to_array(value)
        elif node.op_type == "Identity" and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
        else:
            nodes.append(node)
    return nodes, constants


def put_back(graph: GraphProto, nodes: list[NodeProto], constants: dict[str, np.ndarray]) -> None:
    used = {name for node in nodes for name in inputs_of(node)} | {value.name for value in graph.output}
    copies = [NodeProto.FromString(node.SerializeToString()) for node in nodes]
    del graph.node[:], graph.initializer[:], graph.value_info[:]
    graph.node.extend(copies)
    graph.initializer.extend(
        numpy_helper.from_array(value, name) for name, value in constants.items() if name in used
    )


def fold_into_convolutions(
    nodes: list[NodeProto], constants: dict[str, np.ndarray], outputs: list[str]
) -> list[NodeProto]:
    """Moves a scale or shift by channel, as frozen batch normalisation leaves, into the weights before it."""
    readers = Counter([*outputs, *(name for node in nodes for name in inputs_of(node))])
    convolutions: dict[str, NodeProto] = {}
    kept = []
    for node in nodes:
        if node.op_type == "Conv" and all(name in constants for name in node.input[1:]):
            convolutions[node.output[0]] = node
        elif node.op_type in ("Mul", "Add") and node.input[0] in convolutions and readers[node.input[0]] == 1:
            convolution, operand = convolutions[node.input[0]], constants.get(node.input[1])
            weights, *given = (constants[name] for name in convolution.input[1:])
            by_channel = (len(weights), *(1,) * (weights.ndim - 2))
            if operand is not None and operand.shape in (by_channel, (1, *by_channel)):
                bias, operand = given[0] if given else np.zeros(len(weights), weights.dtype), operand.ravel()
                if node.op_type == "Mul":
                    weights, bias = weights * operand.reshape(*by_channel, 1), bias * operand
                else:
                    bias = bias + operand
                names = [f"{node.output[0]}/weights", f"{node.output[0]}/bias"]
                constants.update(zip(names, (weights, bias), strict=True))
                convolution.input[1:], convolution.output[0] = names, node.output[0]
                convolutions[node.output[0]] = convolution
                continue
        kept.append(node)
    return kept
