"""The detector on windows that cover the cells which the proxy marks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from otif._core.windows import cover
from otif.detect.detector import Detector
from otif.detect.proxy import CellClassifier
from otif.records.boxes import centres
from otif.records.detections import Detections
from otif.records.frames import Frames, Pixels, Size, size_of
from otif.records.setting import Window

_EDGE_PX = 2


def window_arrays(windows: Sequence[Window]) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Sizes and times as the kernels take them."""
    return np.array([w.size for w in windows], np.int32), np.array([w.seconds for w in windows])


class CropBatch:
    """Gathers crops of one size from any frames, and runs the detector on each full batch."""

    def __init__(self, detector: Detector, size: Size) -> None:
        self._detector, self._size = detector, size
        self._capacity = detector.runtime.batch
        self._pixels = detector.runtime.blank(self._capacity, size)
        self._ids: list[int] = []
        self._found: list[Detections] = []

    def add(self, pixels: Pixels, crops: NDArray[np.int32], ids: NDArray[np.int64]) -> None:
        """A crop is (image, x, y)."""
        while len(crops):
            used = len(self._ids)
            count = min(self._capacity - used, len(crops))
            patches = np.zeros((count, 8), np.int32)
            patches[:, :3], patches[:, 3:5] = crops[:count], self._size
            patches[:, 5] = used + np.arange(count)
            self._detector.runtime.paste(pixels, self._pixels, patches)
            self._ids += ids[:count].tolist()
            crops, ids = crops[count:], ids[count:]
            if len(self._ids) == self._capacity:
                self._run()

    def finish(self) -> Detections:
        """Boxes in their crop's pixels, with the crop's id as `frame`."""
        if self._ids:
            self._run()
        return Detections.concatenate(self._found)

    def _run(self) -> None:
        found = self._detector.detect(self._pixels[: len(self._ids)])
        self._found.append(replace(found, frame=np.array(self._ids)[found.frame]))
        self._ids = []


@dataclass(frozen=True)
class ProxyWindows:
    detector: Detector
    proxy: CellClassifier
    windows: Sequence[Window]

    def find(self, span: Iterable[Frames]) -> Detections:
        sizes, seconds = window_arrays(self.windows)
        batches = [CropBatch(self.detector, window.size) for window in self.windows]
        numbers, times_s, placements, owners = [], [], [], []
        frame_count = window_count = 0
        for frames in span:
            placed, owner = cover(self.proxy.cells(frames.pixels), *size_of(frames.pixels), sizes, seconds)
            for size_index, batch in enumerate(batches):
                rows = np.flatnonzero(placed[:, 1] == size_index)
                batch.add(frames.pixels, placed[rows][:, [0, 2, 3]], window_count + rows)
            placed[:, 0] += frame_count
            numbers.append(frames.numbers)
            times_s.append(frames.times_s)
            placements.append(placed)
            owners.append(np.where(owner < 0, -1, owner + window_count))
            frame_count += len(frames)
            window_count += len(placed)
        if not numbers:
            return Detections()
        found = Detections.concatenate([batch.finish() for batch in batches])
        found = _in_frames(found, np.concatenate(placements), np.concatenate(owners), sizes)
        return self.detector.without_duplicates(
            found.numbered(np.concatenate(numbers), np.concatenate(times_s))
        )


def _in_frames(found: Detections, placed: NDArray, owner: NDArray, sizes: NDArray[np.int32]) -> Detections:
    """Moves boxes from windows to frames. A box stays only with the window that was placed for it."""
    frame_size, grid = sizes[0], np.array(owner.shape[:0:-1])
    image, origin = placed[found.frame, 0], placed[found.frame, 2:]
    far_corner = origin + sizes[placed[found.frame, 1]]
    boxes = found.boxes + np.tile(origin, 2).astype(np.float32)
    column, row = np.minimum(centres(boxes) * grid // frame_size, grid - 1).astype(int).T
    cell_owner = owner[image, row, column]
    is_cut = (
        ((boxes[:, :2] < origin + _EDGE_PX) & (origin > 0))
        | ((boxes[:, 2:] > far_corner - _EDGE_PX) & (far_corner < frame_size))
    ).any(axis=1)
    # A whole object in a cell that the proxy missed is nobody's, and worth keeping.
    kept = (cell_owner == found.frame) | ((cell_owner < 0) & ~is_cut)
    return replace(found, frame=image.astype(np.int64), boxes=boxes).take(kept)
