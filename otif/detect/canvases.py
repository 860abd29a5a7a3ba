"""The detector on canvases that hold regions of many frames."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from otif._core.packing import Chase
from otif.detect.canvas_size import canvas_size
from otif.detect.detector import Detector
from otif.detect.proxy import CellClassifier
from otif.records.detections import Detections
from otif.records.frames import Frames, Pixels, Size, size_of
from otif.records.setting import Packing

# The more frames are held, the more chains are open at once, and the fuller canvases and batches get.
_HELD_BYTES = 256 << 20
_MIN_HELD_FRAMES = 16

_Held = deque[tuple[int, Frames]]
"""Batches of frames, each with the place of its first frame in the span."""


@dataclass(frozen=True)
class PackedCanvases:
    detector: Detector
    packing: Packing
    proxy: CellClassifier | None = None

    def find(self, span: Iterable[Frames]) -> Detections:
        return self.detector.without_duplicates(Detections.concatenate(list(self._find_by_batch(iter(span)))))

    def _find_by_batch(self, span: Iterator[Frames]) -> Iterator[Detections]:
        if (first := next(span, None)) is None:
            return
        size = size_of(first.pixels)
        chase = Chase(size, self._canvas(size), self.detector.families, self.detector.threshold)
        capacity = max(_HELD_BYTES // math.prod(first.pixels.shape[1:]), _MIN_HELD_FRAMES)
        held: _Held = deque()
        count = 0
        for frames in chain([first], span):
            is_anchor = np.arange(count, count + len(frames)) % self.packing.anchor_gap == 0
            chase.add(frames.times_s, is_anchor, self.proxy.cells(frames.pixels) if self.proxy else None)
            held.append((count, frames))
            count += len(frames)
            while len(held) > 1 and count - held[1][0] >= capacity:
                # Chains run back into the oldest batch from as far as the next anchor.
                self._settle(chase, held, held[1][0] + min(self.packing.anchor_gap, capacity - 1))
                yield _released(chase, *held.popleft())
        chase.anchor_newest()
        self._settle(chase, held, count)
        yield from (_released(chase, *batch) for batch in held)

    def _canvas(self, frame: Size) -> Size:
        return canvas_size(self.detector.model, self.packing, frame)

    def _settle(self, chase: Chase, held: _Held, due: int) -> None:
        """Runs the detector until no frame before `due` waits for a look."""
        size = size_of(held[0][1].pixels)
        while True:
            are_whole, patches = chase.plan(due, self.detector.runtime.batch)
            if not len(patches):
                return
            found = self.detector.detect(
                self._pasted(held, patches, size if are_whole else self._canvas(size))
            )
            chase.report(found.frame, found.boxes, found.scores, found.labels)

    def _pasted(self, held: _Held, patches: NDArray[np.int32], size: Size) -> Pixels:
        runtime = self.detector.runtime
        pictures = runtime.blank(int(patches[:, 5].max()) + 1, size)
        for start, frames in held:
            own = patches[(start <= patches[:, 0]) & (patches[:, 0] < start + len(frames))]
            if len(own):
                own[:, 0] -= start
                runtime.paste(frames.pixels, pictures, own)
        return pictures


def _released(chase: Chase, start: int, frames: Frames) -> Detections:
    places, boxes, scores, labels = chase.release(start + len(frames))
    return Detections(frames.numbers, frames.times_s, frames.numbers[places - start], boxes, scores, labels)
