"""One camera's files on one axis of seconds, what of it was seen, and its place on the clock."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timezone, tzinfo
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from otif.records.intervals import Interval, joined
from otif.records.view import Shift
from otif.store.manifest import Input

BRIDGED_HOLE_S = 1.0
"""A crossing in a hole this short still counts: the track was seen on both sides of it."""

_NAME_PRECISION_S = 2.0
_DRIFT_EVERY_S = 60.0
_CLOCK_CHANGE_S = 1800
"""Daylight saving moves a clock by a multiple of this."""
_UNMOVED = Shift(from_s=0, to_first_view=(1, 0, 0, 0, 1, 0))


class Views(NamedTuple):
    """Where a camera pointed, each until the next. There are none if it never moved."""

    from_s: NDArray[np.float64]
    to_first_view: NDArray[np.float64]
    from_first_view: NDArray[np.float64]
    sizes: NDArray[np.float64]


@dataclass(frozen=True)
class Timeline:
    camera: str
    inputs: dict[int, Input]
    """The camera's readable files by their numbers in the run, in order of time."""
    offsets_s: NDArray[np.float64]
    """Where each first frame lies, by the input's number."""
    zero: datetime | None
    """The clock at 0 s. Without a zone it is a wall clock that never changes for summer."""
    covered_s: tuple[Interval, ...]
    extent_s: Interval
    """From the first moment that was asked for to the last."""
    drifts_s: NDArray[np.float64]
    """Two rows: moments, and how far the clock has run ahead of the video by then. Recorders drift."""

    def seconds_at(self, clock: datetime) -> float:
        """A clock without a zone is read in the timeline's."""
        assert self.zero is not None
        passed_s = _epoch_s(clock, self.zero.tzinfo) - _epoch_s(self.zero, self.zero.tzinfo)
        return round(passed_s - float(np.interp(passed_s, self._clocks_s, self.drifts_s[1])), 6)

    def clock_at(self, time_s: float) -> datetime:
        assert self.zero is not None
        zone = self.zero.tzinfo
        return datetime.fromtimestamp(float(self._epochs_s(time_s)), zone or UTC).replace(tzinfo=zone)

    def clocks(self, times_s: NDArray, unit: str = "ms") -> pa.Array:
        if self.zero is None:
            return pa.nulls(len(times_s), pa.timestamp(unit))
        zone = self.zero.tzinfo
        ticks = np.rint(self._epochs_s(times_s) * {"s": 1, "ms": 1000}[unit])
        return pa.array(ticks.astype(np.int64), pa.timestamp(unit, zone))

    def seen_before_s(self, times_s: NDArray) -> NDArray[np.float64]:
        """How much covered video lies before each moment."""
        ends = np.array(self.covered_s or [(0.0, 0.0)])
        totals = np.append(0, np.cumsum(ends[:, 1] - ends[:, 0]))
        return np.interp(times_s, ends.ravel(), np.repeat(totals, 2)[1:-1])

    def next_covered_s(self, times_s: NDArray, bridged_s: float = BRIDGED_HOLE_S) -> NDArray[np.float64]:
        """The moment itself if it is covered, or else the next that is; infinite after the last."""
        holes = [(a[1], b[0]) for a, b in pairwise(self.covered_s) if b[0] - a[1] <= bridged_s]
        starts_s, ends_s = np.array([*joined([*self.covered_s, *holes]), (np.inf, np.inf)]).T
        return np.maximum(times_s, starts_s[np.searchsorted(ends_s, times_s, side="right")])

    def covers(self, times_s: NDArray, bridged_s: float = BRIDGED_HOLE_S) -> NDArray[np.bool_]:
        return self.next_covered_s(times_s, bridged_s) == times_s

    @cached_property
    def views(self) -> Views:
        """Each file starts in the first view, unless it has a shift from 0 s."""
        rows = [
            (self.offsets_s[number] + shift.from_s, *(entry.frame_size or ()), *shift.to_first_view, 0, 0, 1)
            for number, entry in self.inputs.items()
            for shift in (_UNMOVED, *entry.shifts)
        ]
        rows = sorted(rows, key=lambda row: row[0]) if len(rows) > len(self.inputs) else []
        from_s, sizes, matrices = np.split(np.reshape(rows, (-1, 12)), [1, 3], axis=1)
        matrices = matrices.reshape(-1, 3, 3)
        return Views(from_s.ravel(), matrices, np.linalg.inv(matrices), sizes)

    @cached_property
    def _clocks_s(self) -> NDArray[np.float64]:
        return self.drifts_s.sum(axis=0)

    def _epochs_s(self, times_s: NDArray | float) -> NDArray | float:
        assert self.zero is not None
        return _epoch_s(self.zero, self.zero.tzinfo) + times_s + np.interp(times_s, *self.drifts_s)


