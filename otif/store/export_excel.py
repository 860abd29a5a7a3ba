"""Tables as the sheets of an Excel workbook."""

import math
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import xlsxwriter
from xlsxwriter.exceptions import XlsxFileError

from otif.records.errors import OtifError
from otif.store.clock_columns import moments, wall_clocks
from otif.store.files import replacing

SHEET_ROWS = 1_048_575
"""Excel's limit, less the heading. A longer table goes on in sheets named 'tracks 2' and so on."""


def write_excel(sheets: Mapping[str, Iterable[pa.Table]], path: Path) -> None:
    """Each sheet is given in parts, at least one."""
    with replacing(path) as partial, partial.open("wb") as file:
        options = {"constant_memory": True, "use_zip64": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
        book = xlsxwriter.Workbook(file, options)
        for name, tables in sheets.items():
            _write_table(book, name, map(_with_wall_clocks, tables))
        try:
            book.close()
        except XlsxFileError as error:
            raise OtifError(f"Cannot write {path} ({error}).") from error


def _write_table(book: Any, name: str, tables: Iterator[pa.Table]) -> None:
    first = next(tables)
    rows = chain.from_iterable(map(_rows, chain([first], tables)))
    bold, plain = book.add_format({"bold": True}), book.add_format()
    for number in count(1):
        head = list(islice(rows, 1))
        if number > 1 and not head:
            return
        sheet = book.add_worksheet(name if number == 1 else f"{name} {number}")
        sheet.freeze_panes(1, 0)
        for column, field in enumerate(first.schema):
            wide = pa.types.is_timestamp(field.type) or pa.types.is_string(field.type)
            sheet.set_column(column, column, 19 if wide else max(len(field.name) + 2, 10))
            _write_text(sheet, 0, column, field.name, bold)
        for row, values in enumerate(chain(head, islice(rows, SHEET_ROWS - 1)), 1):
            for column, value in enumerate(values):
                _write_cell(sheet, row, column, value, plain)


def _rows(table: pa.Table) -> Iterator[tuple]:
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def _write_cell(sheet: Any, row: int, column: int, value: object, plain: Any) -> None:
    if isinstance(value, str):
        _write_text(sheet, row, column, value, plain)
    elif isinstance(value, bool | datetime) or (isinstance(value, int | float) and math.isfinite(value)):
        sheet.write(row, column, value)


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    """As text, whatever it looks like, so that no name becomes a formula or a link."""
    if text.startswith("<r>"):  # The library would take it for its own markup.
        sheet.write_rich_string(row, column, text[:1], style, text[1:], style)
    else:
        sheet.write_string(row, column, text, style)


def _with_wall_clocks(table: pa.Table) -> pa.Table:
    """Excel has no zones, so a further column tells the two autumn hours apart."""
    zoned = [i for i, field in enumerate(table.schema) if pa.types.is_timestamp(field.type) and field.type.tz]
    if zoned:
        offsets = [
            moment and moment.isoformat()[-len("+01:00") :] for moment in moments(table.column(zoned[0]))
        ]
        table = table.append_column("utc_offset", pa.array(offsets, pa.string()))
    for i in zoned:
        table = table.set_column(i, table.column_names[i], wall_clocks(table.column(i)))
    return table
