"""What a recording's path says: when it starts, and which camera made it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import PurePosixPath

_YEAR = r"(?<!\d)(?P<year>199\d|20\d\d)"
_DATE = _YEAR + r"[-_.]?(?P<month>\d\d)[-_.]?(?P<day>\d\d)"
_ZONE = (
    r"(?P<zone>Z(?![a-z])|[-_ ]?UTC(?![-+\dA-Za-z])"
    r"|\+\d\d:?\d\d|-\d\d:\d\d|(?<=T\d{6})-\d{4}|(?<=T\d\d.\d\d.\d\d)-\d{4})?(?!\d)"
)
_HALF = r"(?:[-_\s]?(?P<half>[AaPp][Mm])(?![A-Za-z\d]))?"
_PACKED = r"(?P<hour>\d\d)(?P<minute>\d\d)(?:(?P<second>\d\d)(?:\.?\d{3})?)?" + _HALF
# One separator throughout, so that the 01 of 07-15_01 is no second.
_SPACED = (
    r"(?P<hour>\d?\d)(?P<mark>[-_.: ])(?P<minute>\d\d)(?:(?P=mark)(?P<second>\d\d)(?:\.\d{3,6})?)?" + _HALF
)
_LETTERED = r"(?P<hour>\d\d)h(?P<minute>\d\d)m?(?:(?P<second>\d\d)s?)?"
_BETWEEN = r"(?:[-_. T]{1,3}| at )"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAY_FIRST = rf"(?<!\d)(?P<day>\d?\d)[-_. ]?(?P<month>(?i:{'|'.join(_MONTHS)}))[-_. ]?" + _YEAR
_STAMPS = [
    re.compile(pattern)
    for pattern in (
        _DATE + _BETWEEN + "?" + _PACKED + _ZONE,
        _DATE + _BETWEEN + _SPACED + _ZONE,
        _DATE + _BETWEEN + _LETTERED + _ZONE,
        r"(?<!\d)(?P<day>\d\d)\.(?P<month>\d\d)\." + _YEAR + _BETWEEN + _SPACED + _ZONE,
        _DAY_FIRST + _BETWEEN + _SPACED + _ZONE,
        _DAY_FIRST + _BETWEEN + _PACKED + _ZONE,
        r"(?<!\d)(?P<year>[1-4]\d)(?P<month>\d\d)(?P<day>\d\d)[-_](?=\d{6})" + _PACKED + _ZONE,
        r"(?<![\dA-Fa-f])(?P<epoch>1[2-9]\d{8})(?:\.?\d{3})?(?![\dA-Fa-f])",
    )
]
_TIME_ALONE = re.compile(
    r"(?<!\d)(?P<hour>\d\d)(?P<mark>[-_.:])(?P<minute>\d\d)(?P=mark)(?P<second>\d\d)(?!\d)"
)
_DATED_FOLDER = re.compile(_YEAR + r"[-_./]?(?P<month>\d\d)[-_./]?(?P<day>\d\d)(?!\d)")
_FRIGATE = re.compile(_DATE + r"/(?P<hour>\d\d)/[^/]+/(?P<minute>\d\d)\.(?P<second>\d\d)$")
_RATE = re.compile(r"(?<=_)FR(\d{1,3})_")
# Dahua's flags, the number of a copy, BlackVue's letter for the kind of recording, and Xiaomi's minutes.
_NOT_THE_CAMERA = re.compile(r"\[\w\]\[\w*@\w*\]\[\d+\]| \(\d\)$|(?<=^_)[NEPM](?=[FR]$)|^\d\dM\d\dS_$")
_COUNTER = re.compile(r"(?<![A-Za-z\d])[\dA-Fa-f][\dA-Fa-f-]{6,}(?![A-Za-z\d])|\d{3,}")


@dataclass(frozen=True)
class Name:
    folder: str
    """Without dates."""
    label: str
    """The file's name without its clock."""
    series: str
    """The label without what may be a counter."""
    clock: datetime | None = None
    precision_s: float = 1.0
    folder_of_all_hours: str | None = None
    """Without the folder of two digits that follows the date, if there is one."""
    in_its_hour: bool = False
    """Whether those digits are the clock's hour."""


def read_name(path: PurePosixPath) -> Name:
    found = _stamp(path)
    if found is None:
        return Name(str(path.parent), path.stem, _COUNTER.sub("", path.stem))
    clock, precision_s, before, after = found
    for pattern in (*_STAMPS, _TIME_ALONE):  # The recording's end.
        after = pattern.sub("", after)
    before, after = (_NOT_THE_CAMERA.sub("", _RATE.sub("", part)) for part in (before, after))
    # A number before the clock is the camera's, unless it is all that stands there.
    series = _label(re.sub(r"^\d{4,}[-_]$", "", before), _COUNTER.sub("", after))
    date = rf"(?<!\d){clock.year}[-_./]?\d\d(?:[-_./]?\d\d(?:\d\d|[AP]M)?)?(?!\d)"
    above, *below = re.split(date, str(path.parent))
    rest = "".join(below)
    hour = re.search(r"/(\d\d)(?=/|$)", rest)
    return Name(
        folder=above + rest,
        label=_label(before, after),
        series=series,
        clock=clock,
        precision_s=precision_s,
        folder_of_all_hours=above + rest[: hour.start()] + rest[hour.end() :] if hour else None,
        in_its_hour=bool(hour and int(hour[1]) == clock.hour),
    )


def rate_in_name(name: str) -> float | None:
    """OpenTrafficCam writes raw H.264, and its frame rate only into the name."""
    match = _RATE.search(PurePosixPath(name).name)
    return float(match[1]) or None if match else None


def _label(*parts: str) -> str:
    return "_".join(filter(None, (part.strip("-_.~ ") for part in parts)))


def _stamp(path: PurePosixPath) -> tuple[datetime, float, str, str] | None:
    """The clock, its precision, and the name before and after it."""
    stem = path.stem
    candidates: list[tuple[re.Match[str], dict[str, str]]] = [
        (match, {}) for pattern in _STAMPS for match in pattern.finditer(stem)
    ]
    if (date := _DATED_FOLDER.search(str(path.parent))) and (time := _TIME_ALONE.search(stem)):
        candidates.append((time, date.groupdict()))
    for match, more in sorted(candidates, key=lambda candidate: (candidate[0].start(), -candidate[0].end())):
        with suppress(ValueError):
            return *_clock(match.groupdict() | more), stem[: match.start()], stem[match.end() :]
    if frigate := _FRIGATE.search(str(path.with_suffix(""))):
        with suppress(ValueError):
            return *_clock(frigate.groupdict() | {"zone": "Z"}), "", ""
    return None


def _clock(fields: dict[str, str]) -> tuple[datetime, float]:
    if "epoch" in fields:
        return datetime.fromtimestamp(int(fields["epoch"]), UTC), 1.0
    year, day, hour, minute = (int(fields[key]) for key in ("year", "day", "hour", "minute"))
    month = int(fields["month"]) if fields["month"].isdigit() else _MONTHS.index(fields["month"].lower()) + 1
    if (half := fields.get("half")) and 1 <= hour <= 12:
        hour = hour % 12 + 12 * (half.upper() == "PM")
    offset = fields.get("zone") or ""
    zone = UTC if "UTC" in offset else datetime.strptime(offset, "%z").tzinfo if offset else None
    year += 2000 * (year < 100)
    clock = datetime(year, month, day, hour, minute, int(fields["second"] or 0), tzinfo=zone)
    return clock, 1.0 if fields["second"] else 60.0
