"""The detector on close-ups of many objects at once, each scaled into a tile of a canvas."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from otif.detect.detector import Detector
from otif.records.boxes import areas, centres, extents, shared_areas
from otif.records.detections import Detections
from otif.records.frames import Size
from otif.runtime.engine import BLANK_LEVEL

_TILE_PX = 90
_GUTTER_PX = 4
_VIEW_OF_BOX = 1.6
_MOST_ENLARGED = 2
_LEAST_SHARE_IN_TILE = 0.7


@dataclass(frozen=True)
class CloseUps:
    detector: Detector
    canvas: Size

    @property
    def per_canvas(self) -> int:
        return int(self._grid.prod())

    @property
    def _grid(self) -> NDArray[np.int64]:
        return np.maximum(np.array(self.canvas) // _TILE_PX, 1)

    def detect(self, pictures: Sequence[NDArray[np.uint8]], boxes: NDArray) -> Detections:
        """What lies around a box in each picture, in its pixels. `frame` numbers the pictures."""
        if not len(boxes):
            return Detections()
        pitch = np.array(self.canvas) // self._grid
        inner = pitch - _GUTTER_PX
        sheet, place = np.divmod(np.arange(len(boxes)), self.per_canvas)
        corners = np.column_stack(np.divmod(place, self._grid[0])[::-1]) * pitch + _GUTTER_PX // 2
        limits = np.array(pictures[0].shape[1::-1])
        zoom = np.minimum((inner / (extents(boxes) * _VIEW_OF_BOX + 1)).min(axis=1), _MOST_ENLARGED)
        views = np.minimum(inner / zoom[:, None], limits).astype(int)
        origins = (centres(boxes) - views / 2).clip(0, limits - views).astype(int)
        tiles = np.minimum(np.rint(views * zoom[:, None]), inner).astype(int)

        canvases = np.full((sheet[-1] + 1, self.canvas.height, self.canvas.width, 3), BLANK_LEVEL, np.uint8)
        for i, ((x, y), (left, top)) in enumerate(zip(origins, corners, strict=True)):
            view = Image.fromarray(pictures[i][y : y + views[i, 1], x : x + views[i, 0]])
            tile = view.resize(tiles[i].tolist(), Image.Resampling.BILINEAR)
            canvases[sheet[i], top : top + tile.height, left : left + tile.width] = tile
        found = self.detector.detect(canvases)

        shared = shared_areas(found.boxes[:, None], np.hstack([corners, corners + tiles]))
        shared *= found.frame[:, None] == sheet
        owner = shared.argmax(axis=1)
        scale = views[owner] / tiles[owner]
        mapped = (found.boxes - np.tile(corners[owner], 2)) * np.tile(scale, 2) + np.tile(origins[owner], 2)
        inside = np.flatnonzero(shared.max(axis=1) >= _LEAST_SHARE_IN_TILE * areas(found.boxes))
        placed = replace(found, frame=owner, boxes=mapped.astype(np.float32))
        return placed.take(inside[np.argsort(owner[inside], kind="stable")])
