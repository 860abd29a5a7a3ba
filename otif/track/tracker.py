"""What the loop asks of a tracker."""

from typing import Protocol

from otif.records.detections import Detections
from otif.records.points import TrackPoints


class Tracker(Protocol):
    """Turns one camera's detections into tracks. Ids start at 0 in each instance; use it from one thread."""

    def update(self, detections: Detections) -> TrackPoints:
        """Reads the next frames, in order of time, and returns the tracks that have ended.

        The tracks do not depend on how the frames are cut into calls.
        """

    def release(self, before_s: float) -> TrackPoints:
        """Of each open track that holds a point from before that time, all that it holds but the last.

        Such a track keeps its id and label from then on, and `update` or `finish` gives the rest.
        """

    def finish(self) -> TrackPoints:
        """Ends and returns the tracks that are still open."""


def track_all(tracker: Tracker, detections: Detections) -> TrackPoints:
    """The tracks of a whole recording."""
    return TrackPoints.concatenate([tracker.update(detections), tracker.finish()])
