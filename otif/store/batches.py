"""A stream's tracks and coverage as Arrow record batches."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.records.stretch import Stretch
from otif.store.tables import TRACKS, box_columns

_UTC = pa.timestamp("us", "UTC")
_SOURCE = pa.field("source", pa.string())
_FRAME_SIZE = [pa.field(name, pa.int32()) for name in ("frame_width", "frame_height")]
_POINT = ("track", "frame", "time_s", "class", "left", "top", "right", "bottom", "score", "inferred")
STREAM_TRACKS = pa.schema(
    [_SOURCE, *map(TRACKS.field, _POINT), ("time", _UTC), ("ended", pa.bool_()), *_FRAME_SIZE]
)
STREAM_COVERAGE = pa.schema(
    [
        _SOURCE,
        ("start_s", pa.float64()),
        ("end_s", pa.float64()),
        ("start", _UTC),
        ("end", _UTC),
        ("state", pa.string()),
        ("to_first_view", pa.list_(pa.float64())),
    ]
)


class Batches:
    """Of one source. `start` is the clock at 0 s, if that is known."""

    def __init__(self, source: str, classes: Sequence[str], start: datetime | None) -> None:
        self._source, self._classes, self.start = source, classes, start
        self._open: dict[int, int] = {}

    def tracks(self, points: TrackPoints, frame_size: Size | None, have_ended: bool) -> pa.RecordBatch:
        count, starts = len(points), points.starts
        ids = np.array([self._id(points, row, have_ended) for row in starts[:-1]], np.int64)
        ended = np.zeros(count, np.bool_)
        ended[starts[1:] - 1] = have_ended
        columns = [
            pa.repeat(self._source, count),
            np.repeat(ids, np.diff(starts)),
            points.frame,
            points.time_s,
            *box_columns((points.boxes, points.scores, points.labels), self._classes),
            points.inferred,
            self._clock(points.time_s),
            ended,
            *(np.full(count, side, np.int32) for side in frame_size or (0, 0)),
        ]
        return pa.record_batch(columns, schema=STREAM_TRACKS)

    def coverage(self, stretches: Sequence[Stretch]) -> pa.RecordBatch:
        starts_s, ends_s, states, views = map(list, zip(*stretches, strict=True)) if stretches else [[]] * 4
        sources = [self._source] * len(stretches)
        columns = [sources, starts_s, ends_s, self._clock(starts_s), self._clock(ends_s), states, views]
        return pa.record_batch(columns, schema=STREAM_COVERAGE)

    def _id(self, points: TrackPoints, row: int, has_ended: bool) -> int:
        """A hash of where and when the track began, so no counter has to outlive the process."""
        local = int(points.track[row])
        if local not in self._open:
            start = self.start and self.start.timestamp()
            first = (
                self._source,
                start,
                points.time_s[row].item(),
                points.boxes[row].tolist(),
                points.labels[row].item(),
            )
            self._open[local] = (
                int.from_bytes(hashlib.blake2b(repr(first).encode(), digest_size=8).digest()) >> 1
            )
        return self._open.pop(local) if has_ended else self._open[local]

    def _clock(self, times_s: ArrayLike) -> pa.Array:
        times_us: NDArray[np.int64] = np.rint(np.multiply(times_s, 1e6)).astype(np.int64)
        if self.start is None:
            return pa.nulls(len(times_us), _UTC)
        start_us = (self.start - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
        return pa.array(start_us + times_us, _UTC)
