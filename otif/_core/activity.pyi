from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

THUMBNAIL_STEP: int

def thumbnails(pictures: NDArray[np.uint8], /) -> NDArray[np.uint8]: ...
def median(pictures: Sequence[NDArray[np.uint8]], /) -> NDArray[np.uint8]: ...
def changes(
    pictures: NDArray[np.uint8], background: NDArray[np.uint8], /
) -> tuple[NDArray[np.int64], NDArray[np.float32], NDArray[np.float32]]:
    """For each patch that differs from the background: its picture, its box, and its strength from 1 up."""