def timeline_of(
    camera: str, inputs: dict[int, Input], start: datetime | None, zone: tzinfo | None
) -> Timeline:
    """`start` is the clock at the first file's first frame, and overrules the files' own clocks."""
    inputs = dict(sorted(inputs.items(), key=lambda item: item[1].offset_s))
    first = next(iter(inputs.values()))
    clock = start or first.clock
    if clock and clock.tzinfo and not zone:
        zone = clock.tzinfo if hasattr(clock.tzinfo, "key") else timezone(clock.utcoffset())  # type: ignore[arg-type]
    zero_s = _epoch_s(clock, zone) - first.offset_s if clock else 0.0
    offsets_s, drifts_s = _laid_out(inputs, None if start or not clock else zero_s, zone)

    def placed(*kinds: str) -> tuple[Interval, ...]:
        return joined(
            (float(offsets_s[number] + from_s), float(offsets_s[number] + until_s))
            for number, entry in inputs.items()
            for kind in kinds
            for from_s, until_s in getattr(entry, kind)
        )

    asked_s = placed("covered_s", "missing_s", "unusable_s") or ((first.offset_s,) * 2,)
    zero = datetime.fromtimestamp(zero_s, zone or UTC).replace(tzinfo=zone) if clock else None
    extent_s = asked_s[0][0], asked_s[-1][1]
    return Timeline(camera, inputs, offsets_s, zero, placed("covered_s"), extent_s, drifts_s)


def _laid_out(inputs: dict[int, Input], zero_s: float | None, zone: tzinfo | None) -> tuple[NDArray, NDArray]:
    """Offsets and drifts. Files that follow each other stay end to end; after a gap, the clock may have changed."""
    offsets_s = np.zeros(max(inputs) + 1)
    moved_s, end_s = 0.0, next(iter(inputs.values())).offset_s
    drifts_s = [(end_s, 0.0)]
    for number, entry in inputs.items():
        offset_s, (noted_s, drift_s) = entry.offset_s + moved_s, drifts_s[-1]
        if zero_s is not None and entry.clock:
            readings_s = [
                _epoch_s(entry.clock.replace(fold=fold), zone) - zero_s - drift_s for fold in (0, 1)
            ]
            later_s = [time_s for time_s in readings_s if time_s > end_s - _NAME_PRECISION_S]
            gained_s = math.remainder(readings_s[0] - offset_s, _CLOCK_CHANGE_S)
            if offset_s > end_s + _NAME_PRECISION_S and later_s:
                offset_s = max(later_s[0], end_s)
                drifts_s.append((offset_s, drift_s))
            elif offset_s - noted_s >= max(_DRIFT_EVERY_S, 2 * abs(gained_s)):
                drifts_s.append((offset_s, drift_s + round(gained_s, 3)))
        offsets_s[number], moved_s = offset_s, offset_s - entry.offset_s
        end_s = max(end_s, offset_s + entry.duration_s)
    return offsets_s, np.array(drifts_s).T.copy()


def _epoch_s(clock: datetime, zone: tzinfo | None) -> float:
    """Without a zone, wall clocks are reckoned as if they were UTC."""
    return (clock if clock.tzinfo and zone else clock.replace(tzinfo=zone or UTC)).timestamp()
