import numpy as np
from numpy.typing import NDArray

def select(
    boxes: NDArray[np.float32],
    scores: NDArray[np.float32],
    classes: NDArray[np.int32],
    sum_families: bool,
    min_score: float,
    /,
) -> tuple[NDArray[np.int64], NDArray[np.float32], NDArray[np.float32], NDArray[np.int32]]: ...
def suppress(
    frame: NDArray[np.int64],
    boxes: NDArray[np.float32],
    scores: NDArray[np.float32],
    family: NDArray[np.int32],
    max_iou: float,
    /,
) -> NDArray[np.int64]: ...
def moved(
    boxes: NDArray[np.float32],
    times_s: NDArray[np.float64],
    from_s: NDArray[np.float64],
    matrices: NDArray[np.float64],
    /,
) -> NDArray[np.float32]: ...
