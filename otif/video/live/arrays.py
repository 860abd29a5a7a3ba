"""Frames that a caller decoded, as pieces with a reader of their own."""

from collections.abc import Generator
from dataclasses import dataclass
from functools import partial

import av
import numpy as np
from numpy.typing import NDArray

from otif.records.errors import UsageError
from otif.records.frames import Frames, Size
from otif.records.record import MAX_SIDE_PX
from otif.video.index import FrameIndex
from otif.video.live.pieces import ASSUMED_PERIOD_S, Gap, Piece, Timeline
from otif.video.probe import Video
from otif.video.scale import Scaler
from otif.video.source import BytesSource
from otif.video.spans import Span

_MAX_HELD_BYTES = 128 << 20


@dataclass(frozen=True, kw_only=True)
class _ArrayIndex(FrameIndex):
    pictures: list[NDArray[np.uint8]]


class ArrayReader:
    name = "arrays"

    def read(self, span: Span, size: Size, batch: int) -> Generator[Frames, None, None]:
        assert isinstance(span.index, _ArrayIndex)
        scale, pictures = Scaler(size), span.index.pictures
        for numbers in np.split(span.frames, range(batch, len(span.frames), batch)):
            pixels = [scale(av.VideoFrame.from_numpy_buffer(pictures[number], "rgb24")) for number in numbers]
            yield Frames(numbers, span.index.times_s[numbers], np.stack(pixels))


class ArrayCutter:
    """Holds every frame of a piece, since the audit may ask for any of them."""

    def __init__(self, name: str, timeline: Timeline) -> None:
        self._name, self._timeline = name, timeline
        self._pictures: list[NDArray[np.uint8]] = []
        self._times_s: list[float] = []
        self._last_s: float | None = None

    def add(self, pixels: NDArray, time_s: float) -> list[Piece | Gap]:
        picture = np.array(pixels, order="C")  # A copy, so the caller may use its buffer again.
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,):
            raise UsageError(
                f"A frame is (height, width, 3) of uint8 RGB, not {picture.shape} of {picture.dtype}."
            )
        if not 0 < min(picture.shape) <= max(picture.shape) <= MAX_SIDE_PX:
            raise UsageError(f"Each side of a frame must be from 1 to {MAX_SIDE_PX} pixels.")
        if not 0 <= time_s < np.inf:
            raise UsageError(f"A frame's time must be at or after the start, not {time_s:g} s from it.")
        if self._last_s is None:
            self._timeline.end_s = time_s
        elif time_s <= self._last_s:
            raise UsageError(f"A frame at {time_s:.3f} s cannot follow the one at {self._last_s:.3f} s.")
        cut = self.cut(time_s) if self._pictures and self._is_due(picture, time_s) else []
        self._pictures.append(picture)
        self._times_s.append(time_s)
        self._last_s = time_s
        return cut

    def _is_due(self, picture: NDArray[np.uint8], time_s: float) -> bool:
        is_long = time_s - self._times_s[0] >= self._timeline.piece_s
        is_large = len(self._pictures) * picture.nbytes >= _MAX_HELD_BYTES
        return is_long or is_large or picture.shape != self._pictures[0].shape

    def cut(self, next_s: float | None = None) -> list[Piece | Gap]:
        pictures, times_s, self._pictures, self._times_s = self._pictures, self._times_s, [], []
        if not pictures:
            return []
        period_s = (
            self._timeline.period_s(times_s if next_s is None else [*times_s, next_s]) or ASSUMED_PERIOD_S
        )
        height, width, _ = pictures[0].shape
        source = BytesSource(b"", self._name)
        video = Video(source, "", 0, "rawvideo", Size(width, height), 0, 0, 1 / period_s, None)
        index = partial(_ArrayIndex, video, np.array(times_s), None, pictures=pictures)
        return self._timeline.piece(index, times_s, period_s, next_s)
