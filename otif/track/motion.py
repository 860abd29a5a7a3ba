"""The tracker that needs no training."""

from collections.abc import Sequence

from otif._core import tracking
from otif.records.frames import Size
from otif.track.native import NativeTracker


class MotionTracker(NativeTracker):
    """Links boxes by a Kalman filter, their buffered overlap, and what other tracks did at the same place.

    A box that scores at least `threshold` can open a track. A weaker one can only continue a track.
    """

    def __init__(self, classes: Sequence[str], frame_size: Size, threshold: float) -> None:
        super().__init__(tracking.MotionMatcher(), classes, frame_size, threshold)
