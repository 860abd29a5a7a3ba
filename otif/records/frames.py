"""Decoded pictures, in host or GPU memory."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray


class Size(NamedTuple):
    """Width and height in pixels."""

    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


class Pixels(Protocol):
    """A contiguous (images, height, width, 3) batch of uint8 RGB.

    On the host it is a NumPy array; on a GPU, an object with `__cuda_array_interface__`.
    Code outside `runtime` and `video` only reads its shape and slices its first axis.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, images: slice, /) -> Any: ...


def size_of(pixels: Pixels) -> Size:
    return Size(pixels.shape[2], pixels.shape[1])


@dataclass(frozen=True)
class Frames:
    """Upright pictures with their source frame numbers (from 0) and times (from the first frame)."""

    numbers: NDArray[np.int64]
    times_s: NDArray[np.float64]
    pixels: Pixels
    spoiled: frozenset[int] = frozenset()
    """The numbers of those that follow damage. They are looked at, but count as missing coverage."""

    def __post_init__(self) -> None:
        if not len(self.numbers) == len(self.times_s) == self.pixels.shape[0]:
            raise ValueError("frames need one number and one time for each picture")

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: slice) -> "Frames":
        numbers = self.numbers[rows]
        return Frames(numbers, self.times_s[rows], self.pixels[rows], self.spoiled & set(numbers.tolist()))
