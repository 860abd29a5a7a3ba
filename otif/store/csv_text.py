"""Tables as text."""

import csv
import io

import pyarrow as pa

from otif.store.clock_columns import moments

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def cells(column: pa.ChunkedArray) -> list[str]:
    """A null is empty, and a time is ISO 8601, with its offset from UTC if it has a zone."""
    if not pa.types.is_timestamp(column.type):
        return ["" if value is None else str(value) for value in column.to_pylist()]
    digits = "seconds" if column.type.unit == "s" else "milliseconds"
    return [moment.isoformat(timespec=digits) if moment else "" for moment in moments(column)]


def inert(texts: list[str]) -> list[str]:
    """A spreadsheet would run text that starts like a formula, so such text gets an apostrophe."""
    return ["'" + text if text.startswith(_FORMULA_STARTS) else text for text in texts]


def csv_text(table: pa.Table) -> str:
    def is_number(column: pa.ChunkedArray) -> bool:
        return pa.types.is_integer(column.type) or pa.types.is_floating(column.type)

    columns = [cells(column) if is_number(column) else inert(cells(column)) for column in table.columns]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(inert(table.column_names))
    writer.writerows(zip(*columns, strict=True))
    return text.getvalue()
