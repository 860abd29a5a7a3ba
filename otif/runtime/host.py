"""Moving pixels in host memory."""

from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from otif._core import activity
from otif.records.frames import Pixels, Size
from otif.runtime.engine import BLANK_LEVEL
from otif.video.scale import Scaler


class HostPixels:
    """The pixel methods of `Runtime`, for engines that read host memory."""

    def blank(self, count: int, size: Size) -> Pixels:
        return np.full((count, size.height, size.width, 3), BLANK_LEVEL, np.uint8)

    def resize(self, pixels: Pixels, size: Size) -> Pixels:
        scale = Scaler(size)
        return np.stack(
            [scale(av.VideoFrame.from_numpy_buffer(image, "rgb24")) for image in np.asarray(pixels)]
        )

    def download(self, pixels: Pixels) -> NDArray[np.uint8]:
        return np.asarray(pixels)

    def thumbnails(self, pixels: Pixels) -> NDArray[np.uint8]:
        return activity.thumbnails(np.asarray(pixels))

    def paste(self, source: Pixels, target: Pixels, patches: NDArray[np.int32]) -> None:
        copy_patches(np.asarray(source), np.asarray(target), patches)


def copy_patches(images: Any, canvases: Any, patches: NDArray[np.int32]) -> None:
    """Takes arrays or tensors."""
    for image, x, y, width, height, canvas, to_x, to_y in patches.tolist():
        canvases[canvas, to_y : to_y + height, to_x : to_x + width] = images[
            image, y : y + height, x : x + width
        ]
