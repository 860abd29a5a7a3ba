"""Places count lines so that each trail crosses one on its way in, one on its way out, and no other.

Candidates are laid across the bundles of trails that run side by side. A candidate earns for each end of a
trail that it serves, and pays for each trail that it crosses, so a line in mid-junction does not pay off.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from otif.records.frames import Size
from otif.report.trails import TRAIL_POINTS, Trails

LEAST_REACH = 0.2
"""Of the frame's diagonal. Shorter trails are fragments, or too far away to count."""
_MOST_TRAILS, _MOST_SEEDS = 400, 48
_SEED_POINTS = (3, 5, 7, 10, 13)
_TILTS = np.exp(1j * np.radians([0, -25, 25, -50, 50]))
_GAPS_SIDES, _LONGEST_GAP = (1.5, 3.5), 0.15
"""The gaps that a bundle may have: in box sides, and at most as a share of the frame's diagonal."""
_OVERHANG_SIDES = 0.8
_LEAST_SINE = 0.5
_WIDEST_FAN = math.radians(40)
"""Neighbours whose headings differ by more are on different arms."""
_END_POINTS = 5
_LEAST_LENGTH_PX = 4
_WORTH_BY_DEPTH = ([0, 0.12, 0.5], [0.5, 1, 0.7])
"""By the share of a trail that lies beyond the line. Tracks begin late, and turns part early."""
_CROSSING_COST = 0.6
_LINE_COST, _LINE_COST_PER_TRAIL = 0.45, 0.004


@dataclass(frozen=True)
class _Candidate:
    ends: tuple[complex, complex]
    worth: NDArray[np.float32]
    """For each trail's first end and its last."""
    cost: float


def place_gates(trails: Trails, size: Size) -> list[tuple[complex, complex]]:
    """The ends of each line. Inbound traffic crosses it forward."""
    diagonal_px = math.hypot(*size)
    trails = trails.take(trails.reach_px >= LEAST_REACH * diagonal_px).at_most(_MOST_TRAILS)
    if not len(trails):
        return []
    weights, seeds = _end_weights(trails), trails.at_most(_MOST_SEEDS).places
    candidates = [
        candidate
        for places in (*seeds, *seeds[:, ::-1])
        for point in _SEED_POINTS
        if (inward := places[point + 2] - places[point - 2])
        for tilt in _TILTS
        for candidate in _across(trails, weights, places[point], inward / abs(inward) * tilt, size)
    ]
    return [_in_frame(*candidates[row].ends, size) for row in _best_set(candidates)] if candidates else []


def _in_frame(start: complex, end: complex, size: Size) -> tuple[complex, complex]:
    places = np.linspace(start, end, 200)
    inside = places[
        (abs(places.real / size.width - 0.5) <= 0.5) & (abs(places.imag / size.height - 0.5) <= 0.5)
    ]
    return (inside[0], inside[-1]) if len(inside) > 1 else (start, end)


def _across(
    trails: Trails, weights: NDArray, centre: complex, inward: complex, size: Size
) -> Iterator[_Candidate]:
    """Lines through `centre` that span the bundle there."""
    turned = (trails.places - centre) * inward.conjugate()
    ahead = turned.real > 0
    trail, step = np.nonzero(ahead[:, 1:] != ahead[:, :-1])
    if not len(trail):
        return
    before, way = turned[trail, step], turned[trail, step + 1] - turned[trail, step]
    share = -before.real / way.real
    offsets = before.imag + share * way.imag
    order = np.argsort(offsets)
    trail, step, way, share, offsets = trail[order], step[order], way[order], share[order], offsets[order]
    sides, sine = trails.sides[trail, step], abs(way.real) / abs(way)
    position = (step + share) / (TRAIL_POINTS - 1)
    leaves = position > 0.5
    serves = (sine >= _LEAST_SINE) & (leaves == (way.real < 0))
    worth = np.interp(np.minimum(position, 1 - position), *_WORTH_BY_DEPTH) * sine
    worth = serves * (weights[trail, leaves * 1] * worth + _CROSSING_COST * weights[trail].max(axis=1))

    gaps, nearer_sides = np.diff(offsets), np.minimum(sides[1:], sides[:-1])
    axes = (way / abs(way)) ** 2
    parts = (abs(np.angle(axes[1:] / axes[:-1])) > 2 * _WIDEST_FAN) & (gaps > _OVERHANG_SIDES * nearer_sides)
    for gap_sides in _GAPS_SIDES:
        is_far = gaps > np.minimum(gap_sides * nearer_sides, _LONGEST_GAP * math.hypot(*size))
        bundle = np.append(0, np.cumsum(is_far | parts))
        (rows,) = np.nonzero(bundle == bundle[abs(offsets).argmin()])
        room = np.pad(gaps, 1, constant_values=np.inf)[[rows[-1] + 1, rows[0]]] / 2
        overhangs = np.minimum(_OVERHANG_SIDES * np.median(sides[rows]), room)
        start, end = centre + 1j * inward * (offsets[rows[[-1, 0]]] + overhangs * [1, -1])
        if abs(end - start) < _LEAST_LENGTH_PX:
            continue
        earned = np.zeros(weights.size, np.float32)
        np.maximum.at(earned, 2 * trail[rows] + leaves[rows], worth[rows])
        cost = _CROSSING_COST * weights[trail[rows]].max(axis=1).sum()
        yield _Candidate((start, end), earned, cost + _LINE_COST + _LINE_COST_PER_TRAIL * len(trails))


def _end_weights(trails: Trails) -> NDArray[np.float64]:
    """Near 1 where the trails that come by also end, and near 0 where one was lost while the others go on."""
    weights = np.empty((len(trails), 2))
    for row, end in np.ndindex(weights.shape):
        away_px = abs(trails.places - trails.places[row, -end])
        nearest = away_px.argmin(axis=1)[away_px.min(axis=1) <= trails.sides[row, -end]]
        weights[row, end] = np.mean(np.minimum(nearest, TRAIL_POINTS - 1 - nearest) <= _END_POINTS)
    return weights * np.minimum(1, trails.reach_px / np.median(trails.reach_px))[:, None]


def _best_set(candidates: list[_Candidate]) -> list[int]:
    """Adds the best candidate while one pays, and then lets each chosen one give way to a better."""
    worth, costs = np.stack([c.worth for c in candidates]), np.array([c.cost for c in candidates])

    def with_best(rows: list[int]) -> list[int]:
        gains = np.maximum(worth - worth[rows].max(axis=0, initial=0), 0).sum(axis=1) - costs
        return [*rows, int(gains.argmax())] if gains.max() > 0 else rows

    chosen: list[int] = []
    for _ in range(3):
        while len(more := with_best(chosen)) > len(chosen):
            chosen = more
        for row in chosen:
            chosen = with_best([other for other in chosen if other != row])
    return chosen
