"""Measures whether a model takes pixel values in 0..1 or in 0..255, which an ONNX file does not state.

Batch normalisation gives the output of a trained model's first layer a standard deviation of the order of 1.
A model that takes 0..255 and receives 0..1 shows 1/255 of that.
"""

from enum import Enum, auto

import numpy as np
import onnx
from numpy.typing import NDArray

from otif.learn.onnx_import.graph_edit import copy_model, replace_outputs
from otif.learn.onnx_import.probe import ProbeError, run_model

# With an image in 0..1, YOLO11n and D-FINE give 3 to 4, untrained weights 0.13, and YOLOX-Nano 0.013.
_MIN_LAYER_STDDEV = 0.05
# The probe image has a standard deviation of 0.25 in 0..1, and of 0.001 after a further division by 255.
_MIN_INPUT_STDDEV = 0.016
_AFFINE_OPERATORS = ("BatchNormalization", "Mul", "Add", "Sub", "Div")


class InputRange(Enum):
    UNKNOWN = auto()
    UNIT = auto()
    """The first layer suits values in 0..1."""
    BYTE = auto()
    """The first layer suits values in 0..255."""
    BYTE_SCALED_IN_GRAPH = auto()
    """The graph takes 0..255 and scales it down before its first layer."""


def measure_input_range(model: onnx.ModelProto, images: NDArray[np.uint8]) -> InputRange:
    """Classify the first layer's response to `images`, which the preprocessing of `model` scales to 0..1."""
    layer = _find_first_layer(model.graph)
    if layer is None:
        return InputRange.UNKNOWN
    truncated = copy_model(model)
    replace_outputs(truncated.graph, [onnx.ValueInfoProto(name=name) for name in layer])
    try:
        (outputs,) = run_model(truncated, images[None])
    except ProbeError:
        return InputRange.UNKNOWN
    input_stddev, layer_stddev = (
        x[0].reshape(x.shape[1], -1).std(axis=1, dtype=float).mean() for x in outputs
    )
    if layer_stddev == 0:
        return InputRange.UNKNOWN
    if layer_stddev >= _MIN_LAYER_STDDEV:
        return InputRange.UNIT
    return InputRange.BYTE if input_stddev >= _MIN_INPUT_STDDEV else InputRange.BYTE_SCALED_IN_GRAPH


def _find_first_layer(graph: onnx.GraphProto) -> tuple[str, str] | None:
    """Return the input of the first convolution, and its output after any unfused normalisation."""
    convolution = next((node for node in graph.node if node.op_type == "Conv"), None)
    if convolution is None:
        return None
    output = convolution.output[0]
    while True:
        consumers = [node for node in graph.node if output in node.input]
        if len(consumers) != 1 or consumers[0].op_type not in _AFFINE_OPERATORS:
            return convolution.input[0], output
        output = consumers[0].output[0]
