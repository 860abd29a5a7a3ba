"""A model's convolutions in 8-bit integers, which an x86 processor runs faster than floats.

The ONNX file stays in floats, for any runtime. A note in it gives the ranges of the convolutions' inputs, and
a model without that note is not quantised.
"""

import json

import numpy as np
from numpy.typing import NDArray

from otif.records.errors import OtifError
from otif.records.frames import size_of
from otif.runtime.quiet_openvino import opset, ov

_NOTE = "otif.int8_ranges"
_INPUT_LEVELS, _WEIGHT_LEVELS = 256, 255
# Without VNNI, x86 adds pairs of products in 16 bits, so weights keep to half of their range.
_WEIGHT_HEADROOM = np.float32(127 / 63)
# A smaller layer gains less than it costs to round its input.
_LEAST_WEIGHTS = 1 << 12


def calibrated(model: bytes, pictures: NDArray[np.uint8], min_output_channels: int = 0) -> bytes:
    """ONNX with the note, from inputs like those that it will get.

    Convolutions with fewer than `min_output_channels` stay in floats.
    """
    import onnx

    try:
        ranges = _ranges(model, pictures, min_output_channels)
    except RuntimeError as error:
        raise OtifError(
            f"OpenVINO cannot run the model at {size_of(pictures)} to find its ranges for INT8; "
            "take `int8` out of its recipe."
        ) from error
    noted = onnx.load_from_string(model)
    noted.metadata_props.add(key=_NOTE, value=json.dumps(ranges))
    return bytes(noted.SerializeToString())


def measure_quantization_error(model: bytes, image: NDArray[np.uint8]) -> float:
    """Return the RMS error that INT8 causes after the last convolution of calibrated `model`, as a fraction."""
    features = []
    for is_quantized in (False, True):
        graph = _read_graph(model, image.shape)
        if not (layers := _heavy_layers(graph)):
            return 0.0
        if is_quantized:
            quantise(graph)
        features.append(_compile_probe(graph, [layers[-1]])(image[None])[0])
    expected, actual = features
    return float(np.linalg.norm(actual - expected) / max(np.linalg.norm(expected), 1e-12))


def _read_graph(model: bytes, image_shape: tuple[int, ...]) -> ov.Model:
    graph = ov.Core().read_model(model)
    graph.reshape([1, *image_shape])
    return graph


def _compile_probe(graph: ov.Model, outputs: list[ov.Node]) -> ov.CompiledModel:
    probe = ov.Model(outputs, graph.get_parameters())
    return ov.Core().compile_model(probe, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})


def _ranges(
    model: bytes, pictures: NDArray[np.uint8], min_output_channels: int
) -> dict[str, tuple[float, float]]:
    graph = _read_graph(model, pictures.shape[1:])
    layers = [layer for layer in _heavy_layers(graph) if layer.input_value(1).shape[0] >= min_output_channels]
    inputs = {layer.input_value(0).get_any_name(): layer.input_value(0) for layer in layers}
    ends = [
        end(values, np.arange(4))
        for values in inputs.values()
        for end in (opset.reduce_min, opset.reduce_max)
    ]
    if not ends:
        return {}
    measure = _compile_probe(graph, ends)
    seen = np.reshape([measure(picture[None]).to_tuple() for picture in pictures], (len(pictures), -1, 2))
    lows, highs = seen[..., 0].min(axis=0, initial=0), seen[..., 1].max(axis=0, initial=0)
    return {name: (float(a), float(b)) for name, a, b in zip(inputs, lows, highs, strict=True) if a < b}


def quantise(graph: ov.Model) -> None:
    """Marks the noted inputs, and the weights that meet them, as integers. OpenVINO's compiler does the rest."""
    if not graph.has_rt_info(["framework", _NOTE]):
        return
    ranges = json.loads(graph.get_rt_info(["framework", _NOTE]).astype(str))
    inputs = {}
    for layer in _heavy_layers(graph):
        for name in layer.input_value(0).get_names() & ranges.keys():
            inputs[name] = layer.input_value(0)
            _quantise_weights(layer.input(1))
    for name, values in inputs.items():
        _quantise_input(values, *ranges[name])


def _heavy_layers(graph: ov.Model) -> list[ov.Node]:
    """Those of a model in float16 are left as they are."""
    convolutions = (node for node in graph.get_ordered_ops() if node.get_type_name() == "Convolution")
    return [
        layer
        for layer in convolutions
        if layer.get_element_type() == ov.Type.f32
        and len(shape := layer.input_value(1).shape) == 4
        and np.prod(shape) >= _LEAST_WEIGHTS
    ]


def _quantise_input(values: ov.Output, low: float, high: float) -> None:
    """For all that read it, shortcuts too, so that it need not be written in floats as well."""
    step = (high - low) / (_INPUT_LEVELS - 1)
    low = round(low / step) * step  # Zero pads the picture, and must be a level.
    readers = values.get_target_inputs()
    levels = _rounded(values, np.float32(low), np.float32(low + (_INPUT_LEVELS - 1) * step), _INPUT_LEVELS)
    for reader in readers:
        reader.replace_source_output(levels)


def _quantise_weights(port: ov.Input) -> None:
    weights = port.get_source_output()
    largest = opset.reduce_max(opset.abs(weights), np.arange(1, 4), keep_dims=True)
    high = opset.maximum(opset.multiply(largest, _WEIGHT_HEADROOM), np.float32(1e-12))
    port.replace_source_output(_rounded(weights, opset.negative(high), high, _WEIGHT_LEVELS))


def _rounded(values: ov.Output, low: object, high: object, levels: int) -> ov.Output:
    return opset.fake_quantize(values, low, high, low, high, levels).output(0)
