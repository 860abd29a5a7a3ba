"""TensorRT-RTX builds real engines without a GPU. Running one is tested against a stand-in, and on a GPU."""

import math
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import otif.runtime
from otif.api.engines import build_engines
from otif.records.errors import OtifError
from otif.records.frames import Size
from otif.runtime.device import runtime_named
from otif.runtime.kernel_pixels import kernel_pixels
from otif.runtime.tensorrt import TensorRtEngine, _Library
from tests.gpu import STUBS, lacking, need_library, needs_gpu, on_gpu, onnx_runtime_outputs
from tests.libraries import skip_on_python_315
from tests.runtime.models import KINDS, SIZE, parsed
from tests.tuning.test_tune import PROXY, WINDOWS, at


@pytest.fixture
def rtx():
    need_library("tensorrt_rtx")
    return runtime_named("tensorrt-rtx")


def test_rtx_builds_the_proxy_and_all_three_sizes_of_a_plan(rtx, quiet_plan, tmp_path):
    """Whether windows stay on the curve depends on timings, so they are switched on here."""
    plan = at(quiet_plan, proxy=PROXY, windows=WINDOWS)
    engines = {engine for _, engine in build_engines(plan, rtx.name, tmp_path)}
    assert len(engines) == 4
    assert all(engine.is_relative_to(tmp_path) and engine.stat().st_size > 1000 for engine in engines)


def test_rtx_builds_a_camera_model_and_the_detector_that_audits_it(rtx, camera_plan, tmp_path):
    engines = dict(build_engines(camera_plan, rtx.name, tmp_path))
    assert set(engines) == {(640, 352), (640, 2 * 352)}
    assert all(engine.stat().st_size > 1000 for engine in engines.values())


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("proxy", "camera", "drawings")])
def test_rtx_builds_each_kind_of_detector(rtx, kind, model_file, tmp_path):
    assert rtx.compile(model_file(kind), SIZE, tmp_path).stat().st_size > 1000


def test_an_engine_is_built_again_only_when_something_has_changed(rtx, tmp_path, monkeypatch):
    model = tmp_path / "model.onnx"
    onnx.save(parsed("y = Relu(x)"), model)
    first = rtx.compile(model, SIZE, tmp_path)
    built_ns = first.stat().st_mtime_ns
    monkeypatch.setenv("OTIF_CACHE", str(tmp_path))
    assert rtx.compile(model, SIZE).stat().st_mtime_ns == built_ns

    paths = [first, rtx.compile(model, Size(64, 64))]
    onnx.save(parsed("y = Sigmoid(x)"), model)
    paths.append(rtx.compile(model, SIZE))
    monkeypatch.setenv("OTIF_GPU_PRECISION", "fp32")
    paths.append(runtime_named("tensorrt-rtx").compile(model, SIZE))
    monkeypatch.setattr("tensorrt_rtx.__version__", "0.0")
    paths.append(rtx.compile(model, SIZE))
    assert len(set(paths)) == len(paths)


@pytest.mark.parametrize(
    ("body", "cause"),
    [("y = Unheard(x)", "(?i)plugin|Unheard"), ("y = Add(x, a)", "(?i)dimension|broadcast")],
)
def test_a_model_that_cannot_be_built_gives_the_cause_and_no_file(rtx, tmp_path, body, cause):
    onnx.save(parsed(body, a=np.ones(5, np.float32)), tmp_path / "model.onnx")
    with pytest.raises(OtifError, match=cause):
        rtx.compile(tmp_path / "model.onnx", SIZE, tmp_path)
    assert not list(tmp_path.rglob("*.engine"))


# The variables of the source that hold the libraries' objects, and those objects' types.
_TENSORRT_TYPES = {
    "trt": "",
    "builder": ".Builder",
    "parser": ".OnnxParser",
    "config": ".IBuilderConfig",
    "profile": ".IOptimizationProfile",
    "runtime": ".Runtime",
    "engine": ".ICudaEngine",
    "_context": ".IExecutionContext",
    "get_error(0)": ".ParserError",
}
_PYCUDA_TYPES = {
    "cuda": "",
    "Device(0)": ".Device",
    "_pool": ".DeviceMemoryPool",
    "module": ".Module",
    "stream": ".Stream",
    "event": ".Event",
    '"resample")': ".Function",
    "_resample": ".Function",
    "_paste_patches": ".Function",
}


