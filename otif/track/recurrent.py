"""The tracker for long gaps between frames, trained by `otif.learn.tracker`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from otif._core import tracking
from otif.records.errors import OtifError
from otif.records.frames import Size
from otif.track.native import NativeTracker

LAYERS = (
    "step_gates",
    "memory_gates",
    "from_memory",
    "from_track",
    "no_match",
    "from_summary",
    "from_pair",
    "second",
    "score",
)
"""In the order of csrc/network.h."""

PATHS = "usual_paths"
"""The model's table of reference points: track, age in seconds, and the box in shares of the frame."""


class RecurrentTracker(NativeTracker):
    """Links boxes by a recurrent network over each track's boxes and gaps, and by the camera's usual paths.

    A box that scores at least `threshold` can open a track. A weaker one can only continue a track.
    """

    def __init__(self, model: Path, classes: Sequence[str], frame_size: Size, threshold: float) -> None:
        try:
            arrays = read_arrays(model)
            paths = in_pixels(arrays[PATHS], frame_size)
            matcher = tracking.RecurrentMatcher(native_network(arrays), paths, frame_size)
        except (OSError, DecodeError, KeyError, ValueError) as error:
            raise OtifError(f"{model} is not a tracker model of this version of otif; tune again.") from error
        super().__init__(matcher, classes, frame_size, threshold)


def read_arrays(model: Path) -> dict[str, NDArray[np.float32]]:
    graph = onnx.load_model_from_string(model.read_bytes()).graph
    if any(onnx.external_data_helper.uses_external_data(array) for array in graph.initializer):
        raise ValueError("a tracker model holds all of its arrays")
    return {array.name: onnx.numpy_helper.to_array(array) for array in graph.initializer}


def native_network(arrays: Mapping[str, NDArray[np.float32]]) -> tracking.Network:
    return tracking.Network([(arrays[f"{layer}.weight"], arrays[f"{layer}.bias"]) for layer in LAYERS])


def in_pixels(paths: NDArray[np.float32], frame_size: Size) -> NDArray[np.float32]:
    return paths * np.array([1, 1, *frame_size, *frame_size], np.float32)
