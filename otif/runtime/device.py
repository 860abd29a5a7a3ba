"""Chooses the runtime and the decoders for `--device`."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

from otif.records.errors import OtifError, UsageError
from otif.runtime.engine import Runtime
from otif.runtime.nvidia import Gpu, find_gpu
from otif.video.nvdec import NvdecReader
from otif.video.picture import Converter
from otif.video.pyav import PyAVReader
from otif.video.reader import Reader

if TYPE_CHECKING:
    from otif.runtime.pytorch import TorchRuntime
    from otif.runtime.tensorrt import TensorRtRuntime

log = logging.getLogger(__name__)

DEVICES = ("auto", "cpu", "cuda")
GPU_RUNTIMES = ("tensorrt", "tensorrt-rtx", "pytorch")
"""The fastest first."""
RUNTIMES = (*GPU_RUNTIMES, "openvino")

# Two for each of the seven decoders that the largest GPUs have, as one span keeps a decoder busy only in part.
_MAX_PARALLEL_SPANS = 14
_MEMORY_BYTES_A_SPAN = 2 << 30
# One keeps the engine busy while the other waits for its decoder or plans its next batch.
_PARALLEL_SPANS_ON_CPU = 2


@dataclass(frozen=True)
class Device:
    runtime: Runtime
    readers: tuple[Reader, ...]
    """A span goes to the first of these that can decode it."""
    parallel_spans: int = 1

    @property
    def torch_device(self) -> str:
        """Where models are trained. Asking imports PyTorch, unless the engines run on the CPU."""
        if self.runtime.name not in GPU_RUNTIMES:
            return "cpu"
        import torch

        return "cuda" if torch.cuda.is_available() else "cpu"


def choose_device(name: str = "auto", threads: int | None = None) -> Device:
    """`threads` limits both the spans that are decoded at once and the threads that run engines on the CPU."""
    if name not in DEVICES:
        raise UsageError(f"Unknown device {name!r}; choose from {', '.join(DEVICES)}.")
    gpu = None if name == "cpu" else find_gpu()
    if gpu is not None:
        try:
            return _gpu_device(gpu, threads)
        except OtifError as error:
            if name == "cuda":
                raise
            log.warning("Running on the CPU. %s", error)
    elif name == "cuda":
        raise OtifError("No NVIDIA GPU was found; install NVIDIA's driver, or use `--device cpu`.")
    return Device(
        runtime_named("openvino", threads), (_cpu_reader(threads),), threads or _PARALLEL_SPANS_ON_CPU
    )


def _cpu_reader(threads: int | None) -> Reader:
    return PyAVReader(1 if threads else None)


def runtime_named(name: str, threads: int | None = None) -> Runtime:
    """It can compile, which for TensorRT-RTX needs no GPU. Whether it can also run is not checked."""
    if name not in RUNTIMES:
        raise UsageError(f"Unknown runtime {name!r}; choose from {', '.join(RUNTIMES)}.")
    if name in GPU_RUNTIMES:
        return gpu_runtime(name)
    from otif.runtime.openvino import OpenVinoRuntime

    return OpenVinoRuntime(threads)


def gpu_runtime(name: str) -> "TensorRtRuntime | TorchRuntime":
    if name == "pytorch":
        from otif.runtime.pytorch import TorchRuntime

        return TorchRuntime()
    from otif.runtime.tensorrt import TensorRtRuntime

    return TensorRtRuntime(name)


def gpu_readers(converter: Converter) -> Iterator[Reader]:
    if find_spec("nvidia") and find_spec("nvidia.dali"):
        try:
            from otif.video.dali import DaliReader
        except (ImportError, OSError) as error:
            log.warning("DALI is installed but cannot be imported (%s).", error)
        else:
            yield DaliReader(converter)
    yield NvdecReader(converter)


def _gpu_device(gpu: Gpu, threads: int | None) -> Device:
    for name in GPU_RUNTIMES:
        if name != GPU_RUNTIMES[-1] and not find_spec(name.replace("-", "_")):
            continue
        try:
            runtime = gpu_runtime(name)
            runtime.check()
        except OtifError as error:
            if name == GPU_RUNTIMES[-1] or isinstance(error, UsageError):
                raise
            log.warning("Not using %s. %s", name, error)
        else:
            break
    parallel_spans = max(min(_MAX_PARALLEL_SPANS, gpu.memory_bytes // _MEMORY_BYTES_A_SPAN), 2)
    return Device(runtime, (*gpu_readers(runtime.pixels), _cpu_reader(threads)), threads or parallel_spans)
