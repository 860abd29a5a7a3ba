"""Engines for the CPU."""

import mmap
import platform
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from queue import SimpleQueue

import numpy as np
from numpy.typing import NDArray

from otif.records.cores import usable_cores
from otif.records.errors import OtifError
from otif.records.frames import Pixels, Size
from otif.runtime.cache import cache_path, cached_engine, cached_file, file_digest
from otif.runtime.deformable_attention import fuse_deformable_attention
from otif.runtime.host import HostPixels
from otif.runtime.int8 import quantise
from otif.runtime.quiet_openvino import ov

# One image on each stream; threads float, since the decoder shares their cores.
_CONFIG = {"PERFORMANCE_HINT": "THROUGHPUT", "ENABLE_CPU_PINNING": False}
_FLOAT32 = {"INFERENCE_PRECISION_HINT": "f32"}
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


def _uses_grid_sample(model: Path) -> bool:
    """Search the ONNX file for the operator's name, which is much faster than parsing the file."""
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(b"GridSample") >= 0


def _get_config(model: Path) -> dict[str, object]:
    """Deformable attention samples at computed coordinates, which bfloat16 would round by several pixels."""
    return {**_CONFIG, **_FLOAT32} if _uses_grid_sample(model) else _CONFIG


def run_in_float32(model: bytes, image: NDArray[np.uint8]) -> tuple[NDArray[np.float32], ...]:
    """Compile the ONNX `model` without quantization or caching, and return its outputs for one `image`."""
    core = ov.Core()
    graph = core.read_model(model)
    graph.reshape([1, *image.shape])
    fuse_deformable_attention(graph)
    return core.compile_model(graph, "CPU", _FLOAT32)(image[None]).to_tuple()


class OpenVinoEngine:
    def __init__(
        self, core: ov.Core, path: Path, config: dict[str, object], threads: ThreadPoolExecutor
    ) -> None:
        # Mapping the file is much quicker than reading it. The model points into the map, so it must be kept.
        self._blob = np.memmap(path, np.uint8, "c")
        model = core.import_model(ov.Tensor(self._blob, shared_memory=True), "CPU", config)
        streams = model.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._requests: SimpleQueue[ov.InferRequest] = SimpleQueue()
        for _ in range(streams):
            self._requests.put(model.create_infer_request())
        self._threads = threads

    def run(self, pixels: Pixels) -> list[NDArray[np.float32]]:
        rows = self._threads.map(self._infer, np.asarray(pixels)[:, None])
        return [np.concatenate(output) for output in zip(*rows, strict=True)]

    def _infer(self, image: NDArray[np.uint8]) -> tuple[NDArray[np.float32], ...]:
        request = self._requests.get()
        try:
            return request.infer(image, share_inputs=True).to_tuple()
        finally:
            self._requests.put(request)


class OpenVinoRuntime(HostPixels):
    name = "openvino"

    def __init__(self, threads: int | None = None) -> None:
        """`threads` is the most that all of its engines keep busy between them; by default, one a core."""
        self._core = ov.Core()
        if not _IS_X86:  # On Arm the default is float16, in which a detector can overflow.
            self._core.set_property("CPU", _FLOAT32)
        if threads:
            self._core.set_property("CPU", {"INFERENCE_NUM_THREADS": threads, "NUM_STREAMS": threads})
        # Callers share the streams, so one span's small batch leaves no core idle while another has work.
        self._threads = ThreadPoolExecutor(threads or usable_cores(), "otif-engine")
        self.batch = max(8, usable_cores())

    def describe(self) -> dict[str, str]:
        return {
            "runtime": self.name,
            "version": ov.get_version(),
            "device": self._core.get_property("CPU", "FULL_DEVICE_NAME").strip(),
            "precision": self._core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name(),
            "threads": f"{self._core.get_property('CPU', 'RANGE_FOR_STREAMS')[1]} threads",
            "platform": f"{platform.system()} {platform.machine()}",
        }

    def _path(self, model: Path, size: Size, folder: Path | None = None) -> Path:
        key = [file_digest(model), size, self.describe(), _get_config(model)]
        return cache_path("engines", key, ".blob", folder)

    def compile(self, model: Path, size: Size, folder: Path | None = None) -> Path:
        return cached_file(self._path(model, size, folder), lambda out: self._compile(model, size, out))

    def engine(self, model: Path, size: Size) -> OpenVinoEngine:
        path = self._path(model, size)
        return cached_engine(path, lambda out: self._compile(model, size, out), partial(self._load, model))

    def _compile(self, model: Path, size: Size, out: Path) -> None:
        try:
            graph = self._core.read_model(model)
            graph.reshape([1, size.height, size.width, 3])
            if _uses_grid_sample(model):
                fuse_deformable_attention(graph)
            if _IS_X86:
                quantise(graph)
            compiled = self._core.compile_model(graph, "CPU", _get_config(model))
        except RuntimeError as error:
            reason = str(error).strip().splitlines()[-1]
            raise OtifError(f"OpenVINO cannot compile the model at {size}: {reason}") from error
        if any(output.partial_shape.is_dynamic for output in compiled.outputs):
            raise OtifError(
                "The model's number of boxes varies; export it without NMS, or with a fixed number."
            )
        out.write_bytes(compiled.export_model().getbuffer())

    def _load(self, model: Path, path: Path) -> OpenVinoEngine | None:
        try:
            return OpenVinoEngine(self._core, path, _get_config(model), self._threads)
        except (RuntimeError, ValueError):
            return None
