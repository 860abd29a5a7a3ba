"""Which places lie in a polygon, and when tracks do."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from otif.records.scene_parts import Zone
from otif.runtime.jit import compiled

_TOUCH = 1e-9


def outline(zone: Zone) -> NDArray[np.float64]:
    """Its corners, with the first again at the end."""
    return np.array([*zone.corners, zone.corners[0]], np.float64)


def inside_any(zones: Sequence[Zone], x: NDArray, y: NDArray) -> NDArray[np.bool_]:
    inside = np.zeros(len(x), np.bool_)
    for zone in zones:
        corners = outline(zone)
        (left, top), (right, bottom) = corners.min(0).tolist(), corners.max(0).tolist()
        rows = np.flatnonzero((x >= left) & (x <= right) & (y >= top) & (y <= bottom))
        inside[rows[_hold(corners, x[rows].astype(np.float64), y[rows].astype(np.float64))]] = True
    return inside


def visits(zone: Zone, boxes: NDArray, times_s: NDArray, starts: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The track, start and end of each stretch of time inside, with straight lines between the points."""
    corners = outline(zone)
    bounds = np.append(corners.min(0), corners.max(0))
    found = np.array(_visits(corners, bounds, boxes, times_s, starts)).reshape(-1, 3)
    return found[:, 0].astype(np.int64), found[:, 1], found[:, 2]


@compiled
def foot(boxes: NDArray, row: int) -> tuple[np.float64, np.float64]:
    """A box's bottom centre, which is where its object stands."""
    return (np.float64(boxes[row, 0]) + np.float64(boxes[row, 2])) / 2, np.float64(boxes[row, 3])


@compiled
def holds(corners: NDArray, first: int, stop: int, x: float, y: float) -> bool:
    """Whether a place is inside the outline that rows `first` up to `stop` give."""
    inside = False
    for i in range(first, stop - 1):
        xa, ya, xb, yb = corners[i, 0], corners[i, 1], corners[i + 1, 0], corners[i + 1, 1]
        if (ya > y) != (yb > y) and x < xa + (y - ya) * (xb - xa) / (yb - ya):
            inside = not inside
    return inside


@compiled
def _hold(corners: NDArray, x: NDArray, y: NDArray) -> NDArray:
    inside = np.empty(len(x), np.bool_)
    for i in range(len(x)):
        inside[i] = holds(corners, 0, len(corners), x[i], y[i])
    return inside


@compiled
def _next_edge(corners: NDArray, x: float, y: float, dx: float, dy: float, after: float) -> float:
    """The least share of a step, beyond `after`, at which it meets the outline; infinite if there is none."""
    least = np.inf
    for i in range(len(corners) - 1):
        ex, ey = corners[i + 1, 0] - corners[i, 0], corners[i + 1, 1] - corners[i, 1]
        ox, oy = corners[i, 0] - x, corners[i, 1] - y
        across, to_edge = dx * ey - dy * ex, ox * ey - oy * ex
        if across != 0 and abs(to_edge) <= abs(across) * (1 + _TOUCH):
            share, along = to_edge / across, (ox * dy - oy * dx) / across
            if after < share < least and -_TOUCH <= along <= 1 + _TOUCH:
                least = share
    return least


@compiled
def _visits(corners: NDArray, bounds: NDArray, boxes: NDArray, times_s: NDArray, starts: NDArray) -> list:
    left, top, right, bottom = bounds[0], bounds[1], bounds[2], bounds[3]
    found = []
    for track in range(len(starts) - 1):
        first, last = starts[track], starts[track + 1] - 1
        x, y = foot(boxes, first)
        inside, since_s = holds(corners, 0, len(corners), x, y), times_s[first]
        for row in range(first, last):
            (x, y), (xb, yb) = foot(boxes, row), foot(boxes, row + 1)
            if max(x, xb) < left or min(x, xb) > right or max(y, yb) < top or min(y, yb) > bottom:
                continue
            edge = _next_edge(corners, x, y, xb - x, yb - y, -_TOUCH)
            # Each piece between two meetings is tested, since a step may touch the outline and not pass it.
            while edge < 1 - _TOUCH:
                share = max(edge, 0.0)
                edge = _next_edge(corners, x, y, xb - x, yb - y, share + _TOUCH)
                middle = (share + min(edge, 1.0)) / 2
                if holds(corners, 0, len(corners), x + middle * (xb - x), y + middle * (yb - y)) != inside:
                    now_s = times_s[row] + share * (times_s[row + 1] - times_s[row])
                    if inside and now_s > since_s:
                        found.append((float(track), since_s, now_s))
                    inside, since_s = not inside, now_s
        if inside:
            found.append((float(track), since_s, times_s[last]))
    return found
