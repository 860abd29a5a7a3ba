"""Puts long tracks together again. Their pieces wait on disk, so parked cars take no memory."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from otif.pipeline.loop import Step
from otif.records.points import TrackPoints
from otif.store.files import writing

MAX_POINTS = 1 << 20
"""A track goes on under a new id beyond this: two days at five looks a second."""
_EMPTY = vars(TrackPoints())
_POINT = np.dtype([(name, values.dtype, values.shape[1:]) for name, values in _EMPTY.items()])


class WholeTracks:
    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._lengths: Counter[int] = Counter()

    def read(self, step: Step) -> Iterator[TrackPoints]:
        """Batches of the tracks that are complete with this step."""
        ended = step.tracks
        is_last_piece = np.isin(ended.track, list(self._lengths))
        yield ended.take(~is_last_piece)
        for track, piece in _each(ended.take(is_last_piece)):
            yield self._joined(track, piece)
        for track, piece in _each(step.pieces):
            if self._lengths[track] >= MAX_POINTS:
                yield self._joined(track, piece.take(slice(1)))  # Both have this point, so no step is lost.
            self._append(track, piece)

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()

    def _append(self, track: int, piece: TrackPoints) -> Path:
        with writing(tempfile.gettempdir()):
            self._folder = self._folder or tempfile.TemporaryDirectory(prefix="otif-")
            with (path := Path(self._folder.name, str(track))).open("ab") as file:
                file.write(np.rec.fromarrays(list(vars(piece).values()), _POINT).tobytes())
        self._lengths[track] += len(piece)
        return path

    def _joined(self, track: int, last: TrackPoints) -> TrackPoints:
        points = np.fromfile(path := self._append(track, last), _POINT)
        path.unlink()
        del self._lengths[track]
        return TrackPoints(**{name: points[name] for name in _EMPTY})


def _each(points: TrackPoints) -> Iterator[tuple[int, TrackPoints]]:
    return zip(points.ids, (points.take(slice(*rows)) for rows in pairwise(points.starts)), strict=True)
