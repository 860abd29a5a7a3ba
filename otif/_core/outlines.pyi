import numpy as np
from numpy.typing import NDArray

BLOCK: int
LEAST_BLOCKS: int

def blocks_with_edges(edges: NDArray[np.float32], /) -> int: ...
def turned(edges: NDArray[np.float32], turn: complex, /) -> NDArray[np.float32]: ...
def fit(
    edges: NDArray[np.float32],
    within: NDArray[np.float32],
    turn: complex,
    shift: complex,
    good_share: float,
    tolerance_px: float,
    /,
) -> tuple[complex, complex, float, float]: ...
