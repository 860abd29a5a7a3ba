"""Joins a Ray cluster, or starts one that only this machine can reach."""

import logging
import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import ray

from otif.records.errors import OtifError
from otif.runtime.failures import first_line

LOOPBACK = "127.0.0.1"
_CONNECT_S = 10.0
_NO_REPORTS = {"RAY_USAGE_STATS_ENABLED": "0"}


@contextmanager
def loopback_only() -> Iterator[None]:
    """Nodes that start in this block listen on loopback, and ask nothing of the network.

    Even with the dashboard and usage statistics off, Ray's API server asks the clouds' metadata addresses
    where it runs. No option stops that, and tasks do not need the server, so it is not started. Should Ray
    rename what is patched here, `patch` raises before any node starts.
    """
    with (
        patch.dict(os.environ, _NO_REPORTS, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


@contextmanager
def ray_session(address: str) -> Iterator[None]:
    """A session that the caller has opened is used, and left open."""
    if ray.is_initialized():
        yield
        return
    is_local = address == "local"
    options: dict[str, Any] = {"include_dashboard": False, "_node_ip_address": LOOPBACK} if is_local else {}
    try:
        with loopback_only() if is_local else patch.dict(os.environ, _NO_REPORTS):
            try:
                _check_answers(address)
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
            except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                raise OtifError(f"Cannot use the Ray cluster at {address} ({first_line(error)}).") from None
        yield
    finally:
        ray.shutdown()


def _check_answers(address: str) -> None:
    """Ray itself tries a wrong address for minutes."""
    if found := re.fullmatch(r"(?:ray://)?\[?([^/]+?)\]?:(\d{1,5})", address):
        socket.create_connection((found[1], int(found[2])), _CONNECT_S).close()
