"""What models are trained on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from otif.records.detections import Detections


@dataclass(frozen=True)
class Labelled:
    """Pictures in order of time, with the reference's boxes."""

    pictures: NDArray[np.uint8]
    clip: NDArray[np.int64]
    """For each picture, the stretch of video that it is from."""
    objects: Detections
    """In the pictures' own pixels; `frame` numbers the pictures."""
    travelling: NDArray[np.bool_]
    """For each box, whether its object travels."""

    def recall(self, is_found: ArrayLike) -> float:
        """Of all boxes or of the travelling ones, whichever is worse, so that parked cars hide no loss."""
        found = np.asarray(is_found)
        return min(float(part.mean()) for part in (found, found[self.travelling]) if len(part))
