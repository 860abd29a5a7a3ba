"""Seeded traffic at a signalled junction, with exact tracks.

Road users are planned one at a time, in order of arrival. Each follows the one ahead in its lane, and waits
at the stop line until it has green and a way through that stays clear of everyone planned before it.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from otif.records.classes import ROAD_USERS
from otif.records.frames import Size
from otif.records.line import Line
from otif.records.points import TrackPoints
from otif.simulate import junction
from otif.simulate.junction import CYCLE_LANE, LEFT, PAVEMENT, RIGHT, ROAD, STRAIGHT, Route


class Kind(NamedTuple):
    length_px: float
    width_px: float
    lane: int
    turning_share: float


KINDS = {
    "person": Kind(12, 12, PAVEMENT, 0),
    "bicycle": Kind(22, 10, CYCLE_LANE, 0),
    "motorcycle": Kind(26, 12, ROAD, 0.4),
    "car": Kind(40, 20, ROAD, 0.4),
    "bus": Kind(84, 22, ROAD, 0),
    "truck": Kind(58, 22, ROAD, 0.3),
}
USUAL_MIX = {"person": 8, "bicycle": 8, "motorcycle": 5, "car": 63, "bus": 7, "truck": 9}
SPEEDS_PX_S = {ROAD: 100, CYCLE_LANE: 50, PAVEMENT: 20}
ACCELERATION_PX_S2, BRAKING_PX_S2 = 30, 50
QUEUE_GAP_PX, CLEARANCE_PX, LEAST_VISIBLE_PX = 12, 8, 4

TICKS_PER_S = 10
PHASE_TICKS = 110
GREEN_TICKS = {ROAD: 90, CYCLE_LANE: 80, PAVEMENT: 40}
RIGHT_OF_WAY_TICKS = 3
"""A road user also claims where it was, and will be, this long before and after."""
WARM_UP_S = 60


@dataclass(frozen=True)
class Traffic:
    points: TrackPoints
    """The visible part of each box on every frame. Labels index `ROAD_USERS`."""
    size: Size
    fps: float
    frame_count: int
    lines: tuple[Line, ...] = ()


def simulate_traffic(
    duration_s: float,
    size: tuple[int, int] = (640, 360),
    fps: float = 25,
    seed: int = 0,
    *,
    per_minute: float = 40,
    mix: Mapping[str, float] = USUAL_MIX,
) -> Traffic:
    """Road users arrive at `per_minute`, in the proportions of `mix`, and are turned away by a full lane.

    They have the same size in any frame, so a larger frame shows more ground. It should be 320x240 or more.
    They turn at full speed, which is harder to track than real traffic.
    """
    size, random = Size(*size), np.random.default_rng(seed)
    shares = np.array(list(mix.values())) / sum(mix.values())
    planned: list[_Trip] = []
    present: list[_Trip] = []
    last_in_lane: dict[tuple[int, int], _Trip] = {}
    # Arrivals are at the stop line, as on an empty street; walkers are in sight long before.
    slowest_approach_s = (max(size) / 2 + junction.OUT_OF_SIGHT_PX) / min(SPEEDS_PX_S.values())
    first_phase = int(random.integers(2 * PHASE_TICKS))
    arrival_s = -WARM_UP_S - slowest_approach_s
    while per_minute and (arrival_s := arrival_s + random.exponential(60 / per_minute)) < (
        duration_s + slowest_approach_s
    ):
        name, arm = str(random.choice(list(mix), p=shares)), int(random.integers(4))
        kind = KINDS[name]
        turn = int(random.choice([LEFT, RIGHT])) if random.random() < kind.turning_share else STRAIGHT
        way = junction.route(size, arm, kind.lane, turn)
        first_tick = round((arrival_s + way.along[0] / SPEEDS_PX_S[kind.lane]) * TICKS_PER_S)
        speed_px_s = SPEEDS_PX_S[kind.lane] * random.uniform(0.88, 1.12)
        trip = _Trip(name, way, first_tick, speed_px_s)
        present = [
            other for other in present if other.stop_tick > (arrival_s - slowest_approach_s) * TICKS_PER_S
        ]
        if trip.plan(last_in_lane.get((arm, kind.lane)), present, first_phase + arm % 2 * PHASE_TICKS):
            last_in_lane[arm, kind.lane] = trip
            planned.append(trip)
            present.append(trip)

    frame_count = round(duration_s * fps)
    tracks = [trip.points(number, size, fps, frame_count) for number, trip in enumerate(planned)]
    return Traffic(TrackPoints.concatenate(tracks), size, fps, frame_count, junction.count_lines(size))


class _Trip:
    """One road user's progress along its route, a value per tick from `first_tick`."""

    along: NDArray[np.float64]
    claims: NDArray[np.float64]

    def __init__(self, name: str, route: Route, first_tick: int, speed_px_s: float) -> None:
        self.name, self.kind, self.route = name, KINDS[name], route
        self.first_tick, self.speed_px_s = first_tick, speed_px_s

    @property
    def stop_tick(self) -> int:
        return self.first_tick + len(self.along)

    def plan(self, leader: "_Trip | None", others: list["_Trip"], green_tick: int) -> bool:
        """False where the lane has no room."""
        limits: list[float] = []
        if leader:
            spacing = (leader.kind.length_px + self.kind.length_px) / 2 + QUEUE_GAP_PX
            limits = (leader.along[self.first_tick - leader.first_tick :] - spacing).tolist()
            if limits and limits[0] < self.route.along[0]:
                return False
        release = 0
        while True:
            self.along = self._drive(limits, release)
            entry = int(np.argmax(self.along > -self.kind.length_px / 2))
            into_green = (self.first_tick + entry - green_tick) % (2 * PHASE_TICKS)
            boxes = self._boxes(self.along)
            if into_green >= GREEN_TICKS[self.kind.lane]:
                release = entry + 2 * PHASE_TICKS - into_green
            elif any(other._is_hit(boxes[entry:], self.first_tick + entry) for other in others):
                release = max(release + TICKS_PER_S // 2, entry - TICKS_PER_S)
            else:
                break
        padded = np.pad(boxes, ((RIGHT_OF_WAY_TICKS,), (0,)), "edge")
        around = np.lib.stride_tricks.sliding_window_view(padded, 2 * RIGHT_OF_WAY_TICKS + 1, axis=0)
        self.claims = np.hstack([around[:, :2].min(2) - CLEARANCE_PX, around[:, 2:].max(2) + CLEARANCE_PX])
        return True

    def _drive(self, limits: list[float], release: int) -> NDArray[np.float64]:
        """As fast as it may behind `limits`, and behind the stop line for the first `release` ticks."""
        along, end, speed = [float(self.route.along[0])], float(self.route.along[-1]), self.speed_px_s
        while along[-1] < end:
            tick = len(along)
            limit = limits[tick] if tick < len(limits) else math.inf
            room = max(0, (min(limit, -self.kind.length_px / 2 - 1) if tick < release else limit) - along[-1])
            speed = min(speed + ACCELERATION_PX_S2 / TICKS_PER_S, self.speed_px_s)
            speed = min(speed, math.sqrt(2 * BRAKING_PX_S2 * room), room * TICKS_PER_S)
            along.append(along[-1] + speed / TICKS_PER_S)
        return np.array(along)

    def _boxes(self, along: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.route.boxes(along, self.kind.length_px, self.kind.width_px)

    def _is_hit(self, boxes: NDArray[np.float64], first_tick: int) -> bool:
        first, stop = max(first_tick, self.first_tick), min(first_tick + len(boxes), self.stop_tick)
        if first >= stop:
            return False
        own = self.claims[first - self.first_tick : stop - self.first_tick]
        boxes = boxes[first - first_tick : stop - first_tick]
        return bool(((own[:, :2] < boxes[:, 2:]) & (boxes[:, :2] < own[:, 2:])).all(axis=1).any())

    def points(self, track: int, size: Size, fps: float, frame_count: int) -> TrackPoints:
        times_s = np.arange(self.first_tick, self.stop_tick) / TICKS_PER_S
        frame = np.arange(max(0, math.ceil(times_s[0] * fps)), min(frame_count, math.ceil(times_s[-1] * fps)))
        boxes = self._boxes(np.interp(frame / fps, times_s, self.along)).clip(0, [*size, *size])
        return TrackPoints(
            track=np.full(len(frame), track, np.int64),
            frame=frame,
            time_s=frame / fps,
            boxes=boxes.astype(np.float32),
            scores=np.ones(len(frame), np.float32),
            labels=np.full(len(frame), ROAD_USERS.index(self.name), np.int32),
            inferred=np.zeros(len(frame), bool),
        ).take((boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= LEAST_VISIBLE_PX)
