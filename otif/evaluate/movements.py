"""Origin-destination counts, and OTIF's measure of their accuracy."""

from collections import Counter
from collections.abc import Hashable, Mapping

import numpy as np

from otif.records.points import TrackPoints

Zones = Mapping[str, tuple[float, float, float, float]]
"""Left, top, right and bottom of each named zone. Where zones overlap, the first counts."""


def end_zones(points: TrackPoints, zones: Zones) -> list[tuple[str | None, str | None]]:
    """For each track, the zones that hold the bottom centres of its first box and of its last."""

    def zone_of(box: list[float]) -> str | None:
        x, y = (box[0] + box[2]) / 2, box[3]
        return next((name for name, (x1, y1, x2, y2) in zones.items() if x1 < x < x2 and y1 < y < y2), None)

    firsts, lasts = (points.boxes[rows].tolist() for rows in (points.starts[:-1], points.starts[1:] - 1))
    return [(zone_of(first), zone_of(last)) for first, last in zip(firsts, lasts, strict=True)]


def count_movements(points: TrackPoints, zones: Zones) -> Counter[tuple[str, str]]:
    """How many tracks lead from each zone to each other one."""
    return Counter((a, b) for a, b in end_zones(points, zones) if a is not None and b is not None and a != b)


def count_accuracy[Kind: Hashable](found: Counter[Kind], true: Counter[Kind]) -> float:
    """The mean of 1 - |found - true| / true over the kinds that either side counted.

    A kind that only one side has scores 0. Counting over twice too many scores below 0.
    """
    scores = [1 - abs(found[kind] - true[kind]) / true[kind] if true[kind] else 0 for kind in found + true]
    return float(np.mean(scores)) if scores else 1.0
