"""What the loop asks of a decoder."""

from collections.abc import Generator
from typing import Protocol

from otif.records.frames import Frames, Size
from otif.video.spans import Span


class Reader(Protocol):
    """Safe to call from several threads, each with a span of its own."""

    name: str
    """As the manifest spells it."""

    def read(self, span: Span, size: Size, batch: int) -> Generator[Frames, None, None]:
        """The span's frames, upright and scaled to `size`, in order, at most `batch` at a time.

        Pixels stay valid for as long as they are referenced. Frames lost to damage are left out, and the
        loop records them as missing. `VideoError` makes the loop give the whole span to its next reader.
        """
