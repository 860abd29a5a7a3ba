"""The layout of the simulated junction, in pixels from its centre.

Traffic keeps to the right. Arms are numbered clockwise from the west, and each has three lanes in.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from otif.records.frames import Size
from otif.records.line import Line

PX_PER_M = 9
ARMS = ("west", "north", "east", "south")
ROAD, CYCLE_LANE, PAVEMENT = 17, 42, 64
"""How far the middle of each lane is from the middle of the street."""
STOP_PX = 82
TURN_PX = 56
"""Turns begin and end this far from the centre."""
OUT_OF_SIGHT_PX = 60
LEFT, STRAIGHT, RIGHT = -1, 0, 1


@dataclass(frozen=True)
class Route:
    """A way through the junction, from out of sight to out of sight."""

    along: NDArray[np.float64]
    """Distance travelled at each corner of the polyline; 0 at the stop line."""
    places: NDArray[np.float64]
    sideways: NDArray[np.float64]
    """0 when heading along x, 1 along y."""

    def boxes(self, along: NDArray, length: float, width: float) -> NDArray[np.float64]:
        x, y, sideways = (np.interp(along, self.along, v) for v in (*self.places.T, self.sideways))
        half_x, half_y = ((width + (length - width) * share) / 2 for share in (1 - sideways, sideways))
        return np.stack([x - half_x, y - half_y, x + half_x, y + half_y], axis=1)


def route(size: Size, arm: int, lane: int, turn: int) -> Route:
    # Laid out from the west, as complex numbers, and then turned to the arm.
    reach_in, reach_out = (max(size[side % 2] / 2, STOP_PX) + OUT_OF_SIGHT_PX for side in (arm, arm + turn))
    angles = np.linspace(0, np.pi / 2 * abs(turn), 16 if turn else 1)
    bend = complex(-TURN_PX, lane) + (TURN_PX - turn * lane) * (
        np.sin(angles) + 1j * turn * (1 - np.cos(angles))
    )
    places = np.array([complex(-reach_in, lane), *bend, complex(reach_out, lane) * 1j**turn]) * 1j**arm
    along = np.append(0, np.cumsum(np.abs(np.diff(places)))) - reach_in + STOP_PX
    sideways = np.pad(np.sin(angles + np.pi / 2 * arm) ** 2, 1, "edge")
    return Route(
        along, np.stack([places.real + size.width / 2, places.imag + size.height / 2], axis=1), sideways
    )


def count_lines(size: Size) -> tuple[Line, ...]:
    """One across each arm, half way from the stop line to the frame's edge. Forward is inbound."""
    centre = complex(*size) / 2
    lines = []
    for arm, name in enumerate(ARMS):
        distance = (size[arm % 2] / 2 + STOP_PX) // 2
        start, end = (centre + complex(-distance, side) * 1j**arm for side in (STOP_PX, -STOP_PX))
        lines.append(Line(name, (start.real, start.imag), (end.real, end.imag)))
    return tuple(lines)
