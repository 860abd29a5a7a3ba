"""Spares a query the start-up work that would take longer than the query itself."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _Hider:
    def __init__(self, *packages: str) -> None:
        self._packages = packages

    def find_spec(self, name: str, *_: object) -> None:
        if name in self._packages:
            raise ModuleNotFoundError(name=name)


@contextmanager
def quick_start(needs_scipy: bool = False) -> Iterator[None]:
    """Numba loads SciPy, and Arrow pandas, whenever they are installed, and both do without them otherwise.

    Imports make many objects and no garbage, so the collector rests too.
    """
    hider = _Hider("pandas") if needs_scipy else _Hider("pandas", "scipy")
    sys.meta_path.insert(0, hider)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        sys.meta_path.remove(hider)
