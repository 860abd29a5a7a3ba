"""What the detector's answers mean for a camera model's tracks.

In close-ups the detector misses small objects and takes many cars for trucks. So they only raise doubts,
and whole frames settle those that matter.
"""

from collections import defaultdict
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from otif.detect.detector import sure_score
from otif.detect.match import LOOSE_IOU
from otif.pipeline.audit.examiner import Answer, Examiner
from otif.pipeline.audit.happenings import Happenings
from otif.pipeline.audit.sizes import could_be, is_far_larger, is_far_smaller
from otif.records.boxes import areas, extents, grown, ious, shared_areas
from otif.records.classes import is_vehicle
from otif.records.detections import Detections
from otif.records.points import TrackPoints
from otif.records.setting import Camera
from otif.track.travel import travels

# Less than one look, so that the detector has the last word.
_OWN_VOTE = 0.9
_PART_OF_AREA, _SHRED_OF_AREA = 0.8, 0.4
_MOSTLY = 0.7
_LEAST_TWIN_FRAMES = 4
_LEAST_IOU_TO_ADOPT = 0.1
_TOUCHING_SHARE_OF_SIDE = 0.15


class Verdict(Enum):
    RIGHT = auto()
    AMENDED = auto()
    ADOPTED = auto()
    MISSED = auto()
    PHANTOM = auto()
    HALF_SEEN = auto()
    """Of a class that the camera model does not know, and cannot follow."""


class Vetting:
    def __init__(self, camera: Camera, happenings: Happenings, examiner: Examiner, threshold: float) -> None:
        self._camera, self._happenings, self._examiner = camera, happenings, examiner
        self._classes = happenings.classes
        self._threshold = threshold
        self._is_kept = np.ones(len(happenings.found), bool)
        self.adopted: list[Detections] = []
        self._labels = happenings.found.labels.copy()
        self._newcomers: dict[str, list[tuple[TrackPoints, float]]] = defaultdict(list)
        """By class, the tracks so far of what the camera model does not know, with the share of it that each boxes."""

    def judge(self, answer: Answer) -> Verdict:
        case, track = answer.case, answer.case.points
        if self._is_second_box(answer):
            self._is_kept[self._happenings.rows_of(track)] = False
            return Verdict.AMENDED
        own = self._classes[track.labels[0]]
        said = self._voted(answer, own, in_close_ups=True)
        is_clear, is_odd = (
            self._examiner.is_clear(case.boxes[0]),
            is_vehicle(own) and is_far_smaller(case.log_size),
        )
        could_be_so = could_be(said, case.log_size)
        is_plain = not is_vehicle(said) and (not is_vehicle(own) or is_odd or (could_be_so and not is_clear))
        is_doubted = (
            (said != own and could_be_so and not is_plain) if answer.matches else (is_odd or is_clear)
        )
        is_doubted = is_doubted and travels(track, self._happenings.size)[0]
        if is_doubted:
            if not (answer := self._examiner.look_again(case)).matches:
                return Verdict.PHANTOM
            said = self._voted(answer, own, in_close_ups=False)
        elif not is_plain:
            said = own
        if said == own:
            return Verdict.RIGHT
        self._labels[self._happenings.rows_of(track)] = self._classes.index(said)
        is_half_seen = said not in self._camera.classes and self._is_half_seen(answer, said)
        return Verdict.HALF_SEEN if is_half_seen else Verdict.AMENDED

    def adopt(self, stray: Answer) -> Verdict:
        """Makes boxes of the changes that a missed object left, sized as the detector saw it."""
        turn, match = next(iter(stray.matches.items()))
        changes, seen_at = stray.case.points, stray.case.boxes[turn]
        overlap = ious(seen_at, match.box)
        fits = len(changes) and overlap >= _LEAST_IOU_TO_ADOPT
        if self._classes[match.label] not in self._camera.classes and (
            not fits or self._examiner.is_clear(match.box)
        ):
            return Verdict.HALF_SEEN
        if not fits:
            return Verdict.MISSED
        # A far smaller box is of a part, such as a rider's trunk, and the change is then the better box.
        shares = (overlap >= LOOSE_IOU) * (match.box - seen_at) / np.tile(extents(seen_at), 2)
        boxes = (changes.boxes + shares * np.tile(extents(changes.boxes), 2)).astype(np.float32)
        scores = np.full(len(changes), sure_score(self._threshold), np.float32)
        labels = np.full(len(changes), match.label, np.int32)
        self.adopted.append(Detections(frame=changes.frame, boxes=boxes, scores=scores, labels=labels))
        return Verdict.ADOPTED

    @property
    def amended(self) -> Detections:
        return replace(self._happenings.found, labels=self._labels).take(self._is_kept)

    def _is_second_box(self, answer: Answer) -> bool:
        """Whether it rides along with a longer track, and the detector sees one large object in the two."""
        track, others = answer.case.points, self._happenings.travellers
        for turn, match in answer.matches.items():
            if areas(answer.case.boxes[turn]) > _PART_OF_AREA * areas(match.box):
                continue
            here = others.take(others.frame == answer.case.frames[turn])
            is_inside = shared_areas(here.boxes, match.box) >= _MOSTLY * areas(here.boxes)
            for number in here.track[is_inside & (ious(here.boxes, match.box) >= LOOSE_IOU)]:
                other = others.take(others.track == number)
                is_longer = np.ptp(other.time_s) > np.ptp(track.time_s)
                if is_longer and _frames_touching(track, other) >= _MOSTLY * len(track):
                    return True
        return False

    def _voted(self, answer: Answer, own: str, in_close_ups: bool) -> str:
        votes = {own: _OWN_VOTE}
        for said in (self._classes[match.label] for match in answer.matches.values()):
            # A usual confusion is believed only of a vehicle whose size speaks for it.
            is_usual = in_close_ups and (own, said) in self._camera.confusions
            if is_usual and not (is_vehicle(said) and is_far_larger(answer.case.log_size)):
                said = own
            votes[said] = votes.get(said, 0) + 1
        return max(votes, key=votes.__getitem__)

    def _is_half_seen(self, answer: Answer, said: str) -> bool:
        """Whether an object of a class that the camera model does not know has several tracks, or half of one."""
        case, track = answer.case, answer.case.points
        share = np.median(
            [areas(case.boxes[turn]) / areas(match.box) for turn, match in answer.matches.items()]
        )
        # People walk side by side, but vehicles of a rare class seldom keep that close.
        has_twin = any(
            (is_vehicle(said) or min(share, other_share) < _PART_OF_AREA)
            and _frames_touching(track, other) >= _LEAST_TWIN_FRAMES
            for other, other_share in self._newcomers[said]
        )
        self._newcomers[said].append((track, float(share)))
        return has_twin or bool(share < _SHRED_OF_AREA)


def _frames_touching(a: TrackPoints, b: TrackPoints) -> int:
    _, in_a, in_b = np.intersect1d(a.frame, b.frame, return_indices=True)
    return int(np.count_nonzero(shared_areas(grown(a.boxes[in_a], _TOUCHING_SHARE_OF_SIDE), b.boxes[in_b])))
