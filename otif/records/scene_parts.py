"""What a scene is drawn from. Places are upright source pixels in the camera's first view."""

from itertools import combinations
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from otif.records.line import Line, check_name
from otif.records.record import Record

MAX_CORNERS = 100

Point = tuple[float, float]
Name = Annotated[str, AfterValidator(check_name)]

ARMS = ("north", "northeast", "east", "southeast", "south", "southwest", "west", "northwest")
HEADINGS = ("NB", "NE", "EB", "SE", "SB", "SW", "WB", "NW")
_SPELLED_HEADINGS = {f"{arm}bound".upper(): heading for arm, heading in zip(ARMS, HEADINGS, strict=True)}
_TURNS_BY_EIGHTHS = ("u-turn", "left", "left", "left", "through", "right", "right", "right")


def _heading(text: Any) -> Any:
    return _SPELLED_HEADINGS.get(text.upper(), text.upper()) if isinstance(text, str) else text


def _lower(text: Any) -> Any:
    return text.lower() if isinstance(text, str) else text


Approach = Annotated[Literal["NB", "SB", "EB", "WB", "NE", "NW", "SE", "SW"], BeforeValidator(_heading)]
Turn = Annotated[Literal["left", "through", "right", "u-turn"], BeforeValidator(_lower)]


def side(start: Point, end: Point, point: Point) -> float:
    """Positive to the right hand of someone who walks from `start` to `end` across the picture."""
    return (end[0] - start[0]) * (point[1] - start[1]) - (end[1] - start[1]) * (point[0] - start[0])


def _outline(corners: tuple[Point, ...]) -> tuple[Point, ...]:
    if len(corners) > 1 and corners[0] == corners[-1]:  # Drawing programs repeat the first corner.
        corners = corners[:-1]
    edges = list(zip(corners, corners[1:] + corners[:1], strict=True))
    if not any(side(corners[0], *edge) for edge in edges):
        raise ValueError("an area needs three corners that are not in a row")
    for (a, b), (c, d) in combinations(edges, 2):
        if side(a, b, c) * side(a, b, d) < 0 and side(c, d, a) * side(c, d, b) < 0:
            raise ValueError("the outline crosses itself; list the corners in order around it")
    return corners


Outline = Annotated[tuple[Point, ...], Field(max_length=MAX_CORNERS), AfterValidator(_outline)]


class Zone(Record):
    name: Name
    corners: Outline


class Crosswalk(Zone):
    """Its first two corners lie on one kerb, and the other two on the far kerb."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.corners) != 4:
            raise ValueError("a crosswalk has four corners, the first two on one kerb")
        return self

    @property
    def line(self) -> Line:
        """Half way across the street. Forward leads away from the first kerb."""
        a, b, c, d = self.corners
        start, end = (((p[0] + q[0]) / 2, (p[1] + q[1]) / 2) for p, q in ((a, d), (b, c)))
        return Line(self.name, start, end) if side(start, end, a) < 0 else Line(self.name, end, start)


class Movement(Record):
    """From one line to another, or over the same line and back."""

    name: Name
    entry: Name
    exit: Name
    approach: Approach | None = None
    """The heading on arrival: traffic from the south arm is NB."""
    turn: Turn | None = None

    @classmethod
    def between_arms(cls, arms: dict[str, str]) -> tuple[Self, ...]:
        """Every movement of a junction, from the name of the line across each compass arm."""
        movements = []
        for entry, entry_line in arms.items():
            heading = HEADINGS[ARMS.index(entry) - len(ARMS) // 2]
            exits = {(ARMS.index(arm) - ARMS.index(entry)) % len(ARMS): arm for arm in arms}
            for eighths in sorted(exits, key=lambda eighths: eighths or len(ARMS)):
                fields = {"entry": entry_line, "exit": arms[exits[eighths]], "approach": heading}
                fields |= {"name": f"{entry} to {exits[eighths]}", "turn": _TURNS_BY_EIGHTHS[eighths]}
                movements.append(cls.model_validate(fields))
        return tuple(movements)


class GroundPoint(Record):
    """A mark on the road, in the picture and on a plan with any origin and orientation."""

    pixel: Point
    metres: Point
