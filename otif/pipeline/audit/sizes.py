"""How large each track is beside the span's usual cars, allowing for perspective."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from otif.records.boxes import areas, centres
from otif.records.classes import CAR, ROAD_USERS, VEHICLES, resolve_class
from otif.records.frames import Size
from otif.records.points import TrackPoints

_LEAST_CARS = 3
_EDGE_PX = 2
_FAR_SMALLER = math.log(0.6)
_SMALLER, _LARGER, _CAR_LIKE = math.log(0.85), math.log(1.15), math.log(1.35)


def clear_of_edges(boxes: NDArray, frame: Size) -> NDArray[np.bool_]:
    return np.minimum(boxes[:, :2], frame - boxes[:, 2:]).min(axis=1) > _EDGE_PX


def log_sizes(points: TrackPoints, classes: Sequence[str], frame: Size) -> NDArray[np.float64]:
    """For each track, the log of its side over a car's at the same place; NaN where there are too few cars."""
    lengths = np.diff(points.starts)
    is_car = np.array([resolve_class(name).is_any_of(CAR) for name in classes])[
        points.labels[points.starts[:-1]]
    ]
    if is_car.sum() < _LEAST_CARS:
        return np.full(len(lengths), np.nan)
    track = np.repeat(np.arange(len(lengths)), lengths)
    weights = clear_of_edges(points.boxes, frame) + 1e-3
    values = np.column_stack([centres(points.boxes) / frame, np.log(areas(points.boxes).clip(1)) / 2])
    means = (
        np.add.reduceat(values * weights[:, None], points.starts[:-1]) / np.bincount(track, weights)[:, None]
    )
    # Perspective is read from how each track grows along its way, which objects of any size show alike.
    within = (values - means[track]) * weights[:, None]
    slopes = np.linalg.lstsq(within[:, :2], within[:, 2], rcond=0.05)[0]
    sizes = means[:, 2] - means[:, :2] @ slopes
    return sizes - np.median(sizes[is_car])


def is_far_smaller(log_size: float) -> bool:
    return log_size < _FAR_SMALLER


def is_far_larger(log_size: float) -> bool:
    """So it is taken to be where there is nothing to compare with."""
    return not log_size <= _CAR_LIKE


def could_be(name: str, log_size: float) -> bool:
    road_user = resolve_class(name).find_closest_name(ROAD_USERS)
    if math.isnan(log_size) or road_user is None:
        return True
    if road_user == CAR:
        return _SMALLER < log_size < _CAR_LIKE
    return log_size > _LARGER if road_user in VEHICLES else log_size < _SMALLER
