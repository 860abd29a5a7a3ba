"""What a span commits."""

from dataclasses import dataclass

from otif.records.audit import Audit
from otif.records.detections import Detections
from otif.records.intervals import Interval
from otif.records.record import Record
from otif.records.view import ViewNotes


class UndetectedMotion(Record):
    """The objects that moved in a span in which the detector found none."""

    object_count: int
    large_object_count: int
    """Those of them that are too large, and visible for too long, to be a bird or an insect."""


class SpanNotes(Record):
    decoder: str
    missing_s: tuple[Interval, ...] = ()
    """The parts of the span that gave no picture."""
    idle_s: tuple[Interval, ...] = ()
    """Not decoded, since nothing moved. They count as seen."""
    view: ViewNotes = ViewNotes()
    audit: Audit | None = None
    undetected_motion: UndetectedMotion | None = None
    """None if the detector found objects, or if the span was stored by a version without this check."""


@dataclass(frozen=True)
class SpanResult:
    detections: Detections
    """In upright source pixels."""
    notes: SpanNotes

    @property
    def shows_working_detector(self) -> bool:
        """Whether frames were decoded and the detector found objects in them, of any class."""
        return len(self.detections.frames) > 0 and self.notes.undetected_motion is None
