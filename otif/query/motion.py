"""Speed and slowing on the ground.

Boxes jitter, so points are averaged over short steps of time, and speeds are taken between steps that lie about
a second apart. Points that were inferred, or are cut by the picture's edge, are never used.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from otif.query.areas import foot
from otif.query.camera import Batch
from otif.query.columns import Rows
from otif.records.ground import Ground
from otif.runtime.jit import compiled

STEP_S = 0.25
REACH_S = 1.0
LONGEST_STRETCH_S = 6.0
KMH_PER_MS = 3.6

SPEED_M_PER_PX, BRAKING_M_PER_PX = 1.0, 0.25
"""Where a pixel covers more road than this, jitter would swamp the measurement."""

_SHORTEST_LEG_S = 0.5


class _Steps(NamedTuple):
    starts: NDArray[np.int64]
    """The i-th track has steps `starts[i]` up to `starts[i + 1]`."""
    row: NDArray[np.int64]
    """The first point of each step."""
    places: NDArray[np.float64]
    """Time in seconds, and x and y in metres."""


def speeds_kmh(batch: Batch, ground: Ground, user: NDArray, times_s: NDArray) -> NDArray[np.float64]:
    """Each user's mean speed around a moment; NaN if it was not seen on both sides of it."""
    steps = _steps_of(batch, ground, SPEED_M_PER_PX)
    return _speeds(steps.starts, steps.places, user, times_s) * KMH_PER_MS


def braking(batch: Batch, ground: Ground, at_least_ms2: float) -> Rows:
    """A row for each episode, at its hardest. It lasts until the slowing falls to half of the threshold."""
    steps = _steps_of(batch, ground, BRAKING_M_PER_PX)
    found = np.array(_episodes(steps.starts, steps.places, at_least_ms2)).reshape(-1, 4)
    step, slowing_ms2, before_ms, after_ms = found.T
    rows = {"row": steps.row[step.astype(np.int64)], "deceleration_ms2": slowing_ms2}
    return rows | {"from_kmh": before_ms * KMH_PER_MS, "to_kmh": after_ms * KMH_PER_MS}


def _steps_of(batch: Batch, ground: Ground, most_m_per_px: float) -> _Steps:
    points = batch.points
    steps = _Steps(np.zeros_like(batch.starts), np.empty(len(points), np.int64), np.empty((len(points), 3)))
    usable = batch.measurable(slice(None))
    _average(points.boxes, points.time_s, usable, batch.starts, ground.matrix, most_m_per_px, *steps)
    return steps


@compiled
def _on_ground(m: NDArray, x: float, y: float, most_m_per_px: float) -> tuple[bool, float, float]:
    depth = m[2, 0] * x + m[2, 1] * y + m[2, 2]
    if depth <= 0:
        return False, 0.0, 0.0
    east, north = (m[0, 0] * x + m[0, 1] * y + m[0, 2]) / depth, (m[1, 0] * x + m[1, 1] * y + m[1, 2]) / depth
    across = (m[0, 0] - m[2, 0] * east) ** 2 + (m[1, 0] - m[2, 0] * north) ** 2
    down = (m[0, 1] - m[2, 1] * east) ** 2 + (m[1, 1] - m[2, 1] * north) ** 2
    return max(across, down) <= (most_m_per_px * depth) ** 2, east, north


@compiled
def _average(
    boxes: NDArray,
    times_s: NDArray,
    usable: NDArray,
    starts: NDArray,
    matrix: NDArray,
    most_m_per_px: float,
    step_starts: NDArray,
    step_rows: NDArray,
    places: NDArray,
) -> None:
    step = 0
    for track in range(len(starts) - 1):
        row, stop = starts[track], starts[track + 1]
        while row < stop:
            first, sum_s, sum_x, sum_y = row, 0.0, 0.0, 0.0
            while row < stop and usable[row] and times_s[row] - times_s[first] < STEP_S:
                x, y = foot(boxes, row)
                sum_s, sum_x, sum_y, row = sum_s + times_s[row], sum_x + x, sum_y + y, row + 1
            if row == first:
                row += 1
                continue
            count = row - first
            known, east, north = _on_ground(matrix, sum_x / count, sum_y / count, most_m_per_px)
            if known:
                step_rows[step] = first
                places[step, 0], places[step, 1], places[step, 2] = sum_s / count, east, north
                step += 1
        step_starts[track + 1] = step


@compiled
def _widened(
    places: NDArray, first: int, stop: int, before: int, after: int, now_s: float
) -> tuple[int, int]:
    """Moves two steps apart, until each is the nearest to `REACH_S` from now."""
    while before > first and now_s - (places[before - 1, 0] + places[before, 0]) / 2 < REACH_S:
        before -= 1
    while after + 1 < stop and (places[after, 0] + places[after + 1, 0]) / 2 - now_s < REACH_S:
        after += 1
    return before, after


@compiled
def _speed(places: NDArray, a: int, b: int) -> float:
    length_m = np.sqrt((places[b, 1] - places[a, 1]) ** 2 + (places[b, 2] - places[a, 2]) ** 2)
    return length_m / (places[b, 0] - places[a, 0])


@compiled
def _speeds(starts: NDArray, places: NDArray, user: NDArray, times_s: NDArray) -> NDArray:
    speeds = np.empty(len(user))
    for i in range(len(user)):
        first, stop = starts[user[i]], starts[user[i] + 1]
        after = first
        while after < stop and places[after, 0] <= times_s[i]:
            after += 1
        speeds[i] = np.nan
        if first < after < stop:
            before, after = _widened(places, first, stop, after - 1, after, times_s[i])
            if 0 < places[after, 0] - places[before, 0] <= LONGEST_STRETCH_S:
                speeds[i] = _speed(places, before, after)
    return speeds


@compiled
def _episodes(starts: NDArray, places: NDArray, at_least_ms2: float) -> list:
    found = []
    for track in range(len(starts) - 1):
        first, stop = starts[track], starts[track + 1]
        hardest_ms2 = 0.0
        for step in range(first + 1, stop - 1):
            now_s = places[step, 0]
            before, after = _widened(places, first, stop, step - 1, step + 1, now_s)
            before_s, after_s = now_s - places[before, 0], places[after, 0] - now_s
            if min(before_s, after_s) < _SHORTEST_LEG_S or before_s + after_s > LONGEST_STRETCH_S:
                continue
            before_ms, after_ms = _speed(places, before, step), _speed(places, step, after)
            slowing_ms2 = 2 * (before_ms - after_ms) / (before_s + after_s)
            if slowing_ms2 < at_least_ms2 / 2:
                hardest_ms2 = 0.0
            elif slowing_ms2 >= max(at_least_ms2, hardest_ms2):
                if hardest_ms2 == 0:
                    found.append((0.0, 0.0, 0.0, 0.0))
                found[-1], hardest_ms2 = (float(step), slowing_ms2, before_ms, after_ms), slowing_ms2
    return found
