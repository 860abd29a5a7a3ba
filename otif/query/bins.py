"""Bins of time, on the clock where there is one, each with its coverage."""

import math
import re
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from otif.query.columns import ratio, rounded
from otif.query.timeline import Timeline
from otif.records.errors import UsageError

Every = str | float | timedelta

FULL_COVERAGE = 0.99
"""Recorders drop a frame or two between files, which should not make every bin partial."""

HOUR_S, DAY_S = 3600, 86400
MAX_BINS = 200_000
MAX_ROWS = 10_000_000
_UNITS_S = {"s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hrs?|hours?": HOUR_S, "d|days?": DAY_S}
_LEAST_BIN_SHARE = 1e-4


def length_s(every: Every) -> int:
    """A number is seconds. Text needs its unit, since "15" is as likely to mean minutes."""
    given = every.total_seconds() if isinstance(every, timedelta) else every
    spelled = given.strip().lower() if isinstance(given, str) else f"{given}s"
    for unit, unit_s in _UNITS_S.items():
        if found := re.fullmatch(rf"(\d{{1,9}}(?:\.\d+)?) *(?:{unit})", spelled):
            seconds = round(float(found[1]) * unit_s, 6)
            if seconds >= 1 and seconds.is_integer():
                return int(seconds)
    raise UsageError(f"A bin is a whole number of seconds, written like 30s, 15min, 1h or 1d, not {every!r}.")


@dataclass(frozen=True)
class Bins:
    timeline: Timeline
    edges_s: NDArray[np.float64]
    labelled: bool
    """False for the one bin that holds all of the video."""

    def __len__(self) -> int:
        return len(self.edges_s) - 1

    @property
    def coverage(self) -> NDArray[np.float64]:
        return np.nan_to_num(ratio(np.diff(self.timeline.seen_before_s(self.edges_s)), np.diff(self.edges_s)))

    def index(self, times_s: NDArray) -> NDArray[np.int64]:
        """Moments outside the video go to the nearest bin."""
        return np.searchsorted(self.edges_s[1:-1], times_s, side="right")

    def grid(self, *sizes: int) -> NDArray[np.int64]:
        """The numbers of a bin and of each further key, for every combination of them."""
        if len(self) * math.prod(sizes) > MAX_ROWS:
            raise UsageError(f"The table would have over {MAX_ROWS:,} rows; choose longer bins.")
        return np.indices((len(self), *sizes)).reshape(len(sizes) + 1, -1)

    def time_columns(self, first: NDArray, length: int = 1) -> dict[str, pa.Array]:
        if not self.labelled:
            return {}
        edges_s = {"start": self.edges_s[first], "end": self.edges_s[first + length]}
        clocks = {name: self.timeline.clocks(times_s, "s") for name, times_s in edges_s.items()}
        return clocks | {f"{name}_s": rounded(times_s, 3) for name, times_s in edges_s.items()}

    def seen_on(self, timeline: Timeline) -> Self:
        return replace(self, timeline=timeline)


def count_column(counts: NDArray, coverage: NDArray) -> pa.Array:
    return pa.array(counts, mask=(coverage == 0) & (counts == 0))


def coverage_columns(coverage: NDArray) -> dict[str, pa.Array]:
    return {"coverage": rounded(coverage, 4), "partial": pa.array(coverage < FULL_COVERAGE)}


def bins_of(timeline: Timeline, every: Every | None) -> Bins:
    from_s, until_s = timeline.extent_s
    if every is None:
        return Bins(timeline, np.array([from_s, until_s]), labelled=False)
    step_s = length_s(every)
    if (until_s - from_s) / step_s > MAX_BINS:
        raise UsageError(f"Bins of {every} would be over {MAX_BINS:,}; choose longer ones.")
    if timeline.zero is None:
        edges_s = np.arange(from_s // step_s, until_s // step_s + 2) * step_s
    elif DAY_S % step_s:
        raise UsageError(f"Bins on the clock must divide a day, as 15min or 1h do, and {step_s} s does not.")
    else:
        edges_s = _on_the_clock(timeline, step_s)
    # A few milliseconds past an edge do not make another bin.
    first = np.searchsorted(edges_s, from_s + 1e-6, side="right") - 1
    last = np.searchsorted(edges_s, until_s - _LEAST_BIN_SHARE * min(step_s, HOUR_S))
    return Bins(timeline, edges_s[first : max(last, first + 1) + 1].astype(np.float64), labelled=True)


def _on_the_clock(timeline: Timeline, step_s: int) -> NDArray[np.float64]:
    """Whole steps from local midnight. The repeated autumn hour has bins twice, and the lost one has none."""
    step, slack = timedelta(seconds=step_s), timedelta(seconds=step_s + HOUR_S)
    first, last = (timeline.clock_at(time_s).replace(tzinfo=None) for time_s in timeline.extent_s)
    midnight = datetime.combine(first.date(), time())
    edges_s = []
    for number in range((first - slack - midnight) // step, (last + slack - midnight) // step + 1):
        wall = midnight + number * step
        edges_s.append(timeline.seconds_at(wall))
        if step_s <= HOUR_S:
            edges_s.append(max(edges_s[-1], timeline.seconds_at(wall.replace(fold=1))))
    return np.unique(edges_s)
