"""The rows of a table that someone saved, as text or from a spreadsheet."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from otif.records.errors import OtifError
from otif.records.record import cause_of

Row = tuple[int, list[str]]
"""The line's number, from 1, and its cells up to the last that holds something."""

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SAMPLE_LINES = 200


def fault(path: Path, line: int, cause: str) -> OtifError:
    return OtifError(f"{path}, line {line}: {cause}.")


def read_rows(path: Path) -> Iterator[Row]:
    """Leaves out empty rows and comments."""
    try:
        rows = _sheet_rows(path) if path.suffix.lower() in WORKBOOK_SUFFIXES else _text_rows(path)
        for line, raw in rows:
            cells = [" ".join(cell.split()) for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not cells[0].startswith("# ") and cells != ["#"]:
                yield line, cells
    except OSError as error:
        raise OtifError(f"Cannot read {path} ({cause_of(error)}).") from error


def _sheet_rows(path: Path) -> Iterator[Row]:
    """From the first sheet that holds a number: a cover sheet holds none."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = (
            book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        )
        rows = max(
            sheets, key=lambda rows: sum(isinstance(cell, int | float) for row in rows for cell in row) > 0
        )
    except CalamineError as error:
        raise OtifError(f"{path} is not a workbook that can be read ({error}).") from error
    for line, cells in enumerate(rows, 1):
        yield line, [str(cell).removesuffix(".0") for cell in cells]


def read_text(path: Path) -> str:
    from charset_normalizer import from_bytes

    decoded = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise OtifError(f"{path} is not text; save it as CSV or as an Excel workbook.")
    return text


def _text_rows(path: Path) -> Iterator[Row]:
    lines = io.StringIO(read_text(path), newline=None)
    delimiter = _delimiter(list(islice(lines, _SAMPLE_LINES)))
    lines.seek(0)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error as error:
        raise fault(path, reader.line_num, str(error)) from error


def _delimiter(lines: list[str]) -> str:
    """The first that most lines hold. Commas come late, since they also stand in numbers and titles."""
    counts = {mark: sum(mark in line for line in lines) for mark in "\t;|,"}
    return next((mark for mark, count in counts.items() if 2 * count > max(counts.values())), " ")
