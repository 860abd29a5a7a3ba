"""Tells heavy trucks from the pickups and vans that detectors also call trucks.

A truck is measured against the cars that passed the same places in the picture, so perspective cancels and no
calibration is needed.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from otif.query.camera import Batch
from otif.query.columns import Rows, ratio, take
from otif.query.interpolate import spread
from otif.records.boxes import areas
from otif.track.travel import feet

CELLS_PER_SIDE = 48
_MOST_SAMPLES = 12
_LEAST_CAR_SAMPLES = 3


def sample_sizes(
    batch: Batch, car_mask: NDArray[np.bool_], truck_mask: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], Rows]:
    """The cars' number and summed log size in each cell, and the trucks' samples. Labels index the masks."""
    lengths, labels = np.diff(batch.starts), batch.points.labels[batch.starts[:-1]]
    counts = np.clip(lengths // 3, 1, _MOST_SAMPLES) * (car_mask | truck_mask)[labels]
    user, step = spread(counts)
    rows = batch.starts[user] + (2 * step + 1) * lengths[user] // (2 * counts[user])
    boxes = batch.points.boxes.take(rows, axis=0)
    column, row = (
        np.clip(place * (CELLS_PER_SIDE / side), 0, CELLS_PER_SIDE - 1).astype(np.int16)
        for place, side in zip(feet(boxes).T, batch.frame_size, strict=True)
    )
    log_size = np.log(np.maximum(areas(boxes), 1)) / 2
    samples = {"user": user, "cell": row * CELLS_PER_SIDE + column, "log_size": log_size}
    usable, is_car = batch.measurable(rows), car_mask[labels[user]]
    cells, weights = samples["cell"], usable & is_car
    cars = [np.bincount(cells, values, CELLS_PER_SIDE**2) for values in (weights, weights * log_size)]
    return np.array(cars, np.float64), take(samples, np.flatnonzero(usable & ~is_car))


def sizes_against_cars(cars: NDArray[np.float64], trucks: Rows, user_count: int) -> NDArray[np.float64]:
    """For each track; NaN unless it is a truck that went where cars did."""
    padded = np.pad(cars.reshape(2, CELLS_PER_SIDE, CELLS_PER_SIDE), [(0, 0), (1, 1), (1, 1)])
    nearby, summed = sliding_window_view(padded, (3, 3), axis=(1, 2)).sum(axis=(3, 4)).reshape(2, -1)
    trucks = take(trucks, nearby[trucks["cell"]] >= _LEAST_CAR_SAMPLES)
    excess = trucks["log_size"] - ratio(summed, nearby)[trucks["cell"]]
    user = trucks["user"]
    return np.exp(ratio(np.bincount(user, excess, user_count), np.bincount(user, minlength=user_count)))
