"""Engines for NVIDIA GPUs, built by TensorRT or TensorRT-RTX."""

import importlib
import logging
import math
import threading
from collections import deque
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from otif.records.errors import OtifError
from otif.records.frames import Pixels, Size
from otif.runtime.cache import cache_path, cached_engine, cached_file
from otif.runtime.gpu import GpuRuntime, check_size, max_batch
from otif.runtime.half import checked_outputs, conversion_key, converted
from otif.runtime.kernel_pixels import KernelPixels, kernel_pixels
from otif.runtime.nvidia import describe_machine, find_gpu
from otif.runtime.onnx_graph import has_free_batch

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_INSTALL = {"tensorrt": "otif's extra `gpu`", "tensorrt-rtx": "tensorrt-rtx-cu13"}
# Raise this when a change to `_build` makes cached engines stale.
_BUILD_VERSION = 1


class _Library:
    """TensorRT's module or TensorRT-RTX's, with the one logger that it keeps for the whole process."""

    def __init__(self, trt: Any) -> None:
        self.trt = trt
        self._errors: deque[str] = deque(maxlen=1)
        errors = self._errors

        class Logger(trt.ILogger):
            def log(self, severity: Any, message: str) -> None:
                log.debug("TensorRT: %s", message)
                # TensorRT-RTX complains of a missing driver beside any real error, and builds all the same.
                is_noise = "CUDA" in message.upper() and not find_gpu()
                if int(severity) <= int(trt.ILogger.ERROR) and not is_noise:
                    errors.append(message)

        self.logger = Logger()

    def need(self, result: Result | None, action: str) -> Result:
        """TensorRT tells of a failure by giving None or False, and logs the cause."""
        if result is None or result is False:
            cause = f" ({self._errors.pop().strip()})" if self._errors else ""
            raise OtifError(f"TensorRT cannot {action}{cause}.")
        return result

    @cached_property
    def runtime(self) -> Any:
        """It must outlive the engines that it loads."""
        return self.start(self.trt.Runtime)

    def start(self, kind: Any) -> Any:
        try:
            return kind(self.logger)
        except TypeError:  # How the bindings report a null pointer.
            raise OtifError(
                "TensorRT cannot start; it needs an NVIDIA GPU and a driver for CUDA 13."
            ) from None


_library = cache(_Library)


class TensorRtEngine:
    def __init__(
        self, library: _Library, engine: Any, size: Size, pixels: KernelPixels, precision: str
    ) -> None:
        self._library, self._engine, self._size = library, engine, size
        self._pixels, self._precision = pixels, precision
        self._lock = threading.Lock()
        need, trt = library.need, library.trt
        names = [engine.get_tensor_name(i) for i in range(engine.num_io_tensors)]
        (self._input_name,) = (
            name for name in names if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT
        )
        self._batch = 1 if engine.get_tensor_shape(self._input_name)[0] == 1 else max_batch(size)
        self._context = need(engine.create_execution_context(), "make room for the engine")
        self._set_batch(self._batch)

        # A slice of the caller's pixels may lack the alignment that TensorRT asks for, so they are copied.
        self._input = pixels.allocate(self._batch, size.height, size.width, 3)
        need(self._context.set_tensor_address(self._input_name, self._input.address), "bind its input")
        self._outputs = []
        for name in (name for name in names if name != self._input_name):
            shape = tuple(self._context.get_tensor_shape(name))
            is_plain = (
                min(shape) > 0 and shape[0] == self._batch and engine.get_tensor_dtype(name) == trt.float32
            )
            need(is_plain, f"give {name} as float32 of a fixed shape")
            memory = pixels.allocate(*shape, np.float32().itemsize)
            need(self._context.set_tensor_address(name, memory.address), "bind an output")
            self._outputs.append(memory)

    def _set_batch(self, count: int) -> None:
        shape = (count, self._size.height, self._size.width, 3)
        self._library.need(self._context.set_input_shape(self._input_name, shape), f"take {count} images")

    def run(self, pixels: Pixels) -> list[NDArray[np.float32]]:
        check_size(pixels, self._size)
        images, cuda = self._pixels.upload(pixels), self._pixels.cuda
        outputs = [np.empty((images.shape[0], *memory.shape[1:-1]), np.float32) for memory in self._outputs]
        for start in range(0, images.shape[0], self._batch):
            part = images[start : start + self._batch]
            with self._lock, self._pixels.stream() as stream:
                self._set_batch(part.shape[0])
                cuda.memcpy_dtod_async(self._input.address, part.address, math.prod(part.shape), stream)
                self._library.need(self._context.execute_async_v3(stream.handle), "run the engine")
                for output, memory in zip(outputs, self._outputs, strict=True):
                    cuda.memcpy_dtoh_async(output[start : start + self._batch], memory.address, stream)
        return checked_outputs(outputs, self._precision)


