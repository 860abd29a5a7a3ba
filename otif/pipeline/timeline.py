"""Lays a camera's files on one line of time, as their true lengths become known."""

import logging
import math
import statistics
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise

from otif.pipeline.clip import Clip
from otif.pipeline.recordings import DRIFT, OVERLAP_S, Recording
from otif.records.intervals import Interval, total_s

log = logging.getLogger(__name__)

BRIDGED_S = 2.0
"""Tracks run on over a pause this long, which some recorders make when they change files."""
_LEAST_HABIT_S, _MOST_HABIT_S = 0.75, 5.0


@dataclass(frozen=True)
class Placed:
    clip: Clip
    """With its offset, and without what an earlier file holds."""
    clock: datetime | None
    repeated_s: tuple[Interval, ...] = ()


class Timeline:
    def __init__(self, recordings: list[Recording]) -> None:
        self._habit_s = _habit_s(recordings)
        self._last: Recording | None = None
        """The one that reaches furthest, with its offset."""
        self._last_clock: datetime | None = None
        self._read_until_s = -math.inf

    def place(self, recording: Recording) -> Placed:
        """Takes the camera's recordings in order, each with its index if it has one."""
        clip, last = recording.clip, self._last
        offset_s, clock, joins = 0.0, recording.clock, False
        if last:
            pause_s, clock, joins = self._after(last, recording)
            offset_s = last.clip.offset_s + last.clip.file_s + pause_s
        # Sums of floats miss by less than a microsecond, which must not cost a frame.
        from_s = max(clip.from_s, round(self._read_until_s - offset_s, 6))
        continues = joins and offset_s + from_s - self._read_until_s <= BRIDGED_S
        placed = replace(clip, from_s=from_s, offset_s=offset_s, continues=continues)
        end_s = min(clip.file_s, clip.until_s)
        if clip.index and end_s > from_s:
            self._read_until_s = offset_s + end_s
        if not last or offset_s + clip.file_s > last.clip.offset_s + last.clip.file_s:
            self._last, self._last_clock = replace(recording, clip=placed), clock
        repeated_s = (clip.from_s, min(from_s, end_s))
        return Placed(placed, clock, (repeated_s,) if repeated_s[0] < repeated_s[1] else ())

    def _after(self, last: Recording, recording: Recording) -> tuple[float, datetime | None, bool]:
        """The pause before a recording, its clock, and whether tracks may run into it."""
        length_s = last.clip.file_s
        due = self._last_clock and self._last_clock + timedelta(seconds=length_s)
        if recording.clock is None:
            cut_off_s = (last.clip.video.stated_duration_s or 0) - length_s
            pause_s = cut_off_s if cut_off_s > last.slack_s() else 0.0
            clock = due + timedelta(seconds=pause_s) if due and recording.sure else None
            if due and not clock:
                log.warning("The clock is unknown from %s on.", recording.name)
            return pause_s, clock, recording.sure

        assert due is not None
        joins = recording.sure and last.sure
        # Each pair is judged by its own names, so that a drift does not add up to a gap.
        if abs(last.pause_s(recording) - self._habit_s) <= last.slack_s():
            earliest, latest = recording.clock, recording.clock + timedelta(seconds=recording.precision_s)
            clock = min(max(due + timedelta(seconds=self._habit_s), earliest), latest)
            return self._habit_s, clock.astimezone(earliest.tzinfo) if earliest.tzinfo else clock, joins
        if recording.is_copy_of(last):
            return -length_s, self._last_clock, True
        pause_s = (recording.clock - due).total_seconds()
        if pause_s >= 0:
            return pause_s, recording.clock, joins
        if last.clip.video.first_pts is None:
            log.warning("%s runs into the next file's time, so its rate may be wrong; give --fps.", last.name)
            return 0.0, recording.clock, False
        holes_s = total_s(last.clip.index.holes_s.tolist()) if last.clip.index else 0.0
        if -pause_s > OVERLAP_S and abs(holes_s + pause_s) <= OVERLAP_S:
            log.warning(
                "The timestamps of %s leap by %.0f s, so its later times are off.", last.name, holes_s
            )
            return 0.0, recording.clock, False
        if not joins or -pause_s < 2 * (recording.precision_s - 1):  # Names to the minute prove no overlap.
            return 0.0, due, False
        return pause_s, recording.clock, True


def _habit_s(recordings: list[Recording]) -> float:
    """The pause, or the overlap, that the recorder makes at every change of file. One alone may be rounding."""
    pairs = [(a, b) for a, b in pairwise(recordings) if b.clock and b.precision_s == 1]
    if len(pairs) < 2:
        return 0.0
    pauses_s = [earlier.pause_s(later) for earlier, later in pairs]
    usual_s = statistics.median(pauses_s)
    drift_s = statistics.median(earlier.clip.file_s for earlier, _ in pairs) * DRIFT
    shared = sum(abs(pause_s - usual_s) < 0.5 for pause_s in pauses_s) >= max(2, len(pairs) / 2)
    return usual_s if shared and _LEAST_HABIT_S + drift_s <= abs(usual_s) <= _MOST_HABIT_S else 0.0
