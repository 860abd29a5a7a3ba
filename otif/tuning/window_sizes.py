"""Chooses W from sizes at which the detector's time and recall have been measured."""

import logging
import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from otif._core.windows import choose_sizes
from otif.detect.detector import Detector, sure_score
from otif.detect.model import SIDE_STEP_PX
from otif.detect.windows import CropBatch
from otif.evaluate.detections import match_detections
from otif.records.boxes import extents
from otif.records.frames import Size, size_of
from otif.records.setting import Window
from otif.tuning.clock import better_of_two_s

log = logging.getLogger(__name__)

WINDOW_COUNT = 3
MIN_RECALL = 0.95
_SQUARE_SIDES_PX = (128, 192, 256, 320, 384, 448, 512, 640, 768)
_CROPS = 48
_MAX_ROUNDS = 4
_SHIFT_PX = 13
_LEAST_STEADINESS = 0.8


@dataclass(frozen=True)
class _Measured:
    seconds: float
    recall: float


class WindowSizes:
    """A detector can miss in a small crop what it finds in the frame, so each size must prove itself."""

    def __init__(self, detector: Detector, pictures: NDArray[np.uint8], wanted_count: int) -> None:
        self._detector, self._pictures = detector, pictures
        self._frame = size_of(pictures)
        found = replace(detector.detect(pictures), **_numbered(len(pictures)))
        self._sure = found.take(
            (found.scores >= sure_score(detector.threshold)) & (found.labels < wanted_count)
        )
        self._steadiness = self._recall_after_a_shift()
        self._measured = {self._frame: _Measured(self._seconds(self._frame), 1.0)}
        self._least_side_px = self._least_square_side()

    def choose(self, cells: NDArray[np.bool_]) -> tuple[Window, ...]:
        """The whole frame first. Estimated times only say which sizes to measure next."""
        for _ in range(_MAX_ROUNDS):
            unmeasured = set(self._greedy(cells, self._candidates())) - set(self._measured)
            if not unmeasured:
                break
            for size in sorted(unmeasured):
                self._measure(size)
        eligible = [size for size, measured in self._measured.items() if measured.recall >= MIN_RECALL]
        return tuple(
            Window(size=size, seconds=self._measured[size].seconds) for size in self._greedy(cells, eligible)
        )

    def _greedy(self, cells: NDArray[np.bool_], sizes: list[Size]) -> list[Size]:
        by_area = sorted((math.prod(size), measured.seconds) for size, measured in self._measured.items())
        estimates = np.interp([math.prod(size) for size in sizes], *np.transpose(by_area))
        seconds = [
            self._measured[size].seconds if size in self._measured else estimate
            for size, estimate in zip(sizes, estimates, strict=True)
        ]
        chosen = choose_sizes(cells, *self._frame, np.array(sizes, np.int32), np.array(seconds), WINDOW_COUNT)
        return [sizes[i] for i in chosen]

    def _candidates(self) -> list[Size]:
        failed = [size for size, measured in self._measured.items() if measured.recall < MIN_RECALL]
        passed = [size for size in self._measured if size not in failed]
        least = self._clamped(self._least_side_px)
        shortest = self._clamped(self._least_side_px * 3 // 4)
        sides = ((*range(SIDE_STEP_PX, side, SIDE_STEP_PX), side) for side in self._frame)
        untried = (
            size
            for size in (Size(*pair) for pair in product(*sides))
            if math.prod(size) >= math.prod(least)
            and size.width >= shortest.width
            and size.height >= shortest.height
            # A size barely larger than one that failed is not worth compiling.
            and not any(max(np.subtract(size, other)) <= SIDE_STEP_PX for other in failed)
        )
        return list(dict.fromkeys([*passed, *untried]))

    def _clamped(self, side_px: int) -> Size:
        return Size(*(min(side_px, side) for side in self._frame))

    def _least_square_side(self) -> int:
        """A bisection, since recall grows with the size."""
        sides = [side for side in _SQUARE_SIDES_PX if side >= self._detector.model.recipe.min_side_px]
        sides = [*(side for side in sides if side < max(self._frame)), max(self._frame)]
        return sides[
            bisect_left(sides, True, key=lambda side: self._measure(self._clamped(side)).recall >= MIN_RECALL)
        ]

    def _measure(self, size: Size) -> _Measured:
        if size not in self._measured:
            recall = self._recall(size) / self._steadiness
            measured = self._measured[size] = _Measured(self._seconds(size), recall)
            log.info("  window %s: %.1f ms, recall %.2f", size, measured.seconds * 1000, recall)
        return self._measured[size]

    def _seconds(self, size: Size) -> float:
        """The better of two full batches, after a single crop that loads the engine."""
        runtime = self._detector.runtime
        crops = runtime.blank(runtime.batch, size)
        patches = [(i % len(self._pictures), 0, 0, *size, i, 0, 0) for i in range(runtime.batch)]
        runtime.paste(self._pictures, crops, np.array(patches, np.int32))
        self._detector.detect(crops[:1])
        return better_of_two_s(lambda: self._detector.detect(crops)) / runtime.batch

    def _recall(self, size: Size) -> float:
        """The share of sure boxes that are found again in crops, each placed around one of them."""
        sure, random = self._sure, np.random.default_rng(0)
        slack = size - extents(sure.boxes)
        rows = random.permutation(np.flatnonzero((slack > 0).all(axis=1)))[:_CROPS]
        if not len(rows):
            return 0.0
        corners = sure.boxes[rows, :2] - slack[rows] * random.uniform(0.25, 0.75, (len(rows), 2))
        corners = corners.astype(np.int32).clip(0, np.subtract(self._frame, size))
        batch = CropBatch(self._detector, size)
        batch.add(self._pictures, np.column_stack([sure.frame[rows], corners]), np.arange(len(rows)))
        found = batch.finish()

        crop, row = np.nonzero(sure.frame[rows, None] == sure.frame)
        boxes = (sure.boxes[row] - np.tile(corners[crop], 2)).astype(np.float32)
        expected = replace(sure.take(row), frame=crop, boxes=boxes, **_numbered(len(rows)))
        expected = expected.take(((boxes >= 0) & (boxes <= size * 2)).all(axis=1))
        return match_detections(replace(found, **_numbered(len(rows))), expected).recall

    def _recall_after_a_shift(self) -> float:
        """What a window is held to, since the detector loses some boxes on any change of view."""
        shifted = np.pad(self._pictures, ((0, 0), (_SHIFT_PX, 0), (_SHIFT_PX, 0), (0, 0)), "edge")
        found = self._detector.detect(np.ascontiguousarray(shifted[:, :-_SHIFT_PX, :-_SHIFT_PX]))
        found = replace(found, boxes=found.boxes - _SHIFT_PX, **_numbered(len(shifted)))
        in_view = (self._sure.boxes[:, 2:] - self._frame).max(axis=1) <= -_SHIFT_PX
        return max(match_detections(found, self._sure.take(in_view)).recall, _LEAST_STEADINESS)


def _numbered(count: int) -> dict[str, Any]:
    """The fields that say which pictures were looked at."""
    return {"frames": np.arange(count), "times_s": np.zeros(count)}
