"""The detector on all of each frame."""

from collections.abc import Iterable
from dataclasses import dataclass

from otif.detect.detector import Detector
from otif.records.detections import Detections
from otif.records.frames import Frames


@dataclass(frozen=True)
class WholeFrames:
    detector: Detector

    def find(self, span: Iterable[Frames]) -> Detections:
        return Detections.concatenate(
            [self.detector.detect(frames.pixels).numbered(frames.numbers, frames.times_s) for frames in span]
        )
