"""Pack and Detect as published: between anchors, a frame is searched only around the last frame's boxes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from otif._core.packing import lay_out, map_back
from otif.detect.canvas_size import canvas_size
from otif.detect.detector import Detector
from otif.records.detections import Detections
from otif.records.frames import Frames, Pixels, size_of
from otif.records.setting import Packing


@dataclass(frozen=True)
class PackAndDetect:
    detector: Detector
    packing: Packing

    def find(self, span: Iterable[Frames]) -> Detections:
        parts: list[Detections] = []
        for frames in span:
            for i in range(len(frames)):
                one = slice(i, i + 1)
                if len(parts) % self.packing.anchor_gap:
                    found = self._find_around(parts[-1].boxes, frames.pixels[one])
                else:
                    found = self.detector.detect(frames.pixels[one])
                parts.append(found.numbered(frames.numbers[one], frames.times_s[one]))
        return Detections.concatenate(parts)

    def _find_around(self, boxes: NDArray[np.float32], picture: Pixels) -> Detections:
        size = canvas_size(self.detector.model, self.packing, size_of(picture))
        patches = lay_out(boxes, size_of(picture), size)
        if patches is None:
            return self.detector.detect(picture)
        if not len(patches):
            return Detections()
        canvas = self.detector.runtime.blank(1, size)
        self.detector.runtime.paste(picture, canvas, patches)
        found = self.detector.detect(canvas)
        rows, in_frame = map_back(patches, found.boxes)
        return replace(found.take(rows), boxes=in_frame)
