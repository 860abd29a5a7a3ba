"""A stream's coverage."""

from typing import NamedTuple

SEEN = "seen"


class Stretch(NamedTuple):
    start_s: float
    end_s: float
    state: str
    """`SEEN`, or why not."""
    to_first_view: tuple[float, ...] | None = None
    """As in `Shift`, once the camera has been knocked."""
