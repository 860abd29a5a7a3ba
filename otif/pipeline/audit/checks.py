"""The audit of one span: which checks are made, and what is to be done again."""

import time
import zlib
from dataclasses import replace
from itertools import compress, pairwise

import numpy as np
from numpy.typing import NDArray

from otif.pipeline.audit.cases import idle_cases, stray_cases, track_cases
from otif.pipeline.audit.examiner import Answer, Examiner
from otif.pipeline.audit.happenings import Happenings
from otif.pipeline.audit.looks import Looks
from otif.pipeline.audit.standing import standing
from otif.pipeline.audit.vetting import Verdict, Vetting
from otif.pipeline.rig import Rig
from otif.pipeline.witness import Witness
from otif.records.audit import Audit
from otif.records.boxes import areas
from otif.records.detections import Detections
from otif.records.intervals import Interval, is_within, joined, without
from otif.records.sampling import Sampling
from otif.records.setting import LOOKS_MODEL, Auditing, Setting
from otif.track.travel import each_track, fast_sides_a_second, travelling
from otif.video.spans import SPAN_S, Span

_STRETCH_S = 10.0
"""The picture is compared with the plan's once in this time."""
_STRAYS_FIRST = 4
_LAST_PLACES_FROM = 0.75
_MARGIN_S = 2.0
_CLOSER_LOOK_EVERY_S = 6.0
_LEAST_AGREEMENT = 0.8
_MOST_UNLINKED_SHARE = 0.2
_LEAST_UNLINKED = 10
_MOST_SIDES_A_STEP = 2.5
_CAUSES = {
    Verdict.MISSED: "an object was missed",
    Verdict.PHANTOM: "a track is of nothing that the detector sees",
}


def with_a_look_at_idle_time(span: Span) -> Span:
    """Adds a frame of the time that was skipped, at another place in each span."""
    if not span.idle_s:
        return span
    random = np.random.default_rng(span.frames[0])
    from_s = random.uniform(*span.idle_s[random.integers(len(span.idle_s))])
    part = span.part(span.sampling.but(idle=None), from_s, from_s + span.sampling.gap_s)
    return replace(span, frames=np.union1d(span.frames, part.frames[:1])) if part else span


def audit_span(
    rig: Rig,
    setting: Setting,
    span: Span,
    found: Detections,
    witness: Witness,
    unusable_s: tuple[Interval, ...],
) -> tuple[Detections, Audit]:
    """The boxes with the detector's corrections, and the parts of the span where they must not be used."""
    started_s = time.perf_counter()
    checks = _Checks(rig, setting, span, found, witness, unusable_s)
    faults = checks.run()
    padded = ((start_s - _MARGIN_S, end_s + _MARGIN_S) for _, (start_s, end_s) in faults)
    inside = joined((max(start_s, span.start_s), min(end_s, span.end_s)) for start_s, end_s in padded)
    return checks.amended(), Audit(
        span_s=(span.start_s, span.end_s),
        objects=checks.objects,
        agreement=checks.agreed / checks.objects if checks.objects else 1.0,
        redone_s=without(inside, unusable_s),
        cause=faults[-1][0] if faults else None,
        elapsed_s=time.perf_counter() - started_s,
    )


_Fault = tuple[str, Interval]


