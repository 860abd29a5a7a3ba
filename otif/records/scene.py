"""What is drawn over one camera's picture, and how its counts are to be read."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, Field, field_validator, model_validator

from otif.records.classes import (
    COUNTED_CLASSES,
    DEFAULT_GROUPS,
    ObjectClass,
    class_name,
    resolve_class,
    validate_aliases,
)
from otif.records.errors import OtifError, UsageError
from otif.records.ground import fit_ground
from otif.records.line import Line, normal_name
from otif.records.record import CheckedSize, Record, cause_of
from otif.records.scene_parts import ARMS, Crosswalk, GroundPoint, Movement, Name, Zone
from otif.records.toml_file import FaultAt, read_toml, suggestion

__all__ = ["Crosswalk", "GroundPoint", "Line", "Movement", "Scene", "Zone"]

VERSION = 1
MAX_FILE_BYTES = 256 * 1024
_Few = Field(max_length=100)


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        advice = suggestion(name, sorted(available_timezones())) or "; name one such as 'Europe/Berlin'"
        raise UsageError(f"Unknown time zone {name!r}{advice}.") from None


class Scene(Record):
    version: Literal[1] = 1
    camera: str | None = None
    """Which of a run's cameras it is for; by default each of them, with rows of its own."""
    frame_size: CheckedSize | None = None
    """Of the picture that it was drawn on. Video of another size is refused."""
    time_zone: Annotated[str, AfterValidator(lambda name: zone_named(name).key)] | None = None
    heavy_truck_size: Annotated[float, Field(ge=0)] = 1.45
    """A truck is heavy from this size, against the cars at the same place. Size is the root of a box's area."""
    groups: Annotated[dict[Name, tuple[Annotated[str, AfterValidator(class_name)], ...]], _Few] = (
        DEFAULT_GROUPS
    )
    """The classes in each group. A class that is in none keeps its name."""
    class_aliases: Annotated[dict[Name, str], Field(max_length=1000)] = {}
    """Maps a class of the run to the class that it counts as. Tables still show the run's name."""
    lines: Annotated[tuple[Line, ...], _Few] = ()
    crosswalks: Annotated[tuple[Crosswalk, ...], _Few] = ()
    zones: Annotated[tuple[Zone, ...], _Few] = ()
    ignored: Annotated[tuple[Zone, ...], _Few] = ()
    """Nothing counts while it is in one of these."""
    movements: Annotated[tuple[Movement, ...], Field(max_length=400)] = ()
    ground: Annotated[tuple[GroundPoint, ...], _Few] = ()

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        return read_toml(cls, Path(path), MAX_FILE_BYTES)

    def save(self, path: str | PathLike[str]) -> None:
        import tomlkit  # Slow to import, and only writing needs it.

        fields = {"version": VERSION, **self.model_dump(mode="json", exclude_defaults=True)}
        data = tomlkit.dumps(fields).encode()
        if len(data) > MAX_FILE_BYTES:
            raise UsageError(f"The scene is larger than the limit of {MAX_FILE_BYTES // 1024} KiB.")
        try:
            Path(path).write_bytes(data)
        except OSError as error:
            raise OtifError(f"Cannot write {path} ({cause_of(error)}).") from error

    @property
    def count_lines(self) -> tuple[Line, ...]:
        """The lines, and then the middle of each crosswalk."""
        return (*self.lines, *(crosswalk.line for crosswalk in self.crosswalks))

    def resolve_classes(self, names: Iterable[str]) -> list[ObjectClass]:
        """Return what each of `names` counts as, given `class_aliases`."""
        return [resolve_class(name, self.class_aliases) for name in names]

    def get_group(self, object_class: ObjectClass) -> str:
        """Return the group with the most specific name that includes `object_class`, or else its own name."""
        groups = {
            name: group
            for group, names in self.groups.items()
            for name in names
            # With the alias bus = "car", the run's buses leave the group that lists `bus`.
            if name not in COUNTED_CLASSES or object_class.is_any_of(name)
        }
        closest_name = object_class.find_closest_name(groups)
        return groups[closest_name] if closest_name else object_class.name

    @model_validator(mode="before")
    @classmethod
    def _read_shorthands(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        if isinstance(version := fields.get("version"), int) and version > VERSION:
            raise FaultAt(
                ("version",), f"a newer otif wrote it (format version {version}); upgrade to read it"
            )
        if "arms" not in fields:
            return fields
        fields = dict(fields)
        arms = fields.pop("arms")
        if not isinstance(arms, dict) or "movements" in fields:
            raise FaultAt(("arms",), "give either one table [arms] or a list of [[movements]]")
        names = [line.name for line in cls.model_validate(fields).lines]
        arms = {arm: normal_name(str(line)) for arm, line in arms.items()}
        for arm, line in arms.items():
            if arm not in ARMS:
                raise FaultAt(("arms", arm), f"an arm is one of {', '.join(ARMS)}, not {arm!r}")
            _check_line(("arms", arm), line, names)
        _check_distinct(((("arms", arm), line) for arm, line in arms.items()), "two arms have the line")
        return {**fields, "movements": Movement.between_arms(arms)}

    @field_validator("class_aliases")
    @classmethod
    def _validate_class_aliases(cls, aliases: dict[str, str]) -> dict[str, str]:
        return validate_aliases(aliases)

    @field_validator("ground")
    @classmethod
    def _check_ground(cls, points: tuple[GroundPoint, ...]) -> tuple[GroundPoint, ...]:
        if points:
            fit_ground(points)
        return points

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for kinds in (("lines", "crosswalks"), ("zones", "crosswalks"), ("movements",)):
            named = (
                ((kind, i, "name"), part.name) for kind in kinds for i, part in enumerate(getattr(self, kind))
            )
            _check_distinct(named, f"two {' or '.join(kinds)} are named")
        grouped = ((("groups", group), name) for group, names in self.groups.items() for name in names)
        _check_distinct(grouped, "two groups hold")
        names = [line.name for line in self.lines]
        for i, movement in enumerate(self.movements):
            _check_line(("movements", i, "entry"), movement.entry, names)
            _check_line(("movements", i, "exit"), movement.exit, names)
        ways = ((("movements", i), (way.entry, way.exit)) for i, way in enumerate(self.movements))
        _check_distinct(ways, "two movements have the lines")
        return self


def _check_line(place: tuple, name: str, names: list[str]) -> None:
    if name not in names:
        raise FaultAt(place, f"no line is named {name!r}{suggestion(name, names)}")


def _check_distinct(placed: Iterable[tuple[tuple, object]], cause: str) -> None:
    met = set()
    for place, value in placed:
        if value in met:
            raise FaultAt(place, f"{cause} {value!r}")
        met.add(value)
