"""Writes files so that a reader sees the old one or the new one, never a part."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from otif.records.errors import OtifError
from otif.records.record import cause_of
from otif.records.renames import rename

PARTIAL_SUFFIX = ".partial"


@contextmanager
def writing(path: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OtifError(f"Cannot write {path} ({cause_of(error)}).") from error


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """Gives a path to write, which takes the place of `path` if the block ends well.

    A `durable` file reaches the disk first, so that a power cut cannot leave it damaged.
    """
    if path.exists() and not path.is_file():  # A pipe or a device is written to, never replaced.
        with writing(path):
            yield path
        return
    path = path.resolve()
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            if durable:
                with partial.open("r+b") as file:
                    os.fsync(file.fileno())
            rename(partial, path)
        finally:
            partial.unlink(missing_ok=True)
