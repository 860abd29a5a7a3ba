"""Regions of frames on canvases. Sizes are (width, height); patches are as `Runtime.paste` takes them."""

import numpy as np
from numpy.typing import NDArray

def lay_out(
    boxes: NDArray[np.float32], frame: tuple[int, int], canvas: tuple[int, int], /
) -> NDArray[np.int32] | None:
    """Pack and Detect's patches of image 0 on canvas 0, or None where it falls back to the whole frame."""

def map_back(
    patches: NDArray[np.int32], boxes: NDArray[np.float32], /
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """The rows of those boxes on canvas 0 whose centre is on a patch, and their places in the frame."""

class Chase:
    """Plans the looks at one span, whose frames it numbers from 0. For one thread."""

    def __init__(
        self,
        frame: tuple[int, int],
        canvas: tuple[int, int],
        families: NDArray[np.int32],
        threshold: float,
        /,
    ) -> None: ...
    def add(
        self, times_s: NDArray[np.float64], is_anchor: NDArray[np.bool_], cells: NDArray[np.bool_] | None, /
    ) -> None: ...
    def anchor_newest(self) -> None: ...
    def plan(self, due: int, max_images: int, /) -> tuple[bool, NDArray[np.int32]]:
        """Whether the next batch is of whole frames, and its patches: none once all before `due` is done."""

    def report(
        self,
        image: NDArray[np.int64],
        boxes: NDArray[np.float32],
        scores: NDArray[np.float32],
        labels: NDArray[np.int32],
        /,
    ) -> None: ...
    def release(
        self, stop: int, /
    ) -> tuple[NDArray[np.int64], NDArray[np.float32], NDArray[np.float32], NDArray[np.int32]]:
        """The frame, box, score and label of all that was found before frame `stop`."""
