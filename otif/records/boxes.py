"""Arithmetic on boxes, which are (left, top, right, bottom) along the last axis. Arguments broadcast."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def extents(boxes: NDArray) -> NDArray:
    """Widths and heights."""
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: NDArray) -> NDArray:
    return (boxes[..., 2:] + boxes[..., :2]) / 2


def areas(boxes: NDArray) -> NDArray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def shared_areas(a: NDArray, b: NDArray) -> NDArray:
    sides = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0)
    return sides[..., 0] * sides[..., 1]


def ious(a: NDArray, b: NDArray) -> NDArray:
    shared = shared_areas(a, b)
    return shared / np.maximum(areas(a) + areas(b) - shared, 1e-9)


def grown(boxes: NDArray, share_of_side: float) -> NDArray:
    margins = extents(boxes) * share_of_side
    return boxes + np.concatenate([-margins, margins], axis=-1)


def scaled(boxes: NDArray, before: Sequence[int], after: Sequence[int]) -> NDArray[np.float32]:
    """From a picture of one width and height to a picture of another."""
    return (boxes * np.tile(np.divide(after, before), 2)).astype(np.float32)
