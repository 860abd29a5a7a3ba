"""The times in a table of counts: seconds into the video, times of day, or dates with times."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import pairwise

from otif.records.intervals import Interval

_DAY_S = 86400
_LATE_START_S = 120
"""A recording may begin this long after the time of day that its first row starts at."""
_TIME = re.compile(r"(\d{1,2})[:h](\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?", re.I)
_DATE = re.compile(r"\d{1,4}[-./]\d{1,2}[-./]\d{2,4}|\d.*[a-z]{3}.*\d|[a-z]{3}.*\d{4}", re.I)
_RANGE = re.compile(r"\s*(?:[-\u2013\u2014]|to)\s*")


@dataclass(frozen=True)
class Daytime:
    seconds: float
    has_seconds: bool


Moment = float | Daytime | tuple[datetime, ...]
"""Seconds from the video's start; a time without a date; or the readings of a date, day first or month first."""


SecondsAt = Callable[[datetime], float]
"""Where a moment lies in video whose clock drifts."""


def parse_times(text: str, day: str = "", unit_s: float | None = None) -> list[Moment]:
    """One moment, or the two of a range such as 07:00-07:15. Plain numbers need `unit_s`, or else are HHMM."""
    if _DATE.search(text):
        return [_dated(text)]
    parts = [text] if text.startswith("-") else _RANGE.split(text)  # A bin may begin before the video.
    if len(parts) > 2 or not all(parts):
        raise ValueError(f"{text!r} is not a time")
    # In "7:00-7:15 PM" the last word is for both.
    if len(parts) == 2 and re.search(r"[ap]\.?m\.?$", parts[1], re.I) and parts[0][-1].isdigit():
        before = [_moment(f"{parts[0]} {word}", "", unit_s) for word in ("am", "pm")]
        end = _moment(parts[1], "", unit_s)
        gaps = [(end.seconds - start.seconds) % _DAY_S for start in before]  # type: ignore[union-attr]
        parts[0] += " am" if gaps[0] < gaps[1] else " pm"
    return [_moment(part, day, unit_s) for part in parts]


def _moment(text: str, day: str, unit_s: float | None) -> Moment:
    if unit_s and re.fullmatch(r"-?\d+([.,]\d+)?", text):
        return float(text.replace(",", ".")) * unit_s
    found = _TIME.fullmatch(f"{int(text) // 100}:{int(text) % 100:02}" if text.isdecimal() else text)
    if not found or int(found[1]) > 24 or int(found[2]) > 59:
        raise ValueError(f"{text!r} is not a time; write 07:15:00, 2026-03-01 07:15 or seconds under start_s")
    hours = int(found[1]) % 12 + 12 * (found[4].lower() == "p") if found[4] else int(found[1])
    seconds = hours * 3600 + int(found[2]) * 60 + float((found[3] or "0").replace(",", "."))
    if not day:
        return Daytime(seconds, bool(found[3]))
    return tuple(_on(reading, seconds) for reading in _dated(day))


def _dated(text: str) -> tuple[datetime, ...]:
    from dateutil.parser import parse

    orders = (False,) if re.match(r"\d{4}", text) else (False, True)
    try:
        return tuple(parse(text, dayfirst=day_first) for day_first in orders)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a date") from None


def ranges_s(
    spans: list[tuple[Moment, Moment | None]], clock: datetime | None, seconds_at: SecondsAt | None = None
) -> list[Interval]:
    """In seconds from the video's start, at which `clock` stood. A row with no end lasts as long as a bin."""
    first = spans[0][0]
    from_zero = isinstance(first, Daytime) and first.seconds == 0
    is_elapsed = clock is None or (from_zero and clock.time() != time())
    if is_elapsed and isinstance(first, Daytime) and not first.has_seconds:
        raise ValueError("its times may be hours or minutes; write H:MM:SS, or give the video's --start")

    def seconds(moment: Moment, is_start: bool = False) -> float:
        if isinstance(moment, float):
            return moment
        if isinstance(moment, Daytime) and is_elapsed:
            return moment.seconds
        if clock is None:
            raise ValueError("it has dates, but the video has no clock; give its --start")
        since = seconds_at or partial(_since, clock)
        if isinstance(moment, Daytime):
            days = (clock.date() + timedelta(step) for step in (-1, 0, 1))
            wall = next(w for day in days if since(w := _on(day, moment.seconds)) >= -_LATE_START_S)
        else:
            wall = min(moment, key=lambda reading: abs(since(reading)))
        if is_start and since(wall.replace(fold=1)) > since(wall):
            example = wall.replace(tzinfo=clock.tzinfo).isoformat()
            raise ValueError(f"the clock showed {wall:%H:%M} twice; add the offset, as in {example}")
        return since(wall)

    starts = [seconds(start, is_start=True) for start, _ in spans]
    distinct = sorted(set(starts))
    bin_s = min((b - a for a, b in pairwise(distinct)), default=math.nan)
    ends = [
        start + bin_s if end is None else seconds(end) for start, (_, end) in zip(starts, spans, strict=True)
    ]
    if any(map(math.isnan, ends)):
        raise ValueError("it has one start time and no end; add a column for the end")
    # A time of day that ends a range may lie beyond midnight.
    return [
        (
            start_s,
            start_s + (end_s - start_s) % _DAY_S if isinstance(start, Daytime) and end_s < start_s else end_s,
        )
        for start_s, end_s, (start, _) in zip(starts, ends, spans, strict=True)
    ]


def _on(day: date, seconds: float) -> datetime:
    return datetime.combine(day, time()) + timedelta(seconds=seconds)


def _since(clock: datetime, moment: datetime) -> float:
    """A time without a zone is in the clock's."""
    if clock.tzinfo is None:
        return (moment.replace(tzinfo=None) - clock).total_seconds()
    return moment.replace(tzinfo=moment.tzinfo or clock.tzinfo).timestamp() - clock.timestamp()
