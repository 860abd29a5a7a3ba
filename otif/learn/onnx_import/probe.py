"""Runs a graph on synthetic images, on the CPU and in float32, to observe what it computes."""

import math
from importlib.util import find_spec

import numpy as np
import onnx
from numpy.typing import NDArray

from otif.learn.clutter import clutter
from otif.learn.onnx_import.model_input import ImageInput
from otif.records.errors import OtifError
from otif.records.frames import Size
from otif.records.recipe import Recipe

# Both sides are multiples of the largest stride, 64, and differ, so that a swap of the axes shows.
_DEFAULT_SIZE = Size(384, 320)
_SIDE_STEP_PX = 32
_NOISE_LEVELS = 3


class ProbeError(Exception):
    """The CPU runtime cannot run the graph."""


def choose_probe_size(image_input: ImageInput, recipe: Recipe) -> Size:
    """Return a size that the model accepts, going by its input and by `recipe`."""
    sides = (max(side, recipe.min_side_px) for side in recipe.resolution or _DEFAULT_SIZE)
    width, height = recipe.input_size or (math.ceil(side / _SIDE_STEP_PX) * _SIDE_STEP_PX for side in sides)
    return Size(image_input.width or width, image_input.height or height)


def create_probe_images(count: int, size: Size) -> NDArray[np.uint8]:
    """Return deterministic images that differ in content and in contrast."""
    contrasts = np.linspace(1, 0.6, count).reshape(-1, 1, 1, 1)
    # Without noise, uniform regions give tied scores, which TopK may return in any order.
    noise = np.random.default_rng(0).normal(0, _NOISE_LEVELS, (count, size.height, size.width, 3))
    return (clutter(count, size) * contrasts + noise).clip(0, 255).astype(np.uint8)


def run_model(model: onnx.ModelProto, batches: NDArray[np.uint8]) -> list[list[np.ndarray]]:
    """Return the outputs of `model` for each of `batches`, whose shape is (runs, batch, height, width, 3).

    Raises:
        ProbeError: The graph cannot be compiled or run for that shape.
    """
    run = _run_with_openvino if find_spec("openvino") else _run_with_pytorch
    try:
        return run(model, batches)
    except (RuntimeError, OtifError) as error:
        raise ProbeError(str(error).strip().rpartition("\n")[2].rstrip(".")) from error


def _run_with_openvino(model: onnx.ModelProto, batches: NDArray[np.uint8]) -> list[list[np.ndarray]]:
    from otif.runtime.quiet_openvino import ov

    core = ov.Core()
    graph = core.read_model(model.SerializeToString())
    graph.reshape(list(batches.shape[1:]))
    compiled = core.compile_model(
        graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    )
    return [list(compiled(batch).to_tuple()) for batch in batches]


def _run_with_pytorch(model: onnx.ModelProto, batches: NDArray[np.uint8]) -> list[list[np.ndarray]]:
    import torch

    from otif.runtime.torch_program import TorchModel

    with torch.no_grad():
        program = TorchModel(model, torch.device("cpu")).trace(torch.from_numpy(batches[0]))
        return [[output.numpy() for output in program(torch.from_numpy(batch))] for batch in batches]
