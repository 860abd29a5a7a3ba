"""One span from video to detections. Nothing in it depends on another span."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from otif.detect.view import view_notes
from otif.pipeline.audit.checks import audit_span, with_a_look_at_idle_time
from otif.pipeline.rig import Rig
from otif.pipeline.threads import read_ahead
from otif.pipeline.undetected_motion import SampledFrames, find_undetected_motion
from otif.pipeline.witness import Witness
from otif.records.boxes import scaled
from otif.records.detections import Detections
from otif.records.errors import VideoError
from otif.records.frames import Frames, Size
from otif.records.intervals import Interval, joined, without
from otif.records.setting import Setting
from otif.records.spans import SpanNotes, SpanResult
from otif.video.reader import Reader
from otif.video.spans import Span

log = logging.getLogger(__name__)


def detect_span(rig: Rig, setting: Setting, span: Span, reached: Callable[[float], None]) -> SpanResult:
    """`reached` hears the time of the last frame done, and may raise to stop the work."""
    return with_first_reader(rig.device.readers, lambda reader: _detect(rig, setting, span, reader, reached))


def with_first_reader[Result](readers: Sequence[Reader], work: Callable[[Reader], Result]) -> Result:
    """The first, that is, which can decode what `work` reads."""
    *preferred, last = readers
    for reader in preferred:
        try:
            return work(reader)
        except VideoError as error:
            log.debug("%s leaves a span to the next decoder: %s", reader.name, error)
    return work(last)


def _detect(
    rig: Rig, setting: Setting, span: Span, reader: Reader, reached: Callable[[float], None]
) -> SpanResult:
    source = span.index.video.size
    if setting.audit:
        span = with_a_look_at_idle_time(span)
    witness = Witness(
        rig.device.runtime, span, rig.resolution(setting, source), keeps_pictures=bool(setting.audit)
    )
    found = _find(rig, setting, span, reader, reached, witness)
    missing_s = _missing_s(span, np.setdiff1d(found.frames, list(witness.spoiled)))
    notes = SpanNotes(decoder=reader.name, missing_s=missing_s)
    if not len(found.frames):
        return SpanResult(found, notes)
    view = view_notes(witness.thumbnails, found.times_s, span.end_s, source)
    sampled = SampledFrames(found.frames, found.times_s, witness.thumbnails, witness.spoiled, source, view)
    audit = None
    if setting.audit:
        found, audit = audit_span(rig, setting, span, found, witness, view.unusable_s)
    del witness  # Its pictures need not be held while parts are done again.
    found = _scaled(found, rig.resolution(setting, source), source)
    redone_s = audit.redone_s if audit else ()
    parts = (span.part(setting.fallback.sampling, *stretch_s) for stretch_s in redone_s)
    for part in filter(None, parts):
        again = _find(rig, setting.fallback, part, reader, reached)
        missing_s += _missing_s(part, again.frames)
        found = found.with_part(_scaled(again, rig.resolution(setting.fallback, source), source))
    motion = find_undetected_motion(rig, setting, sampled, found, partial(_detect_frames, span, reader))
    notes = notes.but(missing_s=joined(missing_s), idle_s=without(span.idle_s, redone_s))
    return SpanResult(found, notes.but(view=view, audit=audit, undetected_motion=motion))


def _detect_frames(
    span: Span, reader: Reader, rig: Rig, setting: Setting, frame_numbers: NDArray[np.int64]
) -> Detections:
    """Return the detections, in source pixels, in the frames of `span` that have `frame_numbers`."""
    source_size = span.index.video.size
    subset = replace(span, frames=frame_numbers, is_alone=False)
    detections = _find(rig, setting, subset, reader, lambda time_s: None)
    return _scaled(detections, rig.resolution(setting, source_size), source_size)


def _find(
    rig: Rig,
    setting: Setting,
    span: Span,
    reader: Reader,
    reached: Callable[[float], None],
    witness: Witness | None = None,
) -> Detections:
    def batches() -> Iterator[Frames]:
        for frames in decoded:
            if witness:
                witness.see(frames)
            yield frames
            reached(float(frames.times_s[-1]))

    resolution = rig.resolution(setting, span.index.video.size)
    with closing(read_ahead(reader.read(span, resolution, rig.device.runtime.batch))) as decoded:
        return rig.finder(setting).find(batches())


def _scaled(found: Detections, before: Size, after: Size) -> Detections:
    return replace(found, boxes=scaled(found.boxes, before, after))


def _missing_s(span: Span, seen: NDArray[np.int64]) -> tuple[Interval, ...]:
    """Each lost sample costs the time up to the next sample; each hole in the timestamps, its length."""
    edges_s = np.append(span.index.times_s[span.frames], span.end_s)
    lost = np.flatnonzero(~np.isin(span.frames, seen))
    lost_s = np.column_stack([edges_s[lost], edges_s[lost + 1]])
    clipped = np.vstack([lost_s, span.index.holes_s]).clip(span.start_s, span.end_s)
    return tuple((start_s, end_s) for start_s, end_s in clipped.tolist() if start_s < end_s)
