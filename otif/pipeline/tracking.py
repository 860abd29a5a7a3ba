"""The loop's second half: one tracker reads a timeline's spans in order."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from otif.pipeline.clip import Clip
from otif.pipeline.rig import Rig
from otif.records.points import TrackPoints
from otif.records.setting import Setting
from otif.records.spans import SpanResult
from otif.track.tracker import Tracker
from otif.video.spans import Span

if TYPE_CHECKING:
    from otif.pipeline.view import ViewFollower


class Tracking:
    """Gives tracks of the wanted classes, in the timeline's frames and seconds."""

    def __init__(self, rig: Rig, setting: Setting, hold_s: float = math.inf) -> None:
        self._rig, self._setting, self._hold_s = rig, setting, hold_s
        self._tracker: Tracker | None = None
        self._view: ViewFollower | None = None
        self._last_s = -math.inf

    def read(self, clip: Clip, span: Span, result: SpanResult) -> tuple[TrackPoints, TrackPoints]:
        """The tracks that have ended, and a piece of each open one that holds a point older than `hold_s`."""
        if self._tracker is None:
            self._tracker = self._rig.tracker(self._setting, clip.video.size)
        self._view = clip.view
        found = replace(
            result.detections,
            frames=result.detections.frames + clip.frame_offset,
            times_s=result.detections.times_s + clip.offset_s,
            frame=result.detections.frame + clip.frame_offset,
        )
        if len(found.frames) and found.times_s[0] <= self._last_s:
            found = found.at(found.frames[found.times_s > self._last_s])
        self._last_s = found.times_s.max(initial=self._last_s)
        if clip.view:
            clip.view.add(result.notes.view, clip.offset_s)
            found = clip.view.steady(found)
        ended = self._tracker.update(found)
        pieces = self._tracker.release(span.end_s + clip.offset_s - self._hold_s)
        return self._given(ended), self._given(pieces)

    def finish(self) -> TrackPoints:
        """Ends the open tracks. What is read next starts a new tracker, with ids from 0."""
        tracker, self._tracker, self._last_s = self._tracker, None, -math.inf
        return self._given(tracker.finish()) if tracker else TrackPoints()

    def _given(self, points: TrackPoints) -> TrackPoints:
        points = points.take(points.labels < len(self._rig.wanted))
        return self._view.as_seen(points) if self._view else points
