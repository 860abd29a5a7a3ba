"""The map from the picture to a flat road."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from otif.records.scene_parts import GroundPoint

LEAST_POINTS = 4
_DEGENERATE = 1e-3


class Ground(NamedTuple):
    matrix: NDArray[np.float64]
    """Takes (x, y, 1) to metres from the middle of the ground points. The third term is positive on the road."""
    error_m: float | None
    """The standard error of a ground point. Four points always fit exactly, so they give none."""


def fit_ground(points: Sequence[GroundPoint]) -> Ground:
    """The normalised direct linear transform. Raises ValueError if the points fix no plane."""
    if len(points) < LEAST_POINTS:
        raise ValueError(f"speeds need {LEAST_POINTS} ground points or more, not {len(points)}")
    in_a_row = ValueError("four of the ground points must be spread out, with no three of them in a row")
    pixels, metres = np.array([[p.pixel for p in points], [p.metres for p in points]])
    middle_px, metres = pixels.mean(0), metres - metres.mean(0)
    spread_px, spread_m = (pixels - middle_px).std(), metres.std()
    if not (0 < spread_px < np.inf and 0 < spread_m < np.inf):
        raise in_a_row
    source, target = (
        np.column_stack([(pixels - middle_px) / spread_px, np.ones(len(points))]),
        metres / spread_m,
    )
    zeros = np.zeros_like(source)
    equations = np.block([[source, zeros, -target[:, :1] * source], [zeros, source, -target[:, 1:] * source]])
    _, strengths, solutions = np.linalg.svd(equations)
    matrix = solutions[-1].reshape(3, 3) * np.sign(solutions[-1, -1])
    if strengths[7] < _DEGENERATE * strengths[0] or np.linalg.cond(matrix) > 1 / _DEGENERATE:
        raise in_a_row
    mapped = source @ matrix.T
    if (mapped[:, 2] <= 0).any():
        raise ValueError("the ground points lie in another order in the picture than on the ground")
    squares_m2 = ((mapped[:, :2] / mapped[:, 2:] - target) ** 2).sum() * spread_m**2
    spare = len(points) - LEAST_POINTS
    from_pixels = np.array([[1, 0, -middle_px[0]], [0, 1, -middle_px[1]], [0, 0, spread_px]]) / spread_px
    return Ground(
        np.diag([spread_m, spread_m, 1]) @ matrix @ from_pixels,
        float(np.sqrt(squares_m2 / spare)) if spare else None,
    )
