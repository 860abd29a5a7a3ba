"""A count line."""

import math
import unicodedata
from dataclasses import dataclass
from typing import Self

from otif.records.errors import UsageError

MAX_NAME_LENGTH = 100


def normal_name(spelled: str) -> str:
    """An accent may be saved with its letter or after it, and both are one name."""
    return unicodedata.normalize("NFC", spelled.strip())


def check_name(spelled: str) -> str:
    """Names reach terminals and tables, where a control character would be acted on."""
    name = normal_name(spelled)
    if not 0 < len(name) <= MAX_NAME_LENGTH or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise UsageError(f"A name is 1 to {MAX_NAME_LENGTH} characters of plain text, not {name[:40]!r}.")
    return name


@dataclass(frozen=True)
class Line:
    """A segment in upright source pixels.

    Forward is to the right hand of someone who walks from `start` to `end` across the picture:
    downwards over a line that was drawn from left to right.
    """

    name: str
    start: tuple[float, float]
    end: tuple[float, float]

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", check_name(self.name))
        if (
            len(self.start) != 2
            or len(self.end) != 2
            or not all(map(math.isfinite, (*self.start, *self.end)))
        ):
            raise UsageError(f"Line {self.name!r} needs two finite numbers for each of its ends.")
        object.__setattr__(self, "start", tuple(self.start))  # A list would make the line unhashable.
        object.__setattr__(self, "end", tuple(self.end))
        if self.start == self.end:
            raise UsageError(f"Line {self.name!r} starts and ends at the same point.")

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads `NAME=x1,y1,x2,y2`."""
        name, _, numbers = text.rpartition("=")
        misspelt = UsageError(
            f"A line is written NAME=x1,y1,x2,y2, as in north=100,120,220,120, not {text!r}."
        )
        try:
            x1, y1, x2, y2 = map(float, numbers.split(","))
        except ValueError:
            raise misspelt from None
        if not name.strip():
            raise misspelt
        return cls(name, (x1, y1), (x2, y2))
