"""What is kept of a span's pictures while they pass."""

import math

import numpy as np
from numpy.typing import NDArray

from otif._core.activity import THUMBNAIL_STEP
from otif.records.frames import Frames, Size
from otif.runtime.engine import Runtime
from otif.video.spans import Span

_KEPT_BYTES = 64 << 20
_LEAST_KEPT_GAP_S = 0.5


class Witness:
    """A thumbnail of every frame and, for an audit, about one whole picture a second.

    Each kind lies in one array, which goes back to the system whole; many small ones would stay in the heap.
    """

    def __init__(self, runtime: Runtime, span: Span, size: Size, keeps_pictures: bool) -> None:
        self._runtime, self._seen = runtime, 0
        small = (size.height // THUMBNAIL_STEP, size.width // THUMBNAIL_STEP, 3)
        self._thumbnails = np.empty((len(span.frames), *small), np.uint8)
        duration_s = span.end_s - span.start_s
        self._gap_s = max(duration_s * 3 * math.prod(size) / _KEPT_BYTES, _LEAST_KEPT_GAP_S)
        most = math.ceil(duration_s / self._gap_s) + 1 if keeps_pictures else 0
        self._room = np.empty((most, size.height, size.width, 3), np.uint8)
        self._due_s = -math.inf
        self.pictures: dict[int, NDArray[np.uint8]] = {}
        """By frame number."""
        self.spoiled: set[int] = set()

    def see(self, frames: Frames) -> None:
        self._thumbnails[self._seen : self._seen + len(frames)] = self._runtime.thumbnails(frames.pixels)
        self._seen += len(frames)
        self.spoiled |= frames.spoiled
        for i, (number, time_s) in enumerate(zip(frames.numbers.tolist(), frames.times_s, strict=True)):
            if time_s >= self._due_s and len(self.pictures) < len(self._room):
                self.pictures[number] = picture = self._room[len(self.pictures)]
                picture[:] = self._runtime.download(frames.pixels[i : i + 1])[0]
                self._due_s = time_s + self._gap_s

    @property
    def thumbnails(self) -> NDArray[np.uint8]:
        return self._thumbnails[: self._seen]
