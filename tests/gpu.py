"""What the tests of the GPU path share: skips with a reason, and ONNX Runtime as the independent answer."""

import importlib
import os
import sys
from pathlib import Path

import numpy as np
import pytest

from otif.runtime.host import HostPixels
from otif.runtime.nvidia import find_gpu
from tests.libraries import import_or_skip, skip_on_python_315

STUBS = Path(sys.prefix) / "gpu-stubs"


def needs_gpu(test):
    return pytest.mark.gpu(pytest.mark.skipif(not find_gpu(), reason="needs an NVIDIA GPU")(test))


def on_gpu(*values):
    """A parameter that needs a GPU."""
    skip = pytest.mark.skipif(not find_gpu(), reason="needs an NVIDIA GPU")
    return pytest.param(*values, marks=[pytest.mark.gpu, skip])


def lacking(what):
    reason = f"needs {what}; .ci/install-gpu-libraries installs what can be"
    (pytest.fail if os.environ.get("OTIF_REQUIRE_GPU_LIBRARIES") == "1" else pytest.skip)(reason)


def need_library(module):
    if module.startswith("tensorrt"):
        skip_on_python_315(module)
    try:
        return importlib.import_module(module)
    except ImportError:
        lacking(module)


def onnx_runtime_outputs(model, pixels):
    """`model` is a path or bytes."""
    onnxruntime = import_or_skip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    (image,) = session.get_inputs()
    parts = np.split(pixels, len(pixels)) if image.shape[0] == 1 else [pixels]
    return [
        np.concatenate(rows)
        for rows in zip(*(session.run(None, {image.name: p}) for p in parts), strict=True)
    ]


class OnnxRuntime(HostPixels):
    """A `Runtime` that shares nothing with those under test."""

    name, batch = "onnxruntime", 8

    def describe(self):
        return {"runtime": self.name}

    def engine(self, model, size):
        return _OnnxEngine(model)


class _OnnxEngine:
    def __init__(self, model):
        onnxruntime = import_or_skip("onnxruntime")
        self._session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])

    def run(self, pixels):
        return self._session.run(None, {self._session.get_inputs()[0].name: np.asarray(pixels)})
