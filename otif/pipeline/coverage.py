"""Sums up, span by span, what was and was not seen of one input."""

from collections.abc import Iterable

from otif.pipeline.detector_monitor import DetectorMonitor
from otif.pipeline.loop import Step
from otif.pipeline.timeline import Placed
from otif.pipeline.view import ViewFollower
from otif.records.audit import Audit
from otif.records.frames import Size
from otif.records.intervals import Interval, joined, total_s, without
from otif.store.manifest import Input, describe_detector_failure
from otif.video.source import DeletedSource


class Coverage:
    """It keeps no index, so a month of them is small. Like audits are merged up to a length of `audit_s`."""

    def __init__(self, camera: str, placed: Placed, resolution: Size, audit_s: float = 0.0) -> None:
        clip, index = placed.clip, placed.clip.index
        self._input = Input(
            path=clip.video.source.location,
            camera=camera,
            clock=placed.clock,
            offset_s=clip.offset_s,
            frame_size=clip.video.size,
            resolution=resolution,
            frame_count=len(index) if index else 0,
            duration_s=index.duration_s if index else 0.0,
            repeated_s=placed.repeated_s,
        )
        promised_s = index.promised_end_s if index else clip.video.stated_duration_s or 0.0
        self._missing = [(max(self._input.duration_s, clip.from_s), min(promised_s, clip.until_s))]
        self._asked: list[Interval] = []
        self._idle: list[Interval] = []
        self._audits: list[Audit] = []
        self._audit_s = audit_s
        self._decoders: dict[str, None] = {}
        self._frames_looked_at = 0
        self._has_working_detector = False
        self._error: str | None = None
        self._is_deleted = isinstance(clip.video.source, DeletedSource)

    def add(self, step: Step) -> None:
        if step.error and not self._is_deleted:  # No later call could put that right.
            self._error = str(step.error)
        if step.span is None:
            return
        self._asked.append((step.span.start_s, step.span.end_s))
        if step.result is None:
            self._missing.append(self._asked[-1])
            return
        notes = step.result.notes
        self._missing += notes.missing_s
        self._idle += notes.idle_s
        self._decoders[notes.decoder] = None
        self._frames_looked_at += len(step.result.detections.frames)
        self._has_working_detector |= step.result.shows_working_detector
        if notes.audit:
            self._add_audit(notes.audit)

    def summary(self, view: ViewFollower, monitor: DetectorMonitor) -> Input:
        """Call it once `view` and `monitor` have read all of the camera: later spans can change their results."""
        entry, asked, missing = self._input, _tidy(self._asked), _tidy(self._missing)
        input_s = entry.offset_s, entry.offset_s + entry.duration_s
        shifts, unusable = view.between(*input_s)
        read = without(asked, missing)
        visible = _tidy(without(read, _tidy(unusable)))
        failures = ((a - entry.offset_s, b - entry.offset_s) for a, b in monitor.get_failures_s(*input_s))
        covered = without(visible, _tidy(failures))
        unusable = without(read, covered)
        entry = entry.but(undetected_s=without(visible, covered))
        error = self._error
        if entry.undetected_s and not (error or self._has_working_detector):
            error = describe_detector_failure(entry.path, total_s(entry.undetected_s))
        return entry.but(
            error=error,
            frames_looked_at=self._frames_looked_at,
            covered_s=covered,
            missing_s=missing,
            unusable_s=unusable,
            idle_s=without(_tidy(self._idle), joined([*missing, *unusable])),
            shifts=shifts,
            audits=self._audits,
            decoders=tuple(self._decoders),
        )

    def _add_audit(self, audit: Audit) -> None:
        last = self._audits[-1] if self._audits else None
        if last and last.cause == audit.cause and audit.span_s[1] - last.span_s[0] <= self._audit_s:
            objects, agreed = (
                last.objects + audit.objects,
                sum(a.agreement * a.objects for a in (last, audit)),
            )
            self._audits[-1] = last.but(
                span_s=(last.span_s[0], audit.span_s[1]),
                objects=objects,
                agreement=min(agreed / objects, 1) if objects else min(last.agreement, audit.agreement),
                redone_s=joined([*last.redone_s, *audit.redone_s]),
                elapsed_s=last.elapsed_s + audit.elapsed_s,
            )
        else:
            self._audits.append(audit)


def _tidy(intervals: Iterable[Interval]) -> tuple[Interval, ...]:
    """To the microsecond, which joins what sums of floats left apart and keeps the manifest short."""
    rounded = ((round(start_s, 6), round(end_s, 6)) for start_s, end_s in intervals)
    return joined(interval for interval in rounded if interval[0] < interval[1])
