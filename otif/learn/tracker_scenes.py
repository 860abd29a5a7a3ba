"""Random roads seen by random cameras, as tracks without pictures, to pre-train the recurrent tracker.

Variety matters here more than realism: motorways and signalled junctions, queues, parked cars and
strolling people, from a low pole to a drone that drifts.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from otif.records.frames import Size
from otif.records.points import TrackPoints

FRAME_SIZE = Size(960, 540)
STEP_S = 0.1
_STEPS = 500
_WARM_UP_STEPS = 250
_ARM_M = 130.0
_LANE_M = 3.4
# Length, width and height of a car, a van, a bus and a motorcycle, and their shares of the traffic.
_VEHICLES_M = np.array([(4.4, 1.8, 1.5), (5.5, 2.0, 2.2), (11.5, 2.5, 3.2), (1.9, 0.7, 1.6)])
_VEHICLE_SHARES = (0.8, 0.1, 0.04, 0.06)


@dataclass(frozen=True)
class _Mover:
    """Places and headings on the ground are complex numbers, one for each step."""

    place: NDArray[np.complex128]
    heading: NDArray[np.complex128]
    size_m: NDArray[np.float64]


def random_scene(rng: Generator) -> TrackPoints:
    """50 s of traffic at ten frames a second, in a picture of `FRAME_SIZE`."""
    view_m = np.exp(rng.uniform(np.log(18), np.log(240)))
    movers = _traffic(rng) + _parked(rng, view_m) + _walkers(rng, view_m)
    return _film(rng, movers, view_m)


def _wander(rng: Generator, shape: tuple[int, ...], period_s: float) -> NDArray[np.float64]:
    """Smooth noise of about unit size, with a last axis for the steps."""
    rates = rng.uniform(0.3, 2, (*shape, 3, 1)) * 2 * np.pi * STEP_S / period_s
    return 0.8 * np.sin(rates * np.arange(_STEPS) + rng.uniform(0, 7, rates.shape)).sum(axis=-2)


def _route(entry: complex, leave: complex, offset_m: float, junction_m: float) -> tuple[NDArray, NDArray]:
    """Distances along a lane, and the places there. It comes from the direction `entry`."""
    first, last = entry * (junction_m + 1j * offset_m), leave * (junction_m - 1j * offset_m)
    pull_m, t = 0.4 * abs(last - first), np.linspace(0, 1, 16)
    bend = (1 - t) ** 2 * ((1 + 2 * t) * first - 3 * t * pull_m * entry)
    bend += t**2 * ((3 - 2 * t) * last - 3 * (1 - t) * pull_m * leave)
    places = np.r_[first + entry * _ARM_M, bend, last + leave * _ARM_M]
    return np.r_[0, np.cumsum(np.abs(np.diff(places)))], places


def _traffic(rng: Generator) -> list[_Mover]:
    arm_count, lanes = rng.choice([2, 3, 4], p=[0.45, 0.1, 0.45]), rng.integers(1, 5)
    arms = np.exp(1j * (np.array([0, 2, 1, 3])[:arm_count] * np.pi / 2 + rng.normal(0, 0.15, arm_count)))
    signalled = arm_count > 2 or rng.random() < 0.3
    limit_mps = rng.uniform(5, 16) if signalled else rng.uniform(4, 32)
    median_m, cycle_s, busy = rng.uniform(0, 3), rng.uniform(25, 90), np.exp(rng.uniform(-2.8, -0.4))
    junction_m = lanes * _LANE_M + median_m + rng.uniform(3, 10)
    clock_s = np.arange(_WARM_UP_STEPS + _STEPS) * STEP_S + rng.uniform(0, cycle_s)
    movers = []
    for arm in range(arm_count):
        red = signalled & ((clock_s / cycle_s + arm // 2 / 2) % 1 > 0.44)
        for lane in range(lanes):
            turning_share = rng.choice([0, 0.3, 1]) if arm_count > 2 and lane in (0, lanes - 1) else 0
            count = rng.poisson(busy * rng.uniform(0.3, 1.2) * len(red) * STEP_S)
            turns = (rng.random(count) < turning_share) | (arm ^ 1 >= arm_count)
            side_arm = rng.choice([a for a in range(arm_count) if a // 2 != arm // 2] or [0])
            sizes_m = _VEHICLES_M[rng.choice(4, count, p=_VEHICLE_SHARES)] * rng.normal(1, 0.06, (count, 3))
            travelled_m = _drive(
                rng, sizes_m[:, 0], turns, red, limit_mps * rng.uniform(0.8, 1.2), junction_m
            )
            for along_m, size_m, turning in zip(travelled_m, sizes_m, turns, strict=True):
                offset_m = median_m + (lane + 0.5) * _LANE_M + rng.normal(0, 0.25)
                route = _route(arms[arm], arms[side_arm if turning else arm ^ 1], offset_m, junction_m)
                movers.append(_follow(rng, route, along_m, size_m))
    return movers


def _drive(
    rng: Generator, lengths_m: NDArray, turns: NDArray, red: NDArray, limit_mps: float, junction_m: float
) -> NDArray[np.float64]:
    """How far each vehicle of one lane has come at each step, by the intelligent driver model."""
    count = len(lengths_m)
    wanted = limit_mps * rng.normal(1, 0.12, count)
    headway_s, eager = rng.uniform(0.6, 1.6, count), rng.uniform(0.8, 2.6, count)
    arrivals_m = np.sort(rng.uniform(0, len(red) * STEP_S * limit_mps, count))
    spacing_m = (lengths_m + np.roll(lengths_m, 1)) / 2
    along = _ARM_M / 2 - arrivals_m - np.cumsum(spacing_m + 3)
    speed, history = 0.7 * wanted, np.empty((len(red), count))
    turning_speed = np.where(turns, np.minimum(wanted, rng.uniform(3, 8, count)), wanted)
    for step, stop in enumerate(red):
        gap, closing = np.full(count, 1e3), np.zeros(count)
        gap[1:], closing[1:] = along[:-1] - along[1:] - spacing_m[1:], speed[1:] - speed[:-1]
        if stop:
            to_line = _ARM_M - along
            held = (to_line > speed**2 / 10) & (to_line < gap)
            gap, closing = np.where(held, to_line, gap), np.where(held, speed, closing)
        goal = np.where(np.abs(along - _ARM_M - junction_m / 2) < junction_m + 8, turning_speed, wanted)
        safe = 1.8 + np.maximum(0, speed * (headway_s + closing / 4))
        push = eager * (np.maximum(1 - (speed / goal) ** 4, -1.5) - (safe / np.maximum(gap, 0.1)) ** 2)
        speed = np.maximum(0, speed + np.maximum(push, -7) * STEP_S)
        along = history[step] = along + speed * STEP_S
    return history[_WARM_UP_STEPS:].T


def _follow(rng: Generator, route: tuple[NDArray, NDArray], along_m: NDArray, size_m: NDArray) -> _Mover:
    changes_lane = rng.choice([-1, 0, 1], p=[0.08, 0.84, 0.08])
    aside_m = changes_lane * _LANE_M / 2 * (1 + np.tanh((along_m - rng.uniform(70, 220)) / 12))
    aside_m += 0.2 * np.sin(along_m / rng.uniform(8, 25) + rng.uniform(0, 7))
    front, rear = (np.interp(along_m + end_m, *route, left=np.nan, right=np.nan) for end_m in (1.5, -1.5))
    heading = np.exp(1j * np.angle(front - rear))
    return _Mover((front + rear) / 2 + 1j * heading * aside_m, heading, size_m)


def _parked(rng: Generator, view_m: float) -> list[_Mover]:
    movers = []
    for _ in range(rng.choice([0, 0, 1, 2])):
        start, along = complex(*rng.normal(0, view_m / 3, 2)), np.exp(1j * rng.uniform(0, 7))
        pitch_m, heading = (6.0, along) if rng.random() < 0.5 else (2.8, 1j * along)
        for bay in np.flatnonzero(rng.random(rng.integers(1, 9)) < 0.7):
            place, size_m = start + along * pitch_m * bay, _VEHICLES_M[0] * rng.normal(1, 0.07, 3)
            movers.append(_Mover(np.full(_STEPS, place), np.full(_STEPS, heading), size_m))
    return movers


def _walkers(rng: Generator, view_m: float) -> list[_Mover]:
    movers = []
    restless, usual = rng.choice([0.1, 0.3, 1.2]), rng.uniform(0, 7)
    for _ in range(rng.integers(3, 22) if view_m < 60 and rng.random() < 0.6 else 0):
        angle = usual + rng.integers(4) * np.pi / 2 + restless * _wander(rng, (), 20)
        speed_mps = rng.normal(1.35, 0.25) * np.clip(2.6 + 2 * _wander(rng, (), 30), 0, 1)
        way = np.cumsum(speed_mps * np.exp(1j * angle)) * STEP_S
        way += complex(*rng.normal(0, view_m / 5, 2)) - way[rng.integers(_STEPS)]
        for companion in range(rng.choice([1, 1, 2, 3])):
            beside_m = 0.8j * companion * np.exp(1j * angle[0]) + 0.15 * _wander(rng, (), 8)
            size_m = np.array([0.55, 0.5, 1.72]) * rng.normal(1, 0.07, 3)
            movers.append(_Mover(way + beside_m, np.exp(1j * angle), size_m))
    return movers


def _film(rng: Generator, movers: list[_Mover], view_m: float) -> TrackPoints:
    """A pinhole camera that looks at a point near the junction, where the picture is `view_m` wide."""
    tilt = np.radians(rng.uniform(35, 90) if view_m > 80 else 12 + 78 * rng.random() ** 2)
    focal_px = FRAME_SIZE.width * rng.uniform(0.7, 2.2)
    distance_m = view_m * focal_px / FRAME_SIZE.width
    turn = np.exp(1j * (rng.uniform(0, 7) if rng.random() < 0.6 else np.pi / 2 + rng.normal(0, 0.2)))
    target = complex(*rng.normal(0, view_m / 8, 2))
    # A pole sways at most. A drone drifts, climbs and turns.
    unsteady = rng.choice([0, 0.2, 1, 2.5]) if view_m > 60 else rng.choice([0, 0, 0, 0.2, 1])
    sway = unsteady * _wander(rng, (4,), rng.uniform(40, 120))
    zoom_and_roll = np.exp(0.07 * sway[0] + 0.03j * sway[1])
    middle_px = complex(*FRAME_SIZE) / 2 + 12 * (sway[2] + 1j * sway[3])
    least_side_px, least_visible = rng.uniform(6, 18), rng.uniform(0.1, 0.6)
    length, width, height = np.array(list(product((-0.5, 0.5), (-0.5, 0.5), (0, 1)))).T[..., None]
    parts = []
    for track, mover in enumerate(movers):
        corners = mover.place + mover.heading * (length * mover.size_m[0] + 1j * width * mover.size_m[1])
        ground, up_m = (corners - target) * turn, height * mover.size_m[2]
        depth_m = distance_m + ground.imag * np.cos(tilt) - up_m * np.sin(tilt)
        scale = focal_px / np.where(depth_m > 1, depth_m, np.nan)
        offset = (ground.real - 1j * (ground.imag * np.sin(tilt) + up_m * np.cos(tilt))) * scale
        pixel = middle_px + offset * zoom_and_roll
        whole = np.stack([pixel.real.min(0), pixel.imag.min(0), pixel.real.max(0), pixel.imag.max(0)], axis=1)
        boxes = np.clip(whole, 0, FRAME_SIZE * 2)
        area, whole_area = (np.prod(b[:, 2:] - b[:, :2], axis=1) for b in (boxes, whole))
        frame = np.flatnonzero((area > least_side_px**2) & (area > least_visible * whole_area))
        count = len(frame)
        where = np.full(count, track), frame, frame.astype(float) * STEP_S, boxes[frame].astype(np.float32)
        parts.append(
            TrackPoints(*where, np.ones(count, np.float32), np.zeros(count, np.int32), np.zeros(count, bool))
        )
    return TrackPoints.concatenate(parts)
