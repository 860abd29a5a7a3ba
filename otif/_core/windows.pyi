"""Cells and the windows that cover them. A grid spans its frame evenly; cells are (images, rows, columns)."""

import numpy as np
from numpy.typing import NDArray

def mark_cells(
    image: NDArray[np.int64],
    boxes: NDArray[np.float32],
    image_count: int,
    frame_width: int,
    frame_height: int,
    columns: int,
    rows: int,
) -> NDArray[np.bool_]:
    """The cells that share area with a box."""

def cover(
    cells: NDArray[np.bool_],
    frame_width: int,
    frame_height: int,
    sizes: NDArray[np.int32],
    seconds: NDArray[np.float64],
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Windows as (image, size index, x, y) in order of image, and each positive cell's window (else -1).

    `sizes` are (width, height) and include the whole frame. Cells that touch share a window.
    """

def choose_sizes(
    cells: NDArray[np.bool_],
    frame_width: int,
    frame_height: int,
    candidates: NDArray[np.int32],
    seconds: NDArray[np.float64],
    count: int,
) -> NDArray[np.int32]:
    """Up to `count` rows of `candidates`: the whole frame, then greedily while a size saves time."""
