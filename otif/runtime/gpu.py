"""What the GPU runtimes share.

Every call here, and every engine's, has finished on the GPU when it returns. So pixels can pass between threads
and be freed at any time. Work overlaps because each thread's call runs on a stream of its own.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from otif._core.activity import THUMBNAIL_STEP
from otif.records.errors import OtifError
from otif.records.frames import Pixels, Size, size_of
from otif.runtime.cache import file_holding
from otif.runtime.engine import BLANK_LEVEL, Engine
from otif.runtime.failures import first_line
from otif.runtime.half import gpu_precision
from otif.video.picture import SAME_COLOURS, ColourMatrix, Picture, rgb_pictures

_BATCH = 32
_MAX_BATCH_PIXELS = 10_000_000
_CHECK_SIZE = Size(32, 32)
_CHECK_MODEL = """
<ir_version: 8, opset_import: ["": 17]>
check (uint8[batch, 32, 32, 3] pixels) => (float[batch, 32, 32, 3] levels) {
    floats = Cast<to = 1>(pixels)
    levels = Relu(floats)
}"""


def max_batch(size: Size) -> int:
    """The most images that an engine takes at once, which bounds its memory."""
    return max(min(_BATCH, _MAX_BATCH_PIXELS // (size.width * size.height)), 1)


def check_size(pixels: Pixels, size: Size) -> None:
    if size_of(pixels) != size:
        raise ValueError(f"this engine takes images of {size}, not {size_of(pixels)}")


class GpuPixels(ABC):
    """Moves pixels in GPU memory, for runtimes and as the readers' `Converter`."""

    name: str

    @abstractmethod
    def working(self) -> AbstractContextManager[object]: ...

    @abstractmethod
    def convert(
        self, pictures: Sequence[Picture], to_rgb: ColourMatrix, size: Size, quarter_turns: int = 0
    ) -> Pixels: ...

    @abstractmethod
    def blank(self, count: int, size: Size) -> Pixels: ...

    @abstractmethod
    def upload(self, pixels: Pixels) -> Pixels:
        """Gives pixels that are already here as they are."""

    @abstractmethod
    def download(self, pixels: Pixels) -> NDArray[np.uint8]: ...

    @abstractmethod
    def address(self, pixels: Pixels) -> int: ...

    @abstractmethod
    def _paste(self, source: Pixels, target: Pixels, patches: NDArray[np.int32]) -> None: ...

    def resize(self, pixels: Pixels, size: Size) -> Pixels:
        source = self.upload(pixels)
        return self.convert(rgb_pictures(self.address(source), source.shape), SAME_COLOURS, size)

    def paste(self, source: Pixels, target: Pixels, patches: NDArray[np.int32]) -> None:
        """Where patches overlap in the target, either may win."""
        if not len(patches):
            return
        for pixels, corners in ((source, patches[:, :3]), (target, patches[:, 5:])):
            ends = corners + np.column_stack([np.ones(len(patches), np.int64), patches[:, 3:5]])
            if patches.min() < 0 or np.any(ends > [pixels.shape[0], *size_of(pixels)]):
                raise ValueError("a patch must lie inside both images")
        self._paste(self.upload(source), target, patches)


class GpuRuntime(ABC):
    """The pixel methods of `Runtime`, for engines that read GPU memory."""

    name: str
    batch = _BATCH

    def __init__(self) -> None:
        self.precision = gpu_precision()

    @property
    @abstractmethod
    def pixels(self) -> GpuPixels: ...

    @abstractmethod
    def engine(self, model: Path, size: Size) -> Engine: ...

    def check(self) -> None:
        """Raises `OtifError` unless blank images come through a resize and an engine as they should."""
        model = file_holding(onnx.parser.parse_model(_CHECK_MODEL).SerializeToString(), ".onnx")
        try:
            (levels,) = self.engine(model, _CHECK_SIZE).run(
                self.resize(self.blank(2, Size(64, 64)), _CHECK_SIZE)
            )
        except Exception as error:  # Libraries that do not suit each other or the driver fail in any way.
            raise OtifError(
                f"{self.name} fails on this GPU ({first_line(error)}); check the driver and the install."
            ) from error
        if np.any(levels != BLANK_LEVEL):
            raise OtifError(f"{self.name} gives wrong answers on this GPU; check the driver and the install.")

    def blank(self, count: int, size: Size) -> Pixels:
        return self.pixels.blank(count, size)

    def resize(self, pixels: Pixels, size: Size) -> Pixels:
        return self.pixels.resize(pixels, size)

    def download(self, pixels: Pixels) -> NDArray[np.uint8]:
        return pixels if isinstance(pixels, np.ndarray) else self.pixels.download(pixels)

    def thumbnails(self, pixels: Pixels) -> NDArray[np.uint8]:
        return self.download(self.resize(pixels, Size(*(side // THUMBNAIL_STEP for side in size_of(pixels)))))

    def paste(self, source: Pixels, target: Pixels, patches: NDArray[np.int32]) -> None:
        self.pixels.paste(source, target, patches)
