"""The camera model in place of the detector."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from otif.detect.backgrounds import with_backgrounds
from otif.detect.detector import Detector, sure_score
from otif.records.boxes import shared_areas
from otif.records.classes import resolve_class
from otif.records.detections import Detections
from otif.records.frames import Frames, Pixels, Size, size_of
from otif.records.setting import Camera
from otif.runtime.engines import Engines

PATCHES_PER_CELL = 2
_WEAK_SHARE_OF_THRESHOLD = 0.6
_LEAST_RIDGE_CELLS, _RIDGE_SHARE = 3, 0.6
_AROUND = np.array([(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1)]).T


def stacked_size(picture: Size) -> Size:
    """A camera model's input: the picture above its background."""
    return Size(picture.width, 2 * picture.height)


@dataclass(frozen=True)
class CameraFinder:
    camera: Camera
    model: Path
    engines: Engines
    detector: Detector
    """Its labels and its scale of scores are kept, so that a span may mix the boxes of both."""

    def find(self, span: Iterable[Frames]) -> Detections:
        runtime = self.engines.runtime
        parts, stacks, pasted = [], None, None
        for frames, background in with_backgrounds(span, runtime):
            size = size_of(frames.pixels)
            if stacks is None:
                stacks = runtime.blank(runtime.batch, stacked_size(size))
            if background is not pasted:
                below = [(0, 0, 0, *size, image, 0, size.height) for image in range(runtime.batch)]
                runtime.paste((pasted := background)[None], stacks, np.array(below, np.int32))
            parts.append(self._find_in(frames, stacks))
        return self.detector.without_duplicates(Detections.concatenate(parts))

    def _find_in(self, frames: Frames, stacks: Pixels) -> Detections:
        size = size_of(frames.pixels)
        above = [(image, 0, 0, *size, image, 0, 0) for image in range(len(frames))]
        self.engines.runtime.paste(frames.pixels, stacks, np.array(above, np.int32))
        (cells,) = self.engines.get(self.model, stacked_size(size)).run(stacks[: len(frames)])
        image, boxes, scores, columns = _peaks(cells, self.camera.threshold * _WEAK_SHARE_OF_THRESHOLD)
        boxes = (boxes * self.camera.patch_px * PATCHES_PER_CELL).clip(0, size * 2).astype(np.float32)
        sure = sure_score(self.camera.threshold)
        scores = np.interp(scores, [0, self.camera.threshold, sure], [0, self.detector.threshold, 1])
        classes = self.detector.classes
        names = (resolve_class(name).find_closest_name(classes) for name in self.camera.classes)
        labels = np.array([classes.index(name) if name else -1 for name in names], np.int32)
        found = Detections(
            frames.numbers,
            frames.times_s,
            frames.numbers[image],
            boxes,
            scores.astype(np.float32),
            labels[columns],
        )
        return found.take(found.labels >= 0)


def _peaks(cells: NDArray[np.float32], least_score: float) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """The image, box in cells, score and class of each peak. Its neighbours have a say in the box."""
    image, y, x = np.nonzero(cells[:, 0] > least_score)
    ys = (y[:, None] + _AROUND[0]).clip(0, cells.shape[2] - 1)
    xs = (x[:, None] + _AROUND[1]).clip(0, cells.shape[3] - 1)
    heights = cells[image[:, None], 0, ys, xs]
    is_peak = heights[:, 4] >= heights.max(axis=1)
    image, ys, xs, weights = image[is_peak], ys[is_peak], xs[is_peak], heights[is_peak] ** 4
    around = cells[image[:, None], :, ys, xs]
    around[..., 1:5] = np.stack([xs, ys] * 2, axis=2) + 0.5 + around[..., 1:5] * [-1, -1, 1, 1]
    mean = np.einsum("pn,pnc->pc", weights / weights.sum(axis=1, keepdims=True), around)
    boxes, scores = mean[:, 1:5], heights[is_peak, 4]
    kept = _join_ridges(cells[:, 0], image, ys[:, 4], xs[:, 4], boxes)
    return image[kept], boxes[kept], scores[kept], mean[kept, 5:].argmax(axis=1)


def _join_ridges(
    heights: NDArray, image: NDArray, y: NDArray, x: NDArray, boxes: NDArray
) -> NDArray[np.bool_]:
    """Two peaks with no valley between them are one long object. The higher stays, and its box takes in both."""
    peaks, is_kept = heights[image, y, x], np.ones(len(image), bool)
    high, low = np.nonzero((image[:, None] == image) & (peaks[:, None] > peaks))
    is_apart = np.maximum(abs(y[high] - y[low]), abs(x[high] - x[low])) >= _LEAST_RIDGE_CELLS
    saddles = heights[image[high], (y[high] + y[low]) // 2, (x[high] + x[low]) // 2]
    is_one = is_apart & (saddles > _RIDGE_SHARE * peaks[low]) & (shared_areas(boxes[high], boxes[low]) > 0)
    is_one &= peaks[low] > _RIDGE_SHARE * peaks[high]
    for first, second in zip(high[is_one], low[is_one], strict=True):
        if is_kept[first]:
            pair, is_kept[second] = boxes[[first, second]], False
            boxes[first] = [*pair[:, :2].min(axis=0), *pair[:, 2:].max(axis=0)]
    return is_kept
