"""Results to stdout, progress to stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from enum import StrEnum
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    import pyarrow as pa

_LOG_EVERY_S = 10.0


class TableFormat(StrEnum):
    table = "table"
    csv = "csv"


def show_table(table: "pa.Table", format: TableFormat = TableFormat.table) -> None:
    from otif.store.csv_text import cells, csv_text

    if format is TableFormat.csv:
        typer.echo(csv_text(table).encode(), nl=False)
        return
    # Plain columns: nothing is cut to the terminal's width, and a day's events print at once.
    clockless = [
        f.name
        for f in table.schema
        if str(f.type).startswith("timestamp") and table[f.name].null_count == len(table)
    ]
    table = table.drop_columns(clockless)
    columns = [[name, *map(_printable, cells(table[name]))] for name in table.column_names]
    widths = [max(map(len, column)) for column in columns]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True))
    typer.echo("\n".join(lines))


def _printable(text: str) -> str:
    """A file's name may hold characters that a terminal would act on."""
    return text if text.isprintable() else repr(text)[1:-1]


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


@contextmanager
def video_progress() -> Iterator[Callable[[float, float], None]]:
    """A bar on a terminal; elsewhere a line now and then."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    console = Console(stderr=True)
    bar = Progress(BarColumn(20), TextColumn("{task.description}"), console=console, transient=True)
    task = bar.add_task("")
    first: tuple[float, float] | None = None
    next_line_s = 0.0

    def report(done_s: float, total_s: float) -> None:
        nonlocal first, next_line_s
        now_s = time.monotonic()
        if first is None:  # The rate leaves out loading the engines.
            first = now_s, done_s
            if console.is_terminal:
                bar.start()
        if done_s <= first[1] or now_s <= first[0]:
            return
        rate = (done_s - first[1]) / (now_s - first[0])
        text = f"{clock(done_s)} of {clock(total_s)}, {rate:.1f}x real time, {clock((total_s - done_s) / rate)} left"
        bar.update(task, completed=done_s, total=total_s, description=text)
        if not console.is_terminal and now_s >= next_line_s:
            next_line_s = now_s + _LOG_EVERY_S
            with suppress(OSError):  # The work matters more than a reader who has left.
                typer.echo(text, err=True)

    try:
        yield report
    finally:
        if console.is_terminal:
            bar.stop()
