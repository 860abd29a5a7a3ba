"""Foreground boxes of a span's thumbnails, and the tracks that they form."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from otif._core import activity
from otif.records.boxes import areas
from otif.records.detections import Detections
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.track.motion import MotionTracker
from otif.track.tracker import track_all


@dataclass(frozen=True)
class ForegroundConfig:
    background_frame_count: int = 15
    """The background is the median of at most this many thumbnails."""
    max_boxes_per_frame: int = 10
    """Only the boxes with the largest product of area and score are tracked."""


DEFAULT_FOREGROUND_CONFIG = ForegroundConfig()


def estimate_background(
    thumbnails: NDArray[np.uint8], config: ForegroundConfig = DEFAULT_FOREGROUND_CONFIG
) -> NDArray[np.uint8]:
    """Return the per-pixel median of evenly spaced `thumbnails`."""
    return activity.median(list(thumbnails[:: -(-len(thumbnails) // config.background_frame_count)]))


def find_foreground(thumbnails: NDArray[np.uint8], background: NDArray[np.uint8]) -> Detections:
    """Return a box for each region of `thumbnails` that differs from `background`.

    Boxes are in the pixels of the full-size frames, and `frame` indexes `thumbnails`. A score is the mean
    difference in units of that region's noise, so it is at least 1.
    """
    indices, boxes, scores = activity.changes(thumbnails, background)
    labels = np.zeros(len(indices), np.int32)
    return Detections(frame=indices, boxes=boxes * activity.THUMBNAIL_STEP, scores=scores, labels=labels)


def track_foreground(
    foreground: Detections, frame_size: Size, config: ForegroundConfig = DEFAULT_FOREGROUND_CONFIG
) -> TrackPoints:
    """Link the most prominent boxes of each frame of `foreground` into tracks."""
    order = np.lexsort((-foreground.scores * areas(foreground.boxes), foreground.frame))
    ranks = np.arange(len(order)) - np.searchsorted(foreground.frame, foreground.frame)
    selected = foreground.take(order[ranks < config.max_boxes_per_frame])
    confident = replace(selected, scores=np.ones(len(selected), np.float32))
    return track_all(MotionTracker(["foreground"], frame_size, 0.5), confident)
