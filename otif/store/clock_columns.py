"""Columns of times, read with Python's time zones. Arrow's own are missing on some Windows machines."""

from datetime import UTC, datetime

import pyarrow as pa


def moments(column: pa.ChunkedArray) -> list[datetime | None]:
    """To the millisecond."""
    zone = pa.scalar(0, column.type).as_py().tzinfo
    times_ms = column.cast(pa.timestamp("ms", column.type.tz), safe=False).cast(pa.int64())
    return [
        None if ms is None else datetime.fromtimestamp(ms / 1000, zone or UTC).replace(tzinfo=zone)
        for ms in times_ms.to_pylist()
    ]


def wall_clocks(column: pa.ChunkedArray) -> pa.Array:
    walls = [moment and moment.replace(tzinfo=None) for moment in moments(column)]
    return pa.array(walls, pa.timestamp(column.type.unit))
