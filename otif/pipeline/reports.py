"""Turns a stream's detected pieces and gaps, in order, into tracks and coverage."""

import logging
from itertools import pairwise
from typing import NamedTuple

from otif.pipeline.clip import Clip
from otif.pipeline.detector_monitor import DetectorMonitor
from otif.pipeline.lanes import Detected, Outcome
from otif.pipeline.resizing import at_another_size
from otif.pipeline.rig import Rig
from otif.pipeline.tracking import Tracking
from otif.pipeline.view import ViewFollower
from otif.records.frames import Size
from otif.records.intervals import Interval, joined, total_s
from otif.records.points import TrackPoints
from otif.records.setting import Setting
from otif.records.stretch import SEEN, Stretch
from otif.records.view import ROUNDING_S
from otif.store.manifest import describe_detector_failure
from otif.video.live.pieces import Gap

log = logging.getLogger(__name__)

_REMEMBERED_S = 3600.0  # Beyond `hold_s`; longer than the tracker or the refiner holds a point.


class Report(NamedTuple):
    """Of one tracker, at one frame size."""

    frame_size: Size | None
    ended: TrackPoints
    unfinished: TrackPoints = TrackPoints()
    """The older points of tracks that are still open."""
    coverage: tuple[Stretch, ...] = ()


class Reporter:
    """No track runs through a gap or a change of frame size."""

    def __init__(self, name: str, rig: Rig, setting: Setting, tuned_size: Size | None, hold_s: float) -> None:
        self._name, self._rig, self._setting = name, rig, setting
        self._tuned_size, self._hold_s = tuned_size, hold_s
        self._size: Size | None = None
        self._tracking = Tracking(rig, setting, hold_s)
        self._monitor = DetectorMonitor(rig.model.column_classes)
        self.undetected_s = 0.0
        """The total time that was reported as unusable because the detector found nothing."""

    def read(self, outcome: Outcome) -> list[Report]:
        if isinstance(outcome, Gap):
            gap = Stretch(outcome.start_s, outcome.end_s, outcome.cause)
            return [self.finish()._replace(coverage=(gap,))]
        video = outcome.span.index.video
        earlier = [] if video.size == self._size else [self._resize(video.size)]
        self._view.forget(outcome.piece.start_s - self._hold_s - _REMEMBERED_S)
        clip = Clip(video, frame_offset=outcome.piece.first_frame, view=self._view)
        ended, unfinished = self._tracking.read(clip, outcome.span, outcome.result)
        coverage = self._coverage(outcome, self._check_detector(outcome))
        return [*earlier, Report(self._size, ended, unfinished, coverage)]

    def finish(self) -> Report:
        return Report(self._size, self._tracking.finish())

    def _resize(self, size: Size) -> Report:
        last, setting = self.finish(), self._setting
        if self._tuned_size not in (None, size):
            log.warning("%s is %s, but its plan was tuned for %s.", self._name, size, self._tuned_size)
            setting = at_another_size(setting)
        self._size, self._view = size, ViewFollower(size)
        self._tracking = Tracking(self._rig, setting, self._hold_s)
        return last

    def _check_detector(self, detected: Detected) -> tuple[Interval, ...]:
        """Return the time in `detected` in which the detector failed. Only the first failure is logged."""
        start_s, end_s = detected.piece.start_s, detected.piece.end_s
        self._monitor.discard_before(start_s)
        self._monitor.add_span((start_s, end_s), detected.result)
        failures_s = self._monitor.get_failures_s(start_s, end_s)
        if failures_s and not self.undetected_s:
            log.warning("%s", describe_detector_failure(f"{self._name} from {start_s:.1f} s"))
        self.undetected_s += total_s(failures_s)
        return failures_s

    def _coverage(self, detected: Detected, failures_s: tuple[Interval, ...]) -> tuple[Stretch, ...]:
        start_s, end_s = detected.piece.start_s, detected.piece.end_s
        shifts, unusable_s = self._view.between(start_s, end_s)
        lost: dict[str, tuple[Interval, ...]] = {
            "no frames": joined(detected.result.notes.missing_s),
            "unusable": joined([*failures_s, *((start_s + a, start_s + b) for a, b in unusable_s)]),
        }
        views = {start_s + shift.from_s: shift.to_first_view for shift in shifts}
        edges_s = {*views, *(edge_s for intervals in lost.values() for pair in intervals for edge_s in pair)}
        inner_s = sorted(edge_s for edge_s in edges_s if start_s + ROUNDING_S < edge_s < end_s - ROUNDING_S)
        stretches = []
        for from_s, until_s in pairwise([start_s, *inner_s, end_s]):
            middle_s = (from_s + until_s) / 2
            causes = (
                cause
                for cause in lost
                if any(first_s <= middle_s < last_s for first_s, last_s in lost[cause])
            )
            view = next((views[since_s] for since_s in reversed(views) if since_s <= middle_s), None)
            stretches.append(Stretch(from_s, until_s, next(causes, SEEN), view))
        return tuple(stretches)
