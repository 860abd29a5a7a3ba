"""Builds the ONNX graph that the runtimes compile from a completed recipe."""

import logging
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from otif.learn.clutter import clutter
from otif.learn.detector_graph import add_pre_and_post_processing
from otif.learn.hub import export_hub_model, load_hub_model
from otif.learn.own_onnx import read_onnx
from otif.records.frames import Size
from otif.records.recipe import Recipe

log = logging.getLogger(__name__)

_SAMPLE_SIZE = Size(640, 480)
_CALIBRATION_IMAGE_COUNT = 4
# Narrower convolutions are early layers: INT8 saves no time there, and their error reaches every later layer.
_MIN_INT8_OUTPUT_CHANNELS = 64
_MAX_INT8_ERROR = 0.5


def export_detector(recipe: Recipe, size: Size | None) -> bytes:
    """Return the serialized graph of `recipe`, for inputs of `size` or, if that is None, of any size it takes."""
    sample_size = recipe.input_size or size or _SAMPLE_SIZE
    images = clutter(_CALIBRATION_IMAGE_COUNT + 1, sample_size)
    has_openvino = find_spec("openvino") is not None  # A GPU-only environment may omit it.
    if recipe.onnx:
        graph = add_pre_and_post_processing(read_onnx(Path(recipe.onnx)), recipe).SerializeToString()
    else:
        log.info("Fetching %s and exporting it to ONNX; this happens once.", recipe.hub)
        module = load_hub_model(recipe)
        graph = add_pre_and_post_processing(export_hub_model(module, size), recipe).SerializeToString()
        if has_openvino:
            from otif.learn.export_check import check_export

            check_export(graph, module, recipe, images[-1])
    return _calibrate_int8(graph, images) if recipe.int8 and has_openvino else graph


def _calibrate_int8(graph: bytes, images: NDArray[np.uint8]) -> bytes:
    """Return `graph` with INT8 ranges, or unchanged if INT8 distorts its features on the last of `images`."""
    from otif.runtime.int8 import calibrated, measure_quantization_error

    calibrated_graph = calibrated(graph, images[:-1], _MIN_INT8_OUTPUT_CHANNELS)
    error = measure_quantization_error(calibrated_graph, images[-1])
    log.debug("INT8 changes the detector's features by %.2f of their norm.", error)
    return calibrated_graph if error <= _MAX_INT8_ERROR else graph
