"""What the readers that decode on a GPU share."""

from abc import ABC, abstractmethod
from collections.abc import Generator

from otif.records.frames import Frames, Size
from otif.video.picture import Converter
from otif.video.spans import Span


class GpuReader(ABC):
    """Starts, runs and ends a decoder only while the GPU may be used, and lets go of it between batches."""

    name: str

    def __init__(self, converter: Converter) -> None:
        self._converter = converter

    @abstractmethod
    def _batches(self, span: Span, size: Size, batch: int) -> Generator[Frames, None, None]: ...

    def read(self, span: Span, size: Size, batch: int) -> Generator[Frames, None, None]:
        batches = self._batches(span, size, batch)
        try:
            while True:
                with self._converter.working():
                    frames = next(batches, None)
                if frames is None:
                    return
                yield frames
        finally:
            with self._converter.working():
                batches.close()
