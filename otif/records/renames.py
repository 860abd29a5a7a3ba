"""Puts one file in another's place."""

import sys
import time
from contextlib import suppress
from pathlib import Path

_PAUSES_S = (0.05, 0.2, 0.5, 1.0, 2.0) if sys.platform == "win32" else ()


def rename(file: Path, onto: Path) -> None:
    """Windows refuses while a reader, such as a virus scanner, has either file open."""
    for pause_s in _PAUSES_S:
        with suppress(PermissionError):
            file.replace(onto)
            return
        time.sleep(pause_s)
    file.replace(onto)
