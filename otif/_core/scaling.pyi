from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

class YuvScaler:
    def __init__(
        self,
        luma: tuple[int, int],
        chroma: tuple[int, int],
        to: tuple[int, int],
        to_rgb: NDArray[np.float64],
        /,
    ) -> None: ...
    def scale(
        self, planes: Sequence[object], pitches: Sequence[int], out: NDArray[np.uint8], bits: int
    ) -> None: ...
