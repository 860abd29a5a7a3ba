"""Engines for NVIDIA GPUs that need only PyTorch: ONNX graphs replayed as CUDA graphs."""

import gc
import logging
import threading
from functools import cached_property
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from otif.records.errors import OtifError
from otif.records.frames import Pixels, Size
from otif.runtime.cache import cache_path, cached_engine, cached_file
from otif.runtime.failures import first_line
from otif.runtime.gate import GPU_GATE
from otif.runtime.gpu import GpuPixels, GpuRuntime, check_size, max_batch
from otif.runtime.half import checked_outputs, conversion_key, converted
from otif.runtime.kernel_pixels import kernel_pixels
from otif.runtime.nvidia import describe_machine
from otif.runtime.onnx_graph import has_free_batch
from otif.runtime.torch_fusion import fused
from otif.runtime.torch_pixels import TorchPixels, using_gpu
from otif.runtime.torch_program import TorchModel

log = logging.getLogger(__name__)

# Graphs that were captured on one stream share cuBLAS's workspace, and PyTorch hands out its streams again.
_STREAM_OWNERS: WeakValueDictionary[int, "TorchEngine"] = WeakValueDictionary()
_POOLED_STREAMS = 32
# A graph has one batch size. A second, smaller by this factor, takes what is left over.
_SMALL_BATCH_FACTOR = 4


class _Graph:
    def __init__(self, model: TorchModel, pixels: torch.Tensor, pool: tuple[int, int]) -> None:
        """Captures on the current stream."""
        self.pixels, self._program = pixels, fused(model.trace(pixels))
        self._program(pixels)  # Libraries choose and load their kernels, which a capture cannot hold.
        self.graph = torch.cuda.CUDAGraph()
        self.graph.capture_begin(pool, capture_error_mode="thread_local")  # type: ignore[arg-type]
        try:
            self.outputs = [output.float().contiguous() for output in self._program(pixels)]
        finally:
            self.graph.capture_end()


class TorchEngine:
    def __init__(self, model: onnx.ModelProto, size: Size, pixels: GpuPixels, precision: str) -> None:
        self._size, self._pixels, self._precision = size, pixels, precision
        self._stream, self._lock = _own_stream(self), threading.Lock()
        is_free, largest = has_free_batch(model), max_batch(size)
        counts = sorted({largest, max(largest // _SMALL_BATCH_FACTOR, 1)}, reverse=True) if is_free else [1]
        with GPU_GATE.exclusive(), using_gpu(), torch.cuda.stream(self._stream), torch.no_grad():
            gc.collect()  # A decoder that is collected during the capture would spoil it.
            weights, pool = TorchModel(model, torch.device("cuda")), torch.cuda.graph_pool_handle()
            images = torch.zeros((counts[0], size.height, size.width, 3), dtype=torch.uint8, device="cuda")
            self._graphs = [_Graph(weights, images[:count], pool) for count in counts]
            torch.cuda.synchronize()
            torch.cuda.empty_cache()

    def run(self, pixels: Pixels) -> list[NDArray[np.float32]]:
        check_size(pixels, self._size)
        uploaded = self._pixels.upload(pixels)
        with using_gpu(), torch.cuda.stream(self._stream):
            images = torch.as_tensor(uploaded, device="cuda")
            outputs = [
                torch.empty((len(images), *output.shape[1:]), pin_memory=True)
                for output in self._graphs[0].outputs
            ]
            start = 0
            # The stream keeps callers in order, so the next can queue its work while this one's runs.
            with self._lock:
                while left := len(images) - start:
                    graph = self._graph_for(left)
                    count = min(left, len(graph.pixels))
                    graph.pixels[:count] = images[start : start + count]
                    graph.graph.replay()
                    for output, result in zip(outputs, graph.outputs, strict=True):
                        output[start : start + count].copy_(result[:count], non_blocking=True)
                    start += count
                done = self._stream.record_event(torch.cuda.Event(blocking=True))
            done.synchronize()
        return checked_outputs([output.numpy().copy() for output in outputs], self._precision)

    def _graph_for(self, count: int) -> _Graph:
        large, small = self._graphs[0], self._graphs[-1]
        return large if count > len(large.pixels) // 2 else small


def _own_stream(engine: TorchEngine) -> torch.cuda.Stream:
    for _ in range(_POOLED_STREAMS):
        stream = torch.cuda.Stream()
        if _STREAM_OWNERS.setdefault(stream.cuda_stream, engine) is engine:
            return stream
    raise OtifError(f"PyTorch can hold at most {_POOLED_STREAMS} engines at once.")


class TorchRuntime(GpuRuntime):
    name = "pytorch"

    @cached_property
    def pixels(self) -> GpuPixels:
        try:
            return kernel_pixels()
        except OtifError as error:
            log.debug("PyTorch moves the pixels. %s", error)
            return TorchPixels()

    def check(self) -> None:
        try:
            torch.ones(1, device="cuda").add_(1).item()
        except (AssertionError, RuntimeError) as error:
            raise OtifError(
                f"PyTorch {torch.__version__} cannot use the GPU ({first_line(error)}); "
                "install a CUDA build of PyTorch that suits the driver, or otif's extra `gpu`."
            ) from None
        super().check()

    def describe(self) -> dict[str, str]:
        version = str(torch.__version__)
        return {"runtime": self.name, "version": version, "precision": self.precision, **describe_machine()}

    def _path(self, model: Path, folder: Path | None = None) -> Path:
        return cache_path("engines", [conversion_key(model), self.precision], ".onnx", folder)

    def _convert(self, model: Path, out: Path) -> None:
        out.write_bytes(converted(model, self.precision).SerializeToString())

    def compile(self, model: Path, size: Size, folder: Path | None = None) -> Path:
        """A CUDA graph cannot be stored, so this only converts the model."""
        return cached_file(self._path(model, folder), lambda out: self._convert(model, out))

    def engine(self, model: Path, size: Size) -> TorchEngine:
        graph = cached_engine(self._path(model), lambda out: self._convert(model, out), _read)
        return TorchEngine(graph, size, self.pixels, self.precision)


def _read(path: Path) -> onnx.ModelProto | None:
    try:
        model = onnx.load(path)
    except DecodeError:
        return None
    return model if model.graph.input else None
