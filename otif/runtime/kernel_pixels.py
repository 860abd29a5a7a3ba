"""Moves pixels with the kernels of csrc/cuda, through PyCUDA."""

import math
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import otif._core
from otif.records.errors import OtifError
from otif.records.frames import Pixels, Size, size_of
from otif.runtime.engine import BLANK_LEVEL
from otif.runtime.failures import first_line
from otif.runtime.gate import GPU_GATE
from otif.runtime.gpu import GpuPixels
from otif.video.picture import ColourMatrix, Picture

FATBIN = Path(otif._core.__file__).with_name("pixels.fatbin")

RESAMPLE_PARAMETERS = "Piiii" * 3 + "f" * 12 + "Piii"
PASTE_PARAMETERS = "PPPiiii"
_BLOCK = (32, 8, 1)
_NON_BLOCKING_STREAM = 1


class _Lease:
    """Its end gives a block of memory back to the pool."""


@dataclass(frozen=True)
class GpuImages:
    lease: _Lease
    """Shared by all slices."""
    address: int
    shape: tuple[int, ...]

    def __getitem__(self, images: slice, /) -> Self:
        start, stop, step = images.indices(self.shape[0])
        if step != 1:
            raise ValueError("images on the GPU are sliced without a step")
        address = self.address + start * math.prod(self.shape[1:])
        return replace(self, address=address, shape=(max(stop - start, 0), *self.shape[1:]))

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        return {"version": 3, "shape": self.shape, "typestr": "|u1", "data": (self.address, False)}


class KernelPixels(GpuPixels):
    name = "CUDA kernels"

    def __init__(self, cuda: Any) -> None:
        """`cuda` is `pycuda.driver`."""
        self.cuda = cuda
        cuda.init()
        # DALI, TensorRT and PyTorch all live in the primary context.
        self._context = cuda.Device(0).retain_primary_context()
        self._idle_streams: deque[tuple[Any, Any]] = deque()
        with self.working():
            self._pool = cuda.DeviceMemoryPool()
            module = cuda.module_from_buffer(FATBIN.read_bytes())
            self._resample = module.get_function("resample").prepare(RESAMPLE_PARAMETERS)
            self._paste_patches = module.get_function("paste").prepare(PASTE_PARAMETERS)

    @contextmanager
    def working(self) -> Iterator[None]:
        with GPU_GATE.shared():
            self._context.push()
            try:
                yield
            except self.cuda.Error as error:
                raise OtifError(f"The GPU failed ({first_line(error)}).") from error
            finally:
                self._context.pop()

    @contextmanager
    def stream(self) -> Iterator[Any]:
        """A stream for this thread alone, whose work has ended on leaving."""
        with self.working():
            try:
                stream, event = self._idle_streams.pop()
            except IndexError:
                flags = self.cuda.event_flags.BLOCKING_SYNC | self.cuda.event_flags.DISABLE_TIMING
                stream, event = self.cuda.Stream(_NON_BLOCKING_STREAM), self.cuda.Event(flags)
            try:
                yield stream
            finally:
                event.record(stream)
                event.synchronize()
                self._idle_streams.append((stream, event))

    def allocate(self, *shape: int) -> GpuImages:
        """Bytes of any shape."""
        with self.working():
            block = self._pool.allocate(max(math.prod(shape), 1))
        lease = _Lease()
        weakref.finalize(lease, self._free, block)
        return GpuImages(lease, int(block), shape)

    def _free(self, block: Any) -> None:
        """PyCUDA aborts the process on a free with no context. This skips the gate, as it can run anywhere."""
        self._context.push()
        try:
            block.free()
        finally:
            self._context.pop()

    def convert(
        self, pictures: Sequence[Picture], to_rgb: ColourMatrix, size: Size, quarter_turns: int = 0
    ) -> Pixels:
        target = self.allocate(len(pictures), size.height, size.width, 3)
        grid = (math.ceil(size.width / _BLOCK[0]), math.ceil(size.height / _BLOCK[1]))
        colours, image_bytes = to_rgb.ravel().tolist(), math.prod(target.shape[1:])
        with self.stream() as stream:
            stream.wait_for_event(self.cuda.Event(self.cuda.event_flags.DISABLE_TIMING).record())
            for image, picture in enumerate(pictures):
                address = target.address + image * image_bytes
                arguments = (*chain(*picture), *colours, address, *size, quarter_turns)
                self._resample.prepared_async_call(grid, _BLOCK, stream, *arguments)
        return target

    def blank(self, count: int, size: Size) -> Pixels:
        images = self.allocate(count, size.height, size.width, 3)
        with self.stream() as stream:
            self.cuda.memset_d8_async(images.address, BLANK_LEVEL, math.prod(images.shape), stream)
        return images

    def upload(self, pixels: Pixels) -> Pixels:
        if isinstance(pixels, GpuImages):
            return pixels
        images, source = self.allocate(*pixels.shape), np.ascontiguousarray(pixels, np.uint8)
        with self.stream() as stream:
            self.cuda.memcpy_htod_async(images.address, source, stream)
        return images

    def download(self, pixels: Pixels) -> NDArray[np.uint8]:
        images = np.empty(pixels.shape, np.uint8)
        with self.stream() as stream:
            self.cuda.memcpy_dtoh_async(images, self.address(pixels), stream)
        return images

    def address(self, pixels: Pixels) -> int:
        assert isinstance(pixels, GpuImages)
        return pixels.address

    def _paste(self, source: Pixels, target: Pixels, patches: NDArray[np.int32]) -> None:
        rows = np.ascontiguousarray(patches, np.int32)
        table = self.allocate(rows.nbytes)
        grid = (len(rows), int(rows[:, 4].max()) // _BLOCK[1] + 1)
        arguments = (*map(self.address, (table, source, target)), *size_of(source), *size_of(target))
        with self.stream() as stream:
            self.cuda.memcpy_htod_async(table.address, rows, stream)
            self._paste_patches.prepared_async_call(grid, _BLOCK, stream, *arguments)


@cache
def kernel_pixels() -> KernelPixels:
    """One for the process, since PyCUDA can free its objects only in the thread that made the context."""
    try:
        import pycuda.driver as cuda
    except ImportError as error:
        raise OtifError(f"PyCUDA cannot be imported ({error}); install otif's extra `gpu`.") from None
    if not FATBIN.exists():
        raise OtifError("otif was built without its CUDA kernels; install it again with nvcc on the PATH.")
    try:
        return KernelPixels(cuda)
    except cuda.Error as error:
        raise OtifError(f"PyCUDA cannot start ({error}).") from None
