"""What a camera showed, apart from the objects in it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from otif._core import boxes as native_boxes
from otif.records.intervals import Interval
from otif.records.record import Record

ROUNDING_S = 1e-6
"""A frame's time, moved to a timeline and back, may fall this short of the shift that starts on it."""

Matrix = tuple[float, float, float, float, float, float]
"""The rows of a 2x3 matrix that acts on (x, y, 1)."""

Edge = Literal["gentle", "abrupt", "jump", "sudden"]
"""How a still stretch meets the video beside it. Gentle: traffic leaves or slows. Abrupt: the still picture
holds traffic that is at full speed beside it. Jump: that traffic is gone at once. Sudden: the still picture
is empty, and traffic is in its middle at once."""


class Still(Record):
    """The picture did not change, apart from a clock. That may be a freeze or an empty road."""

    from_s: float
    until_s: float
    exact_s: float
    """For how long it repeated pixel for pixel."""
    fresh_keyframes: bool
    """Whether a keyframe brought new noise, as that of a live camera does."""
    start: Edge | None
    end: Edge | None
    """None at an end of the span."""


class Picture(Record):
    """A packed `otif.detect.view_outline.Outline`, of about 3 kB."""

    edges: str
    brightness: float


class Aim(Record):
    """Where the camera pointed from `from_s` until the span's next aim."""

    from_s: float
    picture: int | None
    """Which of the span's pictures it showed, if any."""
    pose: Matrix
    """Takes the view to that picture, in the picture's pixels from its middle."""


class ViewNotes(Record):
    """Of one span."""

    span_s: Interval = (0.0, 0.0)
    unusable_s: tuple[Interval, ...] = ()
    """Black or blinded. What is frozen, or turned away, shows only across spans."""
    plain_s: tuple[Interval, ...] = ()
    """All of one colour."""
    stills: tuple[Still, ...] = ()
    grain: float | None = None
    """The share of the picture that noise stirred while it was not still."""
    pictures: tuple[Picture, ...] = ()
    aims: tuple[Aim, ...] = ()


class Shift(Record):
    """Where the picture lies from `from_s` until the input's next shift, after the camera was knocked."""

    from_s: float
    to_first_view: Matrix
    """Takes source pixels to the camera's first view."""


def square(matrix: Matrix) -> NDArray[np.float64]:
    return np.reshape([*matrix, 0.0, 0.0, 1.0], (3, 3))


def flat(matrix: NDArray[np.float64]) -> Matrix:
    (a, b, c), (d, e, f) = matrix[:2].round(5).tolist()
    return a, b, c, d, e, f


def to_first_view(boxes: NDArray, times_s: NDArray, shifts: Sequence[Shift]) -> NDArray:
    """Boxes stay upright: the bottom centre is mapped, and the size follows the zoom."""
    return _mapped(boxes, times_s, shifts, power=1)


def from_first_view(boxes: NDArray, times_s: NDArray, shifts: Sequence[Shift]) -> NDArray:
    return _mapped(boxes, times_s, shifts, power=-1)


def _mapped(boxes: NDArray, times_s: NDArray, shifts: Sequence[Shift], power: int) -> NDArray:
    if not shifts:
        return boxes
    matrices = np.linalg.matrix_power(np.stack([square(shift.to_first_view) for shift in shifts]), power)
    return moved(boxes, times_s, np.array([shift.from_s for shift in shifts]), matrices)


def moved(boxes: NDArray, times_s: NDArray, from_s: NDArray, matrices: NDArray) -> NDArray:
    """Each box, by the last of the 3x3 matrices that is in force at its time, if any."""
    return native_boxes.moved(boxes, times_s, from_s - ROUNDING_S, matrices[:, :2].reshape(-1, 6))
