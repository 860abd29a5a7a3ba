"""Turning counts as they stand on a count form: a row for each bin, and a column for each movement."""

import numpy as np
import pyarrow as pa

from otif.query.bins import Every, count_column, coverage_columns
from otif.query.camera import Camera
from otif.query.counts import movement_table
from otif.query.movements import NO_MOVEMENT


def volume_table(camera: Camera, every: Every | None) -> pa.Table:
    """Of motor vehicles. Those that fit no movement are not in the total. A row has its least coverage."""
    long = movement_table(camera, every, "class")
    names = [way.name for way in camera.scene.movements]
    shape = -1, len(names) + 1, len(camera.classes)
    counts = long["count"].fill_null(0).to_numpy().reshape(shape)[..., camera.motor_vehicle_mask].sum(axis=2)
    coverage = long["coverage"].to_numpy().reshape(shape)[..., 0]
    bins = long.select(range(long.column_names.index("movement"))).take(
        np.arange(0, len(long), np.prod(shape[1:]))
    )
    *columns, unassigned = map(count_column, counts.T, coverage.T)
    closing = {
        "total": count_column(counts[:, :-1].sum(axis=1), coverage.max(axis=1)),
        NO_MOVEMENT: unassigned,
        **coverage_columns(coverage.min(axis=1)),
    }
    taken = {*bins.column_names, *closing}
    headings = (f"{name} (movement)" if name in taken else name for name in names)
    for heading, column in (*zip(headings, columns, strict=True), *closing.items()):
        bins = bins.append_column(heading, column)
    return bins
