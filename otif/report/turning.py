"""The layout of the turning diagram. Places are x + iy from its middle, and traffic keeps to the right."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from otif.records.scene import Scene
from otif.records.scene_parts import HEADINGS
from otif.report.colours import colour_of

RADIUS = 170


class Arm(NamedTuple):
    name: str
    outward: complex
    half_width: float
    entering: int
    leaving: int


class Arrow(NamedTuple):
    name: str
    volume: int
    colour: str
    width: float
    curve: tuple[complex, complex, complex, complex]
    label: complex
    outward: complex
    """Of its exit."""


class Diagram(NamedTuple):
    arms: list[Arm]
    arrows: list[Arrow]
    has_north: bool


def turning_diagram(scene: Scene, counts: Sequence[int]) -> Diagram:
    """`counts` has a number for each movement. A U-turn that no one made is left out."""
    outward, has_north = _bearings(scene)
    ways = {i: way for i, way in enumerate(scene.movements) if counts[i] or way.entry != way.exit}

    def lanes(arm: str, own: str, other: str) -> list[int]:
        """From the middle of the road to its edge, so that the arrows of one arm do not cross."""
        sign = 1 if own == "entry" else -1
        here = [i for i, way in ways.items() if getattr(way, own) == arm]
        return sorted(
            here,
            key=lambda i: (
                sign * np.angle(outward[getattr(ways[i], other)] / outward[arm], deg=True).round() % 360
            ),
        )

    entering, leaving = (
        {arm: lanes(arm, *ends) for arm in outward} for ends in (("entry", "exit"), ("exit", "entry"))
    )
    most_lanes = max(1, *map(len, [*entering.values(), *leaving.values()]))
    closest = min((abs(np.angle(a / b)) for a, b in combinations(outward.values(), 2)), default=np.pi)
    lane = min(34, 0.62 * RADIUS * np.tan(min(closest, np.pi / 2) / 2) / most_lanes)
    arrows = []
    for i, way in ways.items():
        a, b = outward[way.entry], outward[way.exit]
        start = a * complex(RADIUS, -lane * (entering[way.entry].index(i) + 0.6))
        end = b * complex(RADIUS, lane * (leaving[way.exit].index(i) + 0.6))
        pull = max(0.42 * abs(end - start), 50)
        width = 1.2 + 0.45 * lane * counts[i] / max(1, *counts)
        arrows.append(
            Arrow(
                way.name,
                counts[i],
                colour_of(i),
                width,
                (start, start - pull * a, end - pull * b, end),
                start + 22 * a,
                b,
            )
        )
    arms = [
        Arm(
            arm,
            outward[arm],
            lane * (most_lanes + 0.3),
            *(sum(counts[i] for i in side[arm]) for side in (entering, leaving)),
        )
        for arm in outward
    ]
    return Diagram(arms, sorted(arrows, key=lambda arrow: -arrow.volume), has_north)


def _bearings(scene: Scene) -> tuple[dict[str, complex], bool]:
    """By the compass if the movements give each line its own arm, and else evenly, in the picture's order."""
    used = {name for way in scene.movements for name in (way.entry, way.exit)}
    middles = {
        line.name: complex(*line.start) + complex(*line.end) for line in scene.lines if line.name in used
    }
    headed = [
        (way, 1j * np.exp(2j * np.pi * HEADINGS.index(way.approach) / len(HEADINGS)))
        for way in scene.movements
        if way.approach
    ]
    turned = {"left": 1j, "through": -1, "right": -1j, "u-turn": 1}
    compass = {way.exit: arm * turned[way.turn] for way, arm in headed if way.turn}
    compass |= {way.entry: arm for way, arm in headed}
    if len({np.round(arm, 3) for arm in compass.values()}) == len(used):
        return compass, True
    centre = np.mean(list(middles.values()))
    names = sorted(middles, key=lambda name: np.angle(middles[name] - centre))
    even = np.exp(2j * np.pi * np.arange(len(names)) / len(names))
    turn = np.angle(sum((middles[name] - centre) / arm for name, arm in zip(names, even, strict=True)))
    return dict(zip(names, even * np.exp(1j * np.round(turn / (np.pi / 4)) * np.pi / 4), strict=True)), False
