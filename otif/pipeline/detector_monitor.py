"""Decides, from one camera's spans in order, when its detector failed to find the objects that moved."""

from collections.abc import Collection
from dataclasses import dataclass

from otif.records.classes import VEHICLES, resolve_class
from otif.records.intervals import Interval, joined
from otif.records.spans import SpanResult


@dataclass(frozen=True)
class DetectorMonitorConfig:
    min_object_count: int = 3
    """This many undetected moving objects are a failure, and so is a single large one."""
    window_s: float = 120.0
    """Once the detector has found an object on the camera, only spans this close together add up."""


DEFAULT_DETECTOR_MONITOR_CONFIG = DetectorMonitorConfig()


class DetectorMonitor:
    """One for each camera. Times are on the camera's timeline, and must increase."""

    def __init__(
        self, model_classes: Collection[str], config: DetectorMonitorConfig = DEFAULT_DETECTOR_MONITOR_CONFIG
    ) -> None:
        self._config = config
        # A working model with no vehicle class is right to ignore traffic.
        self._has_vehicle_class = any(resolve_class(name).is_any_of(*VEHICLES) for name in model_classes)
        self._has_found_objects = False
        self._total_object_count = 0
        self._extent_s: Interval | None = None
        self._recent_object_counts: dict[Interval, int] = {}
        self._failures_s: tuple[Interval, ...] = ()

    def add_span(self, span_s: Interval, result: SpanResult) -> None:
        """Record the `result` of the next span, which covers `span_s`."""
        if result.shows_working_detector:
            self._has_found_objects = True
            self._recent_object_counts.clear()
        if (motion := result.notes.undetected_motion) is None:
            return
        start_s, end_s = span_s
        self._extent_s = (self._extent_s or span_s)[0], end_s
        min_object_count = self._config.min_object_count
        object_count = max(motion.object_count, min_object_count * motion.large_object_count)
        self._total_object_count += object_count
        if not (object_count and self._has_vehicle_class):
            return
        self._recent_object_counts = {
            interval_s: count
            for interval_s, count in self._recent_object_counts.items()
            if start_s - interval_s[1] < self._config.window_s
        } | {span_s: object_count}
        if sum(self._recent_object_counts.values()) >= min_object_count:
            self._failures_s = joined([*self._failures_s, (min(self._recent_object_counts)[0], end_s)])

    def get_failures_s(self, start_s: float, end_s: float) -> tuple[Interval, ...]:
        """Return the failures known so far between `start_s` and `end_s`, on the camera's timeline.

        A detector that has failed and has never found an object has failed in all of the camera's video.
        """
        failures_s = self._failures_s
        has_failed = self._total_object_count >= self._config.min_object_count
        if self._extent_s and has_failed and not self._has_found_objects:
            failures_s = (self._extent_s,)
        clipped_s = ((max(from_s, start_s), min(until_s, end_s)) for from_s, until_s in failures_s)
        return tuple((from_s, until_s) for from_s, until_s in clipped_s if from_s < until_s)

    def discard_before(self, time_s: float) -> None:
        """Drop the failures that end before `time_s`, which bounds a stream's memory."""
        self._failures_s = tuple(interval_s for interval_s in self._failures_s if interval_s[1] >= time_s)
