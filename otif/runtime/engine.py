"""What the loop asks of a runtime. Nothing above this package knows where pixels live."""

from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from otif.records.frames import Pixels, Size


class Engine(Protocol):
    """An ONNX model compiled for one input size. Safe to call from several threads."""

    def run(self, pixels: Pixels) -> list[NDArray[np.float32]]:
        """The model's outputs on the host, a row per image, for any number of images from one up."""


class Runtime(Protocol):
    """Compiles engines, and moves pixels in the memory that they read. Safe to call from several threads.

    Every method takes host arrays as well as the runtime's own pixels.
    """

    name: str
    """As the manifest and `--runtime` spell it."""

    batch: int
    """How many images to gather before running an engine."""

    def describe(self) -> dict[str, str]:
        """Version, device and precision: all that makes an engine or a timing valid here only."""

    def engine(self, model: Path, size: Size) -> Engine:
        """Loads the engine from the cache, compiling it first if it is not there.

        The model has one input, uint8 (batch, height, width, 3), and float32 outputs whose first axis is
        the batch. The batch is free or 1. Height and width are free or equal to `size`.
        """

    def compile(self, model: Path, size: Size, folder: Path | None = None) -> Path:
        """Makes the file that `engine` loads, in the cache or in a `folder` for OTIF_CACHE to name later."""

    def blank(self, count: int, size: Size) -> Pixels:
        """Images of `BLANK_LEVEL` grey."""

    def resize(self, pixels: Pixels, size: Size) -> Pixels:
        """Bilinear, with the filter widened when it shrinks."""

    def download(self, pixels: Pixels) -> NDArray[np.uint8]:
        """On the host. It may share the pixels' memory."""

    def thumbnails(self, pixels: Pixels) -> NDArray[np.uint8]:
        """On the host, with each side divided by `THUMBNAIL_STEP` and rounded down."""

    def paste(self, source: Pixels, target: Pixels, patches: NDArray[np.int32]) -> None:
        """Copies rectangles one to one into images from `blank`; this both crops and packs.

        A patch is (source image, x, y, width, height, target image, x, y), and lies inside both images.
        """


BLANK_LEVEL = 114