class TensorRtRuntime(GpuRuntime):
    def __init__(self, name: str = "tensorrt") -> None:
        """TensorRT-RTX compiles without a GPU; running an engine needs one, and PyCUDA."""
        super().__init__()
        self.name = name
        try:
            self._library = _library(importlib.import_module(name.replace("-", "_")))
        except (ImportError, OSError) as error:
            raise OtifError(f"{name} cannot be imported ({error}); install {_INSTALL[name]}.") from None

    @property
    def pixels(self) -> KernelPixels:
        return kernel_pixels()

    def check(self) -> None:
        gpu, trt = find_gpu(), self._library.trt
        if self.name == "tensorrt-rtx" and gpu:
            target = "SM{}{}".format(*gpu.compute_capability)
            if target not in trt.ComputeCapability.__members__:
                raise OtifError(f"TensorRT-RTX does not support the {gpu.name}.")
        with self.pixels.working():
            self._library.start(trt.Builder)
        super().check()

    def describe(self) -> dict[str, str]:
        version = self._library.trt.__version__
        return {"runtime": self.name, "version": version, "precision": self.precision, **describe_machine()}

    def _path(self, model: Path, size: Size, folder: Path | None = None) -> Path:
        machine = self.describe()
        if self.name == "tensorrt-rtx":  # Its engines suit every GPU that it supports.
            del machine["device"], machine["compute_capability"]
        key = [_BUILD_VERSION, conversion_key(model), size, max_batch(size), machine]
        return cache_path("engines", key, ".engine", folder)

    def compile(self, model: Path, size: Size, folder: Path | None = None) -> Path:
        return cached_file(self._path(model, size, folder), lambda out: self._build(model, size, out))

    def engine(self, model: Path, size: Size) -> TensorRtEngine:
        engine = cached_engine(self._path(model, size), lambda out: self._build(model, size, out), self._load)
        with self.pixels.working():
            return TensorRtEngine(self._library, engine, size, self.pixels, self.precision)

    def _load(self, path: Path) -> Any:
        with self.pixels.working():
            return self._library.runtime.deserialize_cuda_engine(path.read_bytes())

    def _build(self, model: Path, size: Size, out: Path) -> None:
        log.info("Building a TensorRT engine for %s; this happens once.", size)
        library, trt, need = self._library, self._library.trt, self._library.need
        graph = converted(model, self.precision)
        image = graph.graph.input[0]
        _, height, width, _ = image.type.tensor_type.shape.dim
        height.dim_value, width.dim_value = size.height, size.width

        builder = library.start(trt.Builder)
        flags = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        network = need(builder.create_network(flags), "make a network")
        parser = trt.OnnxParser(network, library.logger)
        if not parser.parse(graph.SerializeToString()):
            cause = parser.get_error(0).desc() if parser.num_errors else "no cause given"
            raise OtifError(f"TensorRT cannot read the model at {size} ({' '.join(cause.split())}).")
        config = need(builder.create_builder_config(), "configure the build")
        config.clear_flag(trt.BuilderFlag.TF32)  # It is no finer than FP16.
        if has_free_batch(graph):
            profile = need(builder.create_optimization_profile(), "make a batch profile")
            one, full = ((count, size.height, size.width, 3) for count in (1, max_batch(size)))
            profile.set_shape(image.name, one, full, full)
            need(config.add_optimization_profile(profile) >= 0, "use the batch profile")
        out.write_bytes(
            need(builder.build_serialized_network(network, config), f"build an engine for {size}")
        )
