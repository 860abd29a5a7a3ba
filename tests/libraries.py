"""Imports the test dependencies that have no build for Python 3.15: TensorRT, Ray and ONNX Runtime."""

import importlib
import sys

import pytest


def skip_on_python_315(module_name):
    """Skip the calling test, or the calling module, on the Python versions that lack `module_name`."""
    if sys.version_info >= (3, 15):
        pytest.skip(f"{module_name} has no build for Python 3.15", allow_module_level=True)


def import_or_skip(module_name):
    """Return the module `module_name`, or skip on Python 3.15.

    On 3.14 the extra `dev` installs the module, so a missing one raises `ImportError`. Older versions cannot
    install that extra, and skip if the module is missing.
    """
    skip_on_python_315(module_name)
    if sys.version_info < (3, 14):
        return pytest.importorskip(module_name)
    return importlib.import_module(module_name)
