"""True counts: a table with a row for each count, or with a column for each line, movement or class."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from otif.records.classes import normalize_imported_name
from otif.records.errors import OtifError
from otif.records.intervals import Interval
from otif.store.truth_rows import Row, fault
from otif.store.truth_times import Moment, SecondsAt, parse_times, ranges_s

ALL_TIME: Interval = (0.0, math.inf)
TURNS = {
    **dict.fromkeys(["l", "left"], "left"),
    **dict.fromkeys(["t", "through", "thru", "straight"], "through"),
    **dict.fromkeys(["r", "right"], "right"),
    **dict.fromkeys(["u", "u-turn", "uturn"], "u-turn"),
}

# Of several columns with one role, that with the earliest heading is read.
_HEADINGS = {
    "name": "movement|line|flow|crosswalk|count line|line name|movement name|section|gate|name",
    "approach": "approach",
    "turn": "turn",
    "class": "class|group|classification|vehicle class|vehicle type|type|category|vehicle",
    "direction": "direction|dir",
    "camera": "camera",
    "date": "date|day",
    "start": "start s|from s|time s|start min|from min|start|start time|from|time|interval|period|time period"
    "|interval start|begin|timestamp|date time|datetime",
    "end": "end s|until s|to s|end min|until min|to min|end|end time|until|to|interval end",
    "count": "count|counts|true count|manual count|hand count|volume|vehicles|number|n",
    "total": "total|totals|sum|all|total count|int total",
    "other": "intid|id|no|nr|site|note|notes|comment|comments|remarks|observer|weather|coverage",
}
_UNITS = {"s": "s", "sec": "s", "secs": "s", "seconds": "s", "min": "min", "minutes": "min"}
_DIRECTIONS = ("forward", "backward")
_EVERY = ("", "all", "any", "both")
_TOTAL = re.compile(r"(grand |sub|sub-|hourly )?totals?:?|sum:?", re.I)
_NOT_COUNTED = ("", "*", "-", "\u2013", "\u2014", "n/a", "na", "#n/a")
_KEYS = ("camera", "date", "start", "end", "name", "approach", "turn", "class", "direction")


@dataclass(frozen=True)
class TrueCount:
    """An empty class, direction or camera stands for all."""

    line_number: int
    name: str
    kind: str
    direction: str
    camera: str
    start: Moment | None
    end: Moment | None
    count: int


@dataclass(frozen=True)
class TrueCounts:
    path: Path
    rows: tuple[TrueCount, ...]
    uncounted: tuple[Moment, ...] = ()
    """The starts of bins that were listed and left empty. They too tell how long a bin is."""

    def times_s(self, clock: datetime | None = None, seconds_at: SecondsAt | None = None) -> list[Interval]:
        """For each row. `clock` is that of the video's first frame."""
        timed = [(row.start, row.end) for row in self.rows if row.start is not None]
        if any(end is None for _, end in timed):
            timed += [(start, None) for start in self.uncounted]
        try:
            ranges = iter(ranges_s(timed, clock, seconds_at) if timed else [])
        except ValueError as error:
            raise OtifError(f"The times in {self.path} cannot be placed: {error}.") from None
        times_s = [ALL_TIME if row.start is None else next(ranges) for row in self.rows]
        for row, (from_s, until_s) in zip(self.rows, times_s, strict=True):
            if until_s <= from_s:
                raise fault(self.path, row.line_number, "the end is not after the start")
            if until_s - from_s < 1:
                cause = "it lasts less than a second; if these are a spreadsheet's times, format them as such"
                raise fault(self.path, row.line_number, cause)
        return times_s

    def ranges_s(self, clock: datetime | None = None) -> list[Interval]:
        return sorted(set(self.times_s(clock)))


def is_heading(cells: list[str]) -> bool:
    roles = _roles(cells)
    return (
        len(cells) > 1
        and not any(map(str.isdecimal, cells[:2]))
        and bool({"name", "approach", "start"} & {*roles})
    )


def read_counts(path: Path, rows: Iterable[Row]) -> TrueCounts:
    rows = list(rows)
    # A title block may hold "Start time, 07:00"; the heading is the widest of the candidates.
    candidates = [i for i, (_, cells) in enumerate(rows) if is_heading(cells)]
    if not candidates:
        raise OtifError(
            f"{path} has neither MOTChallenge rows nor a heading such as line,count or movement,count."
        )
    first = max(candidates, key=lambda i: (len(rows[i][1]), len(_roles(rows[i][1]))))
    heading = rows[first][1]
    body = [(line, cells) for line, cells in rows[first + 1 :] if cells != heading]
    met: dict[tuple, TrueCount] = {}
    table = _Table(path, rows[first], body)
    for count in table.counts():
        key = (count.name.casefold(), count.kind, count.direction, count.camera, count.start)
        if key in met:
            raise fault(path, count.line_number, f"it counts the same as line {met[key].line_number}")
        met[key] = count
    if not met:
        raise fault(path, rows[first][0], "no count follows this heading")
    return TrueCounts(path, tuple(met.values()), tuple(table.uncounted))


def _plain(heading: str) -> str:
    words = re.findall(r"[^\W_]+", heading.lower())
    if len(words) > 1 and words[-1] in _UNITS:
        return f"{words[0]} {_UNITS[words[-1]]}"
    return " ".join(words)


