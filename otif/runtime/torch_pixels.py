"""Moves pixels with PyTorch's own operators, where PyCUDA or the compiled kernels are absent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from types import SimpleNamespace

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from otif.records.errors import OtifError
from otif.records.frames import Pixels, Size
from otif.runtime.engine import BLANK_LEVEL
from otif.runtime.gate import GPU_GATE
from otif.runtime.gpu import GpuPixels
from otif.runtime.host import copy_patches
from otif.video.picture import ColourMatrix, Picture, Plane

# Pictures are scaled as floats, so a batch of large ones goes in parts.
_MAX_PIXELS_AT_ONCE = 16 << 20
# PyTorch caches memory for each stream, so there are few.
_STREAMS = 4


@contextmanager
def using_gpu() -> Iterator[None]:
    with GPU_GATE.shared():
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise OtifError("The GPU is out of memory; free some, or use `--device cpu`.") from error


def wait_for(stream: torch.cuda.Stream) -> None:
    """Sleeps, where the stream's own `synchronize` would spin."""
    stream.record_event(torch.cuda.Event(blocking=True)).synchronize()


class TorchPixels(GpuPixels):
    name = "PyTorch"

    def __init__(self, device: str = "cuda") -> None:
        self._device = torch.device(device)
        # Short work goes first. That also keeps these streams apart from the engines', which are another pool.
        streams = (
            torch.cuda.Stream(priority=-1) if self._device.type == "cuda" else None for _ in range(_STREAMS)
        )
        self._streams = cycle(list(streams))

    @contextmanager
    def working(self) -> Iterator[None]:
        with using_gpu():
            if self._device.type == "cuda":
                torch.cuda.default_stream().query()  # Any call makes the context current in this thread.
            yield

    @contextmanager
    def _stream(self) -> Iterator[None]:
        stream = next(self._streams)
        with using_gpu(), torch.cuda.stream(stream):
            yield
            if stream is not None:
                wait_for(stream)

    def _tensor(self, plane: Plane) -> torch.Tensor:
        interface = {
            "version": 3,
            "typestr": "|u1",
            "data": (plane.address, False),
            "shape": (plane.height, plane.width),
            "strides": (plane.pitch, plane.step),
        }
        if self._device.type == "cuda":
            return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device=self._device)
        return torch.from_numpy(np.asarray(SimpleNamespace(__array_interface__=interface)))

    def convert(
        self, pictures: Sequence[Picture], to_rgb: ColourMatrix, size: Size, quarter_turns: int = 0
    ) -> Pixels:
        stored = size if quarter_turns % 2 else size[::-1]
        at_once = max(_MAX_PIXELS_AT_ONCE // (pictures[0][0].width * pictures[0][0].height), 1)
        with self._stream():
            colours = torch.tensor(to_rgb, dtype=torch.float32, device=self._device)[:, :, None, None]
            if self._device.type == "cuda":
                torch.cuda.current_stream().wait_stream(torch.cuda.default_stream())
            target = self._empty(len(pictures), size)
            for start in range(0, len(pictures), at_once):
                rgb = colours[:, 3]
                for channel, planes in enumerate(zip(*pictures[start : start + at_once], strict=True)):
                    levels = torch.stack([self._tensor(plane) for plane in planes])[:, None].float()
                    scaled = functional.interpolate(levels, stored, mode="bilinear", antialias=True)
                    rgb = torch.addcmul(rgb, colours[:, channel], scaled)
                upright = rgb.clamp_(0, 255).round_().permute(0, 2, 3, 1).rot90(quarter_turns, (1, 2))
                target[start : start + at_once] = upright
        return target

    def _empty(self, count: int, size: Size) -> torch.Tensor:
        return torch.empty((count, size.height, size.width, 3), dtype=torch.uint8, device=self._device)

    def blank(self, count: int, size: Size) -> Pixels:
        with self._stream():
            return self._empty(count, size).fill_(BLANK_LEVEL)

    def upload(self, pixels: Pixels) -> Pixels:
        if isinstance(pixels, torch.Tensor):
            return pixels
        with self._stream():
            return torch.tensor(np.ascontiguousarray(pixels, np.uint8), device=self._device)

    def download(self, pixels: Pixels) -> NDArray[np.uint8]:
        with self._stream():
            return torch.as_tensor(pixels).cpu().numpy()

    def address(self, pixels: Pixels) -> int:
        return torch.as_tensor(pixels).data_ptr()

    def _paste(self, source: Pixels, target: Pixels, patches: NDArray[np.int32]) -> None:
        images, canvases = torch.as_tensor(source), torch.as_tensor(target)
        with self._stream():
            copy_patches(images, canvases, patches)
