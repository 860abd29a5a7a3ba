"""What the detector made of a fast setting's work."""

from otif.records.intervals import Interval
from otif.records.record import Record, Share


class Audit(Record):
    """Of one span."""

    span_s: Interval
    objects: int
    """How many the detector checked."""
    agreement: Share
    redone_s: tuple[Interval, ...] = ()
    """Done again with the detector on whole frames."""
    cause: str | None = None
    """Why, in a few words."""
    elapsed_s: float = 0.0
    """The time that the checks took, without what was redone."""