def _roles(heading: list[str]) -> dict[str, int]:
    plain = [_plain(cell) for cell in heading]
    roles = {}
    for role, names in _HEADINGS.items():
        if (name := next((name for name in names.split("|") if name in plain), None)) is not None:
            roles[role] = plain.index(name)
    return roles


class _Table:
    def __init__(self, path: Path, heading: Row, body: list[Row]) -> None:
        self._path, self._body = path, body
        self.uncounted: list[Moment] = []
        line, self._heading = heading
        self._roles = roles = _roles(self._heading)
        self._named = "name" in roles or "approach" in roles
        known = "|".join(_HEADINGS.values()).split("|")
        self._values = [roles["count"]] if "count" in roles and self._named else []
        self._values = self._values or [
            column
            for column, title in enumerate(self._heading)
            if title
            and (_plain(title) not in known or _plain(title) == "n")
            and any(cells[column][:1].isdecimal() for _, cells in body if column < len(cells))
        ]
        if not self._values and "total" in roles and self._named:
            self._values = [roles["total"]]
        if not self._values:
            raise fault(path, line, "the columns must include line or movement, and count")
        for column in {*self._values, *roles.values()} - {roles.get("other"), roles.get("total")}:
            if self._heading.count(self._heading[column]) > 1:
                raise fault(path, line, f"two columns are headed {self._heading[column]!r}")

    @cached_property
    def _unit_s(self) -> float | None:
        """Of times that are plain numbers. Beside dates, as in UTDF, or with a leading zero, they are HHMM."""
        column = self._roles.get("start", self._roles.get("end", 0))
        if unit_s := {"s": 1.0, "min": 60.0}.get(_plain(self._heading[column]).split()[-1]):
            return unit_s
        texts = (text for _, cells in self._body for text in cells[column : column + 1])
        return None if "date" in self._roles or any(re.match(r"0\d{3}", text) for text in texts) else 1.0

    def counts(self) -> Iterator[TrueCount]:
        columns = sorted((column, role) for role, column in self._roles.items() if role in _KEYS)
        above: dict[str, str] = {}
        for line, cells in self._body:
            if len(cells) > len(self._heading) and cells[len(self._heading)][:1].isdecimal():
                raise fault(self._path, line, "it has more cells than the heading")
            cells = [cell.removeprefix("'") for cell in cells] + [""] * len(self._heading)
            keys = {role: cells[column] for column, role in columns}
            if any(map(_TOTAL.fullmatch, [cells[0], *keys.values()])):
                continue
            for role in keys:  # Empty cells on the left are merged with those above.
                if keys[role]:
                    break
                keys[role] = above.get(role, "")
            above = keys
            counted = [column for column in self._values if cells[column].lower() not in _NOT_COUNTED]
            if not counted:
                with suppress(ValueError):  # It may be a row of notes.
                    self.uncounted += [start for start in self._times(keys)[:1] if start is not None]
            try:
                for column in counted:
                    yield self._count(line, keys, column, cells[column])
            except ValueError as error:
                raise fault(self._path, line, str(error)) from None

    def _count(self, line: int, keys: dict[str, str], column: int, text: str) -> TrueCount:
        name, kind, direction = (keys.get(role, "") for role in ("name", "class", "direction"))
        if keys.get("approach") and (not name or name.lower() in TURNS):
            name = f"{keys['approach']} {keys.get('turn') or name}".strip()
        title = self._heading[column].removeprefix("'")
        if column not in (self._roles.get("count"), self._roles.get("total")):
            if not self._named:
                name = title
            elif title.lower() in _DIRECTIONS:
                direction = title
            elif title.lower() in TURNS:
                name = f"{name} {title}"
            elif "class" in keys:
                raise ValueError(f"the column {title!r} is not known; head the counts with 'count'")
            else:
                kind = title
        if not name:
            raise ValueError("the count has no line or movement")
        direction, kind = ("" if word.lower() in _EVERY else word.lower() for word in (direction, kind))
        if direction not in ("", *_DIRECTIONS):
            raise ValueError(f"the direction is forward or backward, not {direction!r}")
        start, end = self._times(keys)
        camera = keys.get("camera", "")
        return TrueCount(
            line, name, normalize_imported_name(kind), direction, camera, start, end, _whole(text)
        )

    def _times(self, keys: dict[str, str]) -> tuple[Moment | None, Moment | None]:
        moments: list[Moment] = []
        for role in ("start", "end"):
            if keys.get(role):
                moments += parse_times(keys[role], keys.get("date", ""), self._unit_s)
            elif role == "start" and role in keys:
                raise ValueError("the count has no time")
        return (moments[0] if moments else None), (moments[1] if len(moments) > 1 else None)


def _whole(text: str) -> int:
    if re.fullmatch(r"\d+([.,]0{1,2}|[.,]0{4,})?", text):
        return int(re.split("[.,]", text)[0])
    if re.fullmatch(r"[1-9]\d{0,2}([.,'\u2019\s]\d{3})+", text) and not re.fullmatch(r"\d+[.,]000", text):
        return int(re.sub(r"\D", "", text))
    raise ValueError(f"the count is {text[:40]!r}; write a whole number from 0, in digits alone")
