"""Numba, as all of otif uses it."""

from collections.abc import Callable
from typing import cast

from numba import njit


def compiled[Function: Callable](function: Function) -> Function:
    """Runs without the GIL. The machine code is kept on disk, if there is a folder that can be written."""
    try:
        return cast(Function, njit(cache=True, nogil=True)(function))
    except RuntimeError:
        return cast(Function, njit(nogil=True)(function))