class _Checks:
    def __init__(
        self,
        rig: Rig,
        setting: Setting,
        span: Span,
        found: Detections,
        witness: Witness,
        unusable_s: tuple[Interval, ...],
    ) -> None:
        assert setting.audit
        self._auditing: Auditing = setting.audit
        self._span, self._thumbnails = span, witness.thumbnails
        self._all_s = (span.start_s, span.end_s)
        self._tuned_looks = Looks.from_bytes(rig.models[LOOKS_MODEL])
        self._detector = detector = rig.detector(setting.fallback)
        size = rig.resolution(setting, span.index.video.size)
        self._happenings = Happenings(found, self._thumbnails, size, rig.detector(setting))
        self._examiner = Examiner(
            detector, self._auditing.resolution, self._happenings, witness.pictures, len(rig.wanted)
        )
        is_spoiled = np.isin(found.frames, list(witness.spoiled))
        self._is_usable = ~is_within(found.times_s, unusable_s) & ~is_spoiled
        is_kept = np.isin(found.frames, list(witness.pictures)) & self._is_usable
        self._kept, self._kept_s = found.frames[is_kept], found.times_s[is_kept]
        self._vetting = setting.camera and Vetting(
            setting.camera, self._happenings, self._examiner, detector.threshold
        )
        self._tallies: dict[int, tuple[int, int]] = {}
        self.objects = self.agreed = 0

    def run(self) -> list[_Fault]:
        """No check is made once the whole span must be done again."""
        if not len(self._kept):
            return []
        changed_s, foreign_s = self._compare_looks()
        faults = [("the picture is not the one that was tuned on", stretch_s) for stretch_s in foreign_s]
        if not without([self._all_s], foreign_s):
            return faults
        if self._loses_objects_between_frames():
            return [("objects move too far between frames", self._all_s)]
        for stretch_s in without(changed_s, foreign_s):
            if not self._agrees(self._frames_in(stretch_s, _CLOSER_LOOK_EVERY_S)):
                faults.append(("the picture has changed", stretch_s))
        if not without([self._all_s], joined(stretch_s for _, stretch_s in faults)):
            return faults
        faults += self._examine_objects()
        if faults and faults[-1][1] == self._all_s:
            return faults
        # Frames that were seen whole to settle a doubt stand in for as many routine ones.
        seen = np.array(list(self._examiner.whole), np.int64)
        routine = np.union1d(seen, self._routine_frames()[len(seen) :])
        if not self._agrees(routine, excused=1 + len(seen)) and not self._agrees(
            self._frames_in(self._all_s, _CLOSER_LOOK_EVERY_S)
        ):
            return [("whole frames disagree", self._all_s)]
        return faults

    def amended(self) -> Detections:
        if not self._vetting:
            return self._happenings.found
        found = self._vetting.amended
        seen = Detections.concatenate(list(self._examiner.whole.values()))
        untracked = seen.take(self._examiner.is_sure(seen) & ~self._happenings.is_tracked(seen))
        parts = standing(untracked, found, self._thumbnails)
        return self._detector.without_duplicates(
            Detections.concatenate([found, *self._vetting.adopted, *parts])
        )

    def _compare_looks(self) -> tuple[tuple[Interval, ...], tuple[Interval, ...]]:
        times_s = self._happenings.found.times_s
        edges_s = np.linspace(*self._all_s, max(1, round(np.ptp(self._all_s) / _STRETCH_S)) + 1)
        stretches = {
            (start_s, end_s): rows
            for start_s, end_s in pairwise(edges_s.tolist())
            if len(rows := np.flatnonzero(self._is_usable & (start_s <= times_s) & (times_s <= end_s)))
        }
        looks = Looks.of([self._thumbnails[rows[:: -(-len(rows) // 5)]] for rows in stretches.values()])
        is_changed, is_foreign = self._tuned_looks.compare(looks)
        return joined(compress(stretches, is_changed)), joined(compress(stretches, is_foreign))

    def _loses_objects_between_frames(self) -> bool:
        """At a longer gap than the default: they are linked over long steps, or not at all."""
        found = self._happenings.found
        sampling, period_s = self._span.sampling, self._span.index.period_s
        gap_s = sampling.gap_frames * period_s if sampling.gap_frames else sampling.gap_s
        if gap_s <= max(Sampling().gap_s, period_s):
            return False
        travellers = each_track(travelling(self._happenings.tracks, self._happenings.size))
        if fast_sides_a_second(travellers) * gap_s > _MOST_SIDES_A_STEP:
            return True
        clear = found.take(self._examiner.is_sure(found) & self._examiner.is_clear(found.boxes))
        moving = clear.take(self._happenings.moves(clear))
        unlinked = np.count_nonzero(~self._happenings.is_tracked(moving))
        return bool(unlinked >= max(_LEAST_UNLINKED, _MOST_UNLINKED_SHARE * len(moving)))

    def _routine_frames(self) -> NDArray[np.int64]:
        """Short files and the short spans of a live source are checked by lot, no more often than long ones."""
        start_s, end_s = self._all_s
        lot = np.random.default_rng(zlib.crc32(self._thumbnails[-1])).random()
        count = max(int((end_s - start_s) / self._auditing.every_s + lot), end_s - start_s >= SPAN_S / 2)
        return self._frames_in(self._all_s, (end_s - start_s) / count) if count else self._kept[:0]

    def _frames_in(self, stretch_s: Interval, every_s: float) -> NDArray[np.int64]:
        """From each step of time, the frame in which most is going on."""
        weights = np.zeros(len(self._kept))
        for changes in (self._happenings.changes, self._happenings.unexplained):
            kept = changes.take(np.isin(changes.frame, self._kept))
            np.add.at(weights, np.searchsorted(self._kept, kept.frame), np.sqrt(areas(kept.boxes)))
        rows = np.flatnonzero((stretch_s[0] <= self._kept_s) & (self._kept_s < stretch_s[1]))
        rows = rows[np.argsort(-weights[rows], kind="stable")]
        _, firsts = np.unique((self._kept_s[rows] - stretch_s[0]) // every_s, return_index=True)
        return self._kept[rows[firsts]]

    def _agrees(self, frames: NDArray[np.int64], excused: int = 1) -> bool:
        """An object that differs may just have come into view, or be the doubt that its frame was seen for."""
        for frame in set(frames.tolist()) - set(self._tallies):
            self._tallies[frame] = in_frame, both = self._examiner.tally(frame)
            self.objects += in_frame
            self.agreed += both
        objects, agreed = (sum(self._tallies[frame][side] for frame in frames.tolist()) for side in (0, 1))
        return agreed + excused >= objects or agreed >= _LEAST_AGREEMENT * objects

    def _examine_objects(self) -> list[_Fault]:
        """One canvas holds the chief strays and the least usual tracks.

        More follow for the other strays if one was real, and for the other tracks if one was of nothing or if
        even the most usual on it were amended.
        """
        happenings, examiner, kept = self._happenings, self._examiner, self._kept
        strays = [*idle_cases(happenings, kept, self._span.idle_s), *stray_cases(happenings, kept)]
        # The boxes of any other setting are the detector's own.
        tracks = track_cases(happenings, kept) if self._vetting else []
        cases = [*strays[:_STRAYS_FIRST], *tracks, *strays[_STRAYS_FIRST:]]
        faults: list[_Fault] = []
        differing, is_due = 0, bool(cases)
        while is_due:
            answers, cases = examiner.look_closely(cases[: examiner.per_canvas]), cases[examiner.per_canvas :]
            doubts_strays = doubts_tracks = False
            for place, answer in enumerate(answers):
                if (verdict := self._judge(answer)) is None:
                    continue
                agrees = verdict in (Verdict.RIGHT, Verdict.AMENDED)
                self.objects += 1
                self.agreed += agrees
                differing += not agrees
                if verdict is Verdict.HALF_SEEN:
                    return [("the camera model cannot follow a class that is new to it", self._all_s)]
                if differing > max(1, (1 - _LEAST_AGREEMENT) * len(tracks)):
                    return [("many objects differ", self._all_s)]
                if verdict in _CAUSES:
                    faults.append((_CAUSES[verdict], answer.case.life_s))
                is_late = place >= _LAST_PLACES_FROM * examiner.per_canvas
                doubts_strays |= answer.case.is_stray
                doubts_tracks |= verdict is Verdict.PHANTOM or (is_late and verdict is Verdict.AMENDED)
            if doubts_strays:
                cases.sort(key=lambda case: not case.is_stray)
            is_due = any(doubts_strays if case.is_stray else doubts_tracks for case in cases)
        return faults

    def _judge(self, answer: Answer) -> Verdict | None:
        """None for a stray that is no object."""
        if self._vetting and not answer.case.is_stray:
            return self._vetting.judge(answer)
        if not answer.matches or not (answer := self._examiner.look_again(answer.case)).matches:
            return None
        return self._vetting.adopt(answer) if self._vetting else Verdict.MISSED
