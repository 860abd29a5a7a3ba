"""What the loop asks of a way to look at frames."""

from collections.abc import Iterable
from typing import Protocol

from otif.records.detections import Detections
from otif.records.frames import Frames


class Finder(Protocol):
    """Keeps nothing between calls, so spans may be given to it in any order and from several threads."""

    def find(self, span: Iterable[Frames]) -> Detections:
        """Everything in one span's frames, in those frames' own pixels."""
