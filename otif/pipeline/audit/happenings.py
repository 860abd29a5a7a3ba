"""A span as the fast setting's tracks and plain changes in the picture show it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from otif.detect.detector import Detector
from otif.pipeline.foreground import estimate_background, find_foreground
from otif.query.interpolate import at_frames
from otif.records.boxes import areas, grown, ious, shared_areas
from otif.records.detections import Detections
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.track.motion import MotionTracker
from otif.track.tracker import track_all
from otif.track.travel import travelling

_SHADOW_SHARE_OF_SIDE = 0.3
_EXPLAINED_SHARE = 0.4
_MOVING_SHARE = 0.2
_SAME_BOX_IOU = 0.5

Boxes = Detections | TrackPoints


class Happenings:
    def __init__(
        self, found: Detections, thumbnails: NDArray[np.uint8], size: Size, detector: Detector
    ) -> None:
        self.found, self.size, self.classes = found, size, detector.classes
        self._families = detector.families
        self.tracks = track_all(MotionTracker(detector.classes, size, detector.threshold), found)
        self._placed = self._on_every_frame(self.tracks)
        self.travellers = self._on_every_frame(travelling(self.tracks, size))
        """Ordered by frame."""
        foreground = find_foreground(thumbnails, estimate_background(thumbnails))
        self.changes = foreground.numbered(found.frames, found.times_s)
        # Shreds of a track explain nothing: they are what a half-seen object leaves.
        around = replace(self.travellers, boxes=grown(self.travellers.boxes, _SHADOW_SHARE_OF_SIDE))
        self.unexplained = self.changes.take(_covered_shares(self.changes, around) < _EXPLAINED_SHARE)

    def moves(self, seen: Detections) -> NDArray[np.bool_]:
        return _covered_shares(seen, self.changes) >= _MOVING_SHARE

    def cover(self, seen: Boxes) -> NDArray[np.float64]:
        """How many times over the tracks cover each box."""
        return _covered_shares(seen, self._placed)

    def is_tracked(self, seen: Detections) -> NDArray[np.bool_]:
        return self.cover(seen) >= _EXPLAINED_SHARE

    def is_followed(self, seen: Detections) -> NDArray[np.bool_]:
        """By a track that travels, or by one of its own family of classes."""
        is_followed = _covered_shares(seen, self.travellers) >= _EXPLAINED_SHARE
        for family in set(self._families[seen.labels].tolist()):
            kin = self._placed.take(self._families[self._placed.labels] == family)
            is_followed |= (self._families[seen.labels] == family) & (
                _covered_shares(seen, kin) >= _EXPLAINED_SHARE
            )
        return is_followed

    def rows_of(self, track: TrackPoints) -> NDArray[np.int64]:
        """The detections that it was made of."""
        point, row = _in_same_frame(track, self.found)
        return row[ious(track.boxes[point], self.found.boxes[row]) >= _SAME_BOX_IOU]

    def _on_every_frame(self, tracks: TrackPoints) -> TrackPoints:
        placed = at_frames(tracks, self.found.frames)
        return placed.take(np.argsort(placed.frame, kind="stable"))


def _in_same_frame(a: Boxes, b: Boxes) -> tuple[NDArray, NDArray]:
    """Every such pair of rows. `b` is ordered by frame."""
    first = np.searchsorted(b.frame, a.frame)
    counts = np.searchsorted(b.frame, a.frame, side="right") - first
    rows = np.repeat(np.arange(len(a)), counts)
    return rows, np.arange(len(rows)) + (first - np.cumsum(counts) + counts)[rows]


def _covered_shares(a: Boxes, b: Boxes) -> NDArray[np.float64]:
    """For each box of `a`, how many times over the boxes of `b` cover it."""
    i, j = _in_same_frame(a, b)
    return np.bincount(i, shared_areas(a.boxes[i], b.boxes[j]), len(a)) / np.maximum(areas(a.boxes), 1e-9)
