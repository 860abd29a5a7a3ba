"""Asks the detector about a span's objects and frames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from otif.detect.close_ups import CloseUps
from otif.detect.detector import Detector, sure_score
from otif.detect.match import LOOSE_IOU, Match, match_at, nested
from otif.pipeline.audit.cases import Case
from otif.pipeline.audit.happenings import Happenings
from otif.records.boxes import areas, ious, scaled
from otif.records.detections import Detections
from otif.records.frames import Pixels, Size

_MOST_CLOSE_UPS_A_CASE = 3
_PLACES_OF_WHOLE_FRAMES = (0, 0.25, 0.5)
_CLEAR_SIDE_OF_FRAME = 0.045
"""The detector itself comes and goes on objects smaller than this."""


@dataclass(frozen=True)
class Answer:
    """What the detector found at a track, or what it found of a stray that no track follows."""

    case: Case
    matches: dict[int, Match] = field(default_factory=dict)
    """By the place of the frame among the case's."""


class Examiner:
    def __init__(
        self,
        detector: Detector,
        resolution: Size,
        happenings: Happenings,
        pictures: Mapping[int, NDArray[np.uint8]],
        wanted_classes: int,
    ) -> None:
        self._detector, self._resolution = detector, resolution
        self._happenings, self._pictures, self._wanted_classes = happenings, pictures, wanted_classes
        self._close_ups = CloseUps(detector, resolution)
        self.per_canvas = self._close_ups.per_canvas
        self.whole: dict[int, Detections] = {}
        """What the detector found in each frame that it has seen whole."""

    def is_clear(self, boxes: NDArray) -> NDArray[np.bool_]:
        return areas(boxes) >= (_CLEAR_SIDE_OF_FRAME * max(self._happenings.size)) ** 2

    def is_sure(self, seen: Detections) -> NDArray[np.bool_]:
        return (seen.scores >= sure_score(self._detector.threshold)) & (seen.labels < self._wanted_classes)

    def look_closely(self, cases: Sequence[Case]) -> list[Answer]:
        """At most `per_canvas` cases on one canvas. Tiles to spare go to further close-ups."""
        answers = [Answer(case) for case in cases]
        turns = range(_MOST_CLOSE_UPS_A_CASE)
        looks = [(a, turn) for turn in turns for a in answers if turn < len(a.case.frames)][: self.per_canvas]
        frames = np.array([answer.case.frames[turn] for answer, turn in looks], np.int64)
        boxes = np.array([answer.case.boxes[turn] for answer, turn in looks])
        seen = self._close_ups.detect([self._pictures[frame] for frame in frames.tolist()], boxes)
        for tile, (answer, turn) in enumerate(looks):
            here = seen.take(seen.frame == tile)
            self._note(answer, turn, replace(here, frame=frames[here.frame]))
        return answers

    def look_again(self, case: Case) -> Answer:
        """In whole frames, where the detector is at its best, until it finds an object there."""
        answer = Answer(case)
        # The largest views may all be of one bad moment, such as a smear, so the others are spread.
        for turn in dict.fromkeys(int(share * len(case.frames)) for share in _PLACES_OF_WHOLE_FRAMES):
            self._note(answer, turn, self._see_whole(int(case.frames[turn])))
            if answer.matches:
                break
        return answer

    def tally(self, frame: int) -> tuple[int, int]:
        """Of the clear, moving objects that either side has in a whole frame: how many, and how many both have."""
        seen, travellers = self._see_whole(frame), self._happenings.travellers
        moving = seen.take(self.is_sure(seen) & self.is_clear(seen.boxes) & self._happenings.moves(seen))
        ours = travellers.boxes[(travellers.frame == frame) & self.is_clear(travellers.boxes)]
        phantoms = int((ious(ours[:, None], seen.boxes).max(axis=1, initial=0) < LOOSE_IOU).sum())
        return len(moving) + phantoms, int(self._happenings.is_tracked(moving).sum())

    def _see_whole(self, frame: int) -> Detections:
        if frame not in self.whole:
            pixels: Pixels = self._pictures[frame][None]
            size = self._happenings.size
            if size != self._resolution:
                pixels = self._detector.runtime.resize(pixels, self._resolution)
            seen = self._detector.detect(pixels)
            boxes = scaled(seen.boxes, self._resolution, size)
            self.whole[frame] = replace(seen, frame=seen.frame + frame, boxes=boxes)
        return self.whole[frame]

    def _note(self, answer: Answer, turn: int, seen: Detections) -> None:
        box = answer.case.boxes[turn]
        if not answer.case.is_stray:
            if match := match_at(seen, box, self._detector.classes):
                answer.matches[turn] = match
            return
        seen = seen.take(nested(seen.boxes, box) & self.is_sure(seen))
        if len(missed := seen.take(~self._happenings.is_followed(seen))):
            answer.matches[turn] = Match(int(missed.labels[0]), missed.boxes[0])
