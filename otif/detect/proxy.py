"""OTIF's segmentation proxy: which cells of a frame hold an object."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from otif.records.frames import Pixels, Size
from otif.records.setting import Proxy
from otif.runtime.engines import Engines

CELL_PX = 32
_PAPER_RESOLUTIONS = (Size(640, 352), Size(416, 256), Size(320, 192), Size(224, 128), Size(160, 96))


def proxy_resolutions(frame: Size) -> list[Size]:
    """The paper's five areas in the frame's shape, from the largest down, and no larger than the frame."""
    largest_px = math.prod(_PAPER_RESOLUTIONS[0])
    scales = (math.sqrt(math.prod(size) / max(largest_px, math.prod(frame))) for size in _PAPER_RESOLUTIONS)
    sizes = (Size(*(max(1, round(side * scale / CELL_PX)) * CELL_PX for side in frame)) for scale in scales)
    return list(dict.fromkeys(sizes))


@dataclass(frozen=True)
class CellClassifier:
    proxy: Proxy
    model: Path
    engines: Engines

    def scores(self, pixels: Pixels) -> NDArray[np.float32]:
        """Probabilities as (frames, rows, columns), on a grid that spans the frame evenly."""
        engine = self.engines.get(self.model, self.proxy.resolution)
        return engine.run(self.engines.runtime.resize(pixels, self.proxy.resolution))[0]

    def cells(self, pixels: Pixels) -> NDArray[np.bool_]:
        return self.scores(pixels) > self.proxy.threshold