def names_used(file, types):
    source = Path(otif.runtime.__file__).with_name(file).read_text()
    source = re.sub(r"(?m)^\s*(from|import) .*", "", source)
    return {
        f"{kind}{attributes}"[1:]
        for variable, kind in types.items()
        for attributes in re.findall(rf"(?<!\w){re.escape(variable)}((?:\.\w+)+)", source)
    }


@pytest.mark.parametrize("module", ["tensorrt_bindings", "tensorrt_rtx", "pycuda.driver"])
def test_every_name_that_is_called_exists_in_the_real_bindings(module):
    if module.startswith("tensorrt"):
        skip_on_python_315(module)
    if not STUBS.exists() or not find_spec(module.split(".")[0]):
        lacking(f"{module} and stubs of NVIDIA's libraries")
    if module == "pycuda.driver":
        names = names_used("kernel_pixels.py", {**_PYCUDA_TYPES, "_context": ".Context"})
        names |= names_used("tensorrt.py", _PYCUDA_TYPES)
    else:
        names = names_used("tensorrt.py", _TENSORRT_TYPES)
        names -= {"ComputeCapability.__members__"} if module == "tensorrt_bindings" else set()
    assert len(names) > 20
    check = f"import operator, {module} as library; operator.attrgetter(*{sorted(names)})(library)"
    subprocess.run(
        [sys.executable, "-c", check], env={**os.environ, "LD_LIBRARY_PATH": str(STUBS)}, check=True
    )


class StandIn:
    """An engine and its context in one. Its output is each image's first four bytes, read as a float."""

    num_io_tensors = 2

    def __init__(self, cuda, batch, failing=None):
        self._cuda, self._batch, self._failing, self._addresses, self._shape = cuda, batch, failing, {}, None

    def get_tensor_name(self, index):
        return ("in", "out")[index]

    def get_tensor_mode(self, name):
        return name

    def get_tensor_dtype(self, name):
        return "float32"

    def get_tensor_shape(self, name):
        return (self._batch,) if name == "in" else (self._shape[0], 1)

    def create_execution_context(self):
        return None if self._failing == "context" else self

    def set_input_shape(self, name, shape):
        self._shape = shape
        return self._failing != "shape" and 1 <= shape[0] <= (32 if self._batch < 0 else 1)

    def set_tensor_address(self, name, address):
        self._addresses[name] = address
        return self._failing != "address"

    def execute_async_v3(self, stream):
        self._cuda.Context.synchronize()  # PyCUDA cannot take a stream by its handle.
        for i in range(self._shape[0]):
            image = self._addresses["in"] + i * math.prod(self._shape[1:])
            self._cuda.memcpy_dtod_async(self._addresses["out"] + 4 * i, image, 4, None)
        self._cuda.Context.synchronize()
        return self._failing != "execute"


def stand_in_engine(pixels, batch, failing=None):
    trt = SimpleNamespace(ILogger=object, TensorIOMode=SimpleNamespace(INPUT="in"), float32="float32")
    with pixels.working():
        return TensorRtEngine(_Library(trt), StandIn(pixels.cuda, batch, failing), Size(5, 3), pixels, "fp16")


@pytest.mark.parametrize("batch", [-1, 1])
@pytest.mark.parametrize("memory", ["host", on_gpu("gpu")])
def test_each_image_gets_its_own_row_from_a_stand_in(request, memory, batch):
    if memory == "host":
        pixels = request.getfixturevalue("kernels_on_cpu")
    else:
        need_library("pycuda.driver")
        pixels = kernel_pixels()
    images = np.random.default_rng(0).integers(0, 100, (71, 3, 5, 3), np.uint8)
    (found,) = stand_in_engine(pixels, batch).run(pixels.upload(images)[1:])
    assert found.tobytes() == images.reshape(71, -1)[1:, :4].tobytes()


@pytest.mark.parametrize("failing", ["context", "shape", "address", "execute"])
def test_each_failure_of_a_stand_in_is_an_error(kernels_on_cpu, failing):
    with pytest.raises(OtifError, match="TensorRT cannot"):
        stand_in_engine(kernels_on_cpu, -1, failing).run(np.zeros((1, 3, 5, 3), np.uint8))


@needs_gpu
@pytest.mark.parametrize("name", ["tensorrt", "tensorrt-rtx"])
def test_an_engine_gives_onnx_runtimes_outputs(name, model_file, drawn_frames):
    skip_on_python_315(name)
    pytest.importorskip(name.replace("-", "_"))
    (found,) = runtime_named(name).engine(model_file("proxy"), SIZE).run(drawn_frames)
    assert np.abs(found - onnx_runtime_outputs(model_file("proxy"), drawn_frames)[0]).max() < 0.02
