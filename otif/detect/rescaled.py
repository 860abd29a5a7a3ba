"""Runs an alternative detector on the score scale of the reference detector."""

from dataclasses import replace

import numpy as np

from otif.detect.detector import Detector
from otif.records.detections import Detections
from otif.records.frames import Pixels
from otif.runtime.engines import Engines


class RescaledDetector(Detector):
    """Maps the scores of `source` piecewise linearly, so that one tracker can read the boxes of two detectors.

    `source.threshold` becomes `threshold`; the scores 0 and 1 are unchanged.
    """

    def __init__(self, source: Detector, engines: Engines, threshold: float) -> None:
        super().__init__(source.model, engines, source.classes, threshold)
        self._source = source

    def detect(self, pixels: Pixels) -> Detections:
        detections = self._source.detect(pixels)
        scores = np.interp(detections.scores, [0, self._source.threshold, 1], [0, self.threshold, 1])
        return replace(detections, scores=scores.astype(np.float32))
