"""Reads one camera's view notes in order: when it was knocked, and when it showed nothing usable."""

import logging
from bisect import bisect_right
from dataclasses import replace

import numpy as np

from otif.detect.view_motion import TOLERANCE_PX, UNMOVED, Pose, distance_px, in_source_pixels
from otif.detect.view_outline import Outline, outline_size
from otif.pipeline.view_aim import Landmarks
from otif.pipeline.view_frozen import Freezes
from otif.records.detections import Detections
from otif.records.frames import Size
from otif.records.intervals import Interval, is_within, joined, total_s
from otif.records.points import TrackPoints
from otif.records.view import ROUNDING_S, Shift, ViewNotes, flat, from_first_view, square, to_first_view

log = logging.getLogger(__name__)

PASSING_S = 3.0
"""A view that is lost for less than this was hidden by a vehicle."""
_JOIN_S = 0.5


class ViewFollower:
    """One for each camera. Its times are on the camera's timeline, and must rise."""

    def __init__(self, frame_size: Size) -> None:
        self._size = frame_size
        self._landmarks, self._freezes = Landmarks(), Freezes()
        self._pose = UNMOVED
        self._followed_s = 0.0
        self._shifts: list[Shift] = []
        self._blank_s: list[Interval] = []
        self._plain_s: list[Interval] = []
        self._lost_s: list[Interval] = []

    def add(self, notes: ViewNotes, offset_s: float = 0.0) -> None:
        """The notes of the next span, whose file begins at `offset_s`."""
        for kept, intervals in ((self._blank_s, notes.unusable_s), (self._plain_s, notes.plain_s)):
            for from_s, until_s in intervals:
                _prolong(kept, from_s + offset_s, until_s + offset_s)
        self._freezes.add(notes, offset_s)
        poses: dict[int | None, Pose | None] = {None: None}
        ends_s = [*(aim.from_s for aim in notes.aims[1:]), notes.span_s[1]]
        for aim, until_s in zip(notes.aims, ends_s, strict=False):
            if aim.picture is not None and aim.picture not in poses:
                poses[aim.picture] = self._place(Outline.unpacked(notes.pictures[aim.picture], self._size))
            if (pose := poses[aim.picture]) is None:
                _prolong(self._lost_s, aim.from_s + offset_s, until_s + offset_s)
            else:
                self._followed_s += until_s - aim.from_s
                self._turn_to(pose @ square(aim.pose), aim.from_s + offset_s)

    def finish(self) -> None:
        """No more spans will come."""
        self._freezes.finish()
        if (lost_s := total_s(self._lost_s)) > max(self._followed_s, PASSING_S):
            log.warning(
                "From %.0f s on, a camera mostly shows another view than at first, so %.0f s are not covered; "
                "extract the later video by itself, and draw a scene for it.",
                max(self._lost_s, key=lambda lost: lost[1] - lost[0])[0],
                lost_s,
            )

    def forget(self, before_s: float) -> None:
        """For a stream, which never ends. Nothing earlier may be asked about again."""
        del self._shifts[: max(self._shifts_until(before_s) - 1, 0)]
        for kept in (self._blank_s, self._plain_s, self._lost_s, self._freezes.settled_s):
            kept[:] = [interval for interval in kept if interval[1] >= before_s]

    def between(self, from_s: float, until_s: float) -> tuple[tuple[Shift, ...], tuple[Interval, ...]]:
        """The shifts in force and the unusable time, in seconds from `from_s`, as far as is known by now."""
        in_force = self._shifts_in(from_s, until_s - ROUNDING_S)
        shifts = (shift.but(from_s=max(shift.from_s - from_s, 0)) for shift in in_force)
        unusable_s = ((max(a, from_s) - from_s, min(b, until_s) - from_s) for a, b in self._unusable_s())
        return tuple(shifts), tuple((a, b) for a, b in unusable_s if b - a > ROUNDING_S)

    def steady(self, found: Detections) -> Detections:
        """What the tracker should read: the usable frames, with their boxes in the first view."""
        if not len(found.frames):
            return found
        usable = ~is_within(found.times_s + ROUNDING_S, self._unusable_s())
        shifts = self._shifts_in(found.times_s[0], found.times_s[-1] + ROUNDING_S)
        if shifts:
            times_s = np.repeat(found.times_s, np.diff(found.starts))
            found = replace(found, boxes=to_first_view(found.boxes, times_s, shifts))
        return found if usable.all() else found.at(found.frames[usable])

    def as_seen(self, points: TrackPoints) -> TrackPoints:
        """Undoes `steady` for the tracker's points."""
        if not (self._shifts and len(points)):
            return points
        shifts = self._shifts_in(points.time_s.min(), points.time_s.max() + ROUNDING_S)
        return replace(points, boxes=from_first_view(points.boxes, points.time_s, shifts))

    def _place(self, outline: Outline) -> Pose | None:
        pose = self._landmarks.place(outline, self._pose)
        if pose is None and self._followed_s < PASSING_S:  # It was the first picture that was hidden.
            self._landmarks = Landmarks()
            return self._landmarks.place(outline, self._pose)
        return pose

    def _turn_to(self, pose: Pose, from_s: float) -> None:
        shape = outline_size(self._size)[::-1]
        if distance_px(pose, self._pose, shape) > TOLERANCE_PX:
            self._pose = UNMOVED if distance_px(pose, UNMOVED, shape) < TOLERANCE_PX / 2 else pose
            matrix = flat(in_source_pixels(self._pose, self._size))
            self._shifts.append(Shift(from_s=from_s, to_first_view=matrix))

    def _shifts_in(self, from_s: float, until_s: float) -> list[Shift]:
        first = max(self._shifts_until(from_s + ROUNDING_S) - 1, 0)
        return self._shifts[first : self._shifts_until(until_s)]

    def _shifts_until(self, time_s: float) -> int:
        return bisect_right(self._shifts, time_s, key=lambda shift: shift.from_s)

    def _unusable_s(self) -> tuple[Interval, ...]:
        lost_s = [(from_s, until_s) for from_s, until_s in self._lost_s if until_s - from_s >= PASSING_S]
        # On a plain ground, as in a drawn test, neither one colour nor a standstill means a fault.
        faults_s = [*self._plain_s, *self._freezes.frozen_s] if self._landmarks.rich else []
        return joined([*self._blank_s, *lost_s, *faults_s])


def _prolong(intervals: list[Interval], from_s: float, until_s: float) -> None:
    if intervals and from_s - intervals[-1][1] < _JOIN_S:
        from_s = intervals.pop()[0]
    intervals.append((from_s, until_s))
