"""Pictures in a GPU decoder's own memory, and what its readers ask of the code that scales them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import av
import numpy as np
from numpy.typing import NDArray

from otif.records.frames import Pixels, Size


class Plane(NamedTuple):
    """One channel of bytes."""

    address: int
    pitch: int
    """Bytes from one row to the next."""
    step: int
    """Bytes from one sample to the next."""
    width: int
    height: int


Picture = tuple[Plane, ...]
"""Three planes. It does not keep their memory alive."""

ColourMatrix = NDArray[np.float64]
"""(3, 4): from the three planes' levels and a 1, to RGB."""

SAME_COLOURS: ColourMatrix = np.eye(3, 4)

SEMI_PLANAR_SAMPLE_BYTES = {"nv12": 1, "p010le": 2, "p012le": 2, "p016le": 2}

FULL_RANGE = 2
_BT601 = (0.299, 0.114)
# The shares of red and blue in luma, by FFmpeg's number for the colour space.
_LUMA_SHARES = {1: (0.2126, 0.0722), 4: (0.30, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}


class Converter(Protocol):
    def working(self) -> AbstractContextManager[object]:
        """The GPU may be used inside, from this thread. Not to be held across a `yield`."""

    def convert(
        self, pictures: Sequence[Picture], to_rgb: ColourMatrix, size: Size, quarter_turns: int = 0
    ) -> Pixels:
        """Turns pictures of one size upright and scales them to `size`.

        It waits for work on the default stream, and has finished with the pictures when it returns.
        """


def rgb_pictures(address: int, shape: Sequence[int]) -> list[Picture]:
    """The pictures in a contiguous (images, height, width, 3) batch."""
    count, height, width, _ = shape
    starts = (address + image * height * width * 3 for image in range(count))
    return [tuple(Plane(start + i, width * 3, 3, width, height) for i in range(3)) for start in starts]


def semi_planar_picture(frame: av.VideoFrame, sample_bytes: int) -> Picture:
    """NV12, or the high bytes of its 16-bit kin. Of an interlaced picture, one field."""
    luma, chroma = frame.planes[:2]
    high, fields = sample_bytes - 1, 1 + frame.interlaced_frame
    chroma_layout = (chroma.line_size * fields, 2 * sample_bytes, chroma.width, chroma.height // fields)
    return (
        Plane(
            luma.buffer_ptr + high, luma.line_size * fields, sample_bytes, luma.width, luma.height // fields
        ),
        Plane(chroma.buffer_ptr + high, *chroma_layout),
        Plane(chroma.buffer_ptr + high + sample_bytes, *chroma_layout),
    )


def yuv_to_rgb(colour_space: int | None, colour_range: int) -> ColourMatrix:
    """Takes FFmpeg's numbers, and like FFmpeg assumes BT.601 and studio range where they say nothing."""
    red, blue = _LUMA_SHARES.get(colour_space or 0, _BT601)
    luma = np.array([red, 1 - red - blue, blue])
    to_yuv = np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    ranges, black = ([255, 255, 255], 0) if colour_range == FULL_RANGE else ([219, 224, 224], 16)
    linear = np.linalg.inv(to_yuv) * 255 / ranges
    return np.column_stack([linear, -linear @ [black, 128, 128]])
