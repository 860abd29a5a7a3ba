"""A run's video, as far as it can still be read."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from otif.query.pictures import index_of
from otif.query.timeline import Timeline
from otif.records.errors import VideoError
from otif.records.frames import Frames, Size
from otif.records.sampling import Sampling
from otif.video.index import FrameIndex
from otif.video.pyav import PyAVReader, read_frames
from otif.video.spans import cut_spans

_EVERY_FRAME = Sampling(gap_frames=1)
_BATCH = 4


def fitted(size: Size, longest_px: int) -> Size:
    """Never enlarged, and with even sides, as players need."""
    scale = min(1, longest_px / max(size))
    return Size(*(max(2, round(side * scale / 2) * 2) for side in size))


class Footage:
    def __init__(self, timeline: Timeline, is_imported: bool) -> None:
        self._timeline, self._is_imported = timeline, is_imported
        self._index = lru_cache(2)(self._indexed)
        self.faults: list[str] = []
        """Why pictures were left out."""

    def pictures(self, number: int, frames: NDArray, size: Size) -> Iterator[tuple[int, NDArray[np.uint8]]]:
        """Those of an input's frames that can be had, in order."""
        try:
            yield from read_frames(self._index(number), frames, size)
        except VideoError as error:
            if str(error) not in self.faults:
                self.faults.append(str(error))

    def play(self, number: int, from_s: float, until_s: float, size: Size) -> Iterator[Frames]:
        """Every frame of an input between two of its own times."""
        for span in cut_spans(self._index(number), _EVERY_FRAME, from_s, until_s, span_s=np.inf):
            yield from PyAVReader().read(span, size, _BATCH)

    def check(self, time_s: float) -> None:
        """Raises `VideoError` unless the file at this time on the timeline can be read."""
        inputs, offsets_s = self._timeline.inputs, self._timeline.offsets_s
        self._index([number for number in inputs if offsets_s[number] <= time_s][-1])

    def _indexed(self, number: int) -> FrameIndex:
        if self._is_imported:
            raise VideoError("The tracks were imported, so there is no video to show.")
        return index_of(self._timeline.inputs[number])
