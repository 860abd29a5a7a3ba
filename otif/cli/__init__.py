"""Thin commands over the Python interface. Each imports what it needs when it runs, so help is quick."""

import io
import logging
import os
import sys
from typing import Annotated

import typer

from otif import __version__
from otif.cli import answer, doctor, engines, exchange, extract, info, pages, tune
from otif.records.errors import OtifError, UsageError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (extract, tune, answer, pages, exchange, info, engines, doctor):
    for command in module.COMMANDS:
        app.command(command.__name__.rstrip("_"))(command)
app.add_typer(engines.app, name="engines")


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    """Turn video into object tracks, and answer questions from them."""
    if version:
        typer.echo(__version__)
        raise typer.Exit


class _ToStderr(logging.Handler):
    """Looks up `sys.stderr` each time, because a progress bar swaps it to keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        typer.echo(self.format(record), file=sys.stderr)


def main() -> None:
    log = logging.getLogger("otif")
    log.handlers = [_ToStderr()]
    log.setLevel(logging.INFO)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # A failed download gets our one sentence.
    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows, a pipe's encoding lacks most letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="otif")
    except (OtifError, OSError) as error:
        log.error("%s", error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
