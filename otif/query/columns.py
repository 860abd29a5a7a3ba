"""Results are worked out as NumPy columns, and handed over as Arrow tables."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from otif.store.clock_columns import wall_clocks

Rows = dict[str, NDArray]
"""Columns of one length."""


def take(rows: Rows, chosen: NDArray) -> Rows:
    return {name: column[chosen] for name, column in rows.items()}


def append(rows: Rows, more: Rows) -> None:
    """Grows in place, since joining the parts at the end would hold all of them twice."""
    for name, part in more.items():
        column = rows.setdefault(name, np.empty(0, part.dtype))
        column.resize(len(column) + len(part), refcheck=False)  # type: ignore[deprecated]
        column[len(column) - len(part) :] = part


def texts(names: Sequence[str | None], numbers: NDArray) -> pa.Array:
    """The name for each number; a negative number gives a null."""
    return pa.array(names, pa.string()).take(pa.array(numbers, mask=numbers < 0))


def rounded(values: NDArray, digits: int) -> pa.Array:
    """NaN becomes null."""
    return pa.array(values.astype(np.float64).round(digits), mask=np.isnan(values))


def ratio(part: NDArray, whole: NDArray) -> NDArray[np.float64]:
    """NaN where the whole is 0."""
    return part / np.where(whole > 0, whole, np.nan)


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """Cameras' tables in turn. If their clocks are in different zones, each gives its own wall clock."""
    tables = list(tables)
    for index, field in enumerate(tables[0].schema):
        if pa.types.is_timestamp(field.type):
            columns = [table.column(index) for table in tables]
            kinds = {column.type for column in columns if column.null_count < len(column)} or {field.type}
            if len(kinds) > 1:
                columns = [wall_clocks(column) for column in columns]
            else:
                columns = [column.cast(*kinds) for column in columns]
            tables = [t.set_column(index, field.name, c) for t, c in zip(tables, columns, strict=True)]
    return pa.concat_tables(tables)
