"""Files that are slow to make and safe to delete: exported models and compiled engines.

Where the cache cannot be written, engines and a plan's models are kept in memory instead.
"""

import ctypes
import hashlib
import json
import logging
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from otif.records.errors import OtifError
from otif.records.renames import rename

log = logging.getLogger(__name__)


_OPEN_FILES = Path("/proc/self/fd")
_MFD_CLOEXEC = 1
_MOST_ENGINE_BYTES = 4 << 30
# A tuning, or another process, may be about to use them again.
_SPARED_S = 24 * 3600


class UnwritableCacheError(OtifError):
    """The cache is read-only or full, or there is no home folder to hold it."""


def cache_folder() -> Path:
    if named := os.environ.get("OTIF_CACHE"):
        return Path(named)
    with suppress(RuntimeError):
        if (folder := user_cache_path("otif", appauthor=False)).is_absolute():
            return folder
    return Path("/var/cache/otif")  # For a user who has no home folder.


def file_digest(path: Path) -> str:
    status = path.stat()
    return _digest(path.absolute(), status.st_size, status.st_mtime_ns)


@cache
def _digest(path: Path, _size: int, _modified_ns: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def key_digest(key: object) -> str:
    return hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:32]


def cache_path(kind: str, key: object, suffix: str, folder: Path | None = None) -> Path:
    """Where the file made from `key`, any JSON value, belongs in the cache, or in another cache `folder`."""
    return (folder or cache_folder()) / kind / f"{key_digest(key)}{suffix}"


def cached_file(path: Path, write: Callable[[Path], object]) -> Path:
    """Makes the file unless it is there. It appears whole or not at all, and one process makes it."""
    try:
        if path.exists():
            return path
        # Engines that are built into another folder are for a service, which may run as another user.
        mode = 0o700 if path.is_relative_to(cache_folder()) else 0o777
        path.parent.mkdir(mode, parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                partial = path.with_suffix(f".partial{path.suffix}")
                try:
                    write(partial)
                    rename(partial, path)
                finally:
                    partial.unlink(missing_ok=True)
    except OSError as error:
        raise UnwritableCacheError(
            f"Cannot write to {path.parent} ({error.strerror or error}); set OTIF_CACHE to a folder with room."
        ) from error
    return path


def cached_engine[Loaded](
    path: Path, write: Callable[[Path], object], load: Callable[[Path], Loaded | None]
) -> Loaded:
    """Loads an engine, building it if it is absent and once more if `load` gives None for it."""
    try:
        _make_room_for(path)
        engine = load(cached_file(path, write))
        if engine is None:
            path.unlink(missing_ok=True)
            engine = load(cached_file(path, write))
    except (UnwritableCacheError, OSError):
        if (in_memory := _new_memory_file()) is None:
            raise
        log.info("Compiling an engine in memory, as %s cannot be written.", path.parent)
        try:
            write(in_memory)
            engine = load(in_memory)
        finally:
            os.close(int(in_memory.name))
    if engine is None:
        raise OtifError(f"The engine {path} was built but cannot be loaded on this machine.")
    return engine


def _make_room_for(engine: Path) -> None:
    """Notes that it is used, or if it has to be built, removes those that have gone unused the longest."""
    with suppress(OSError):  # The cache may be read-only, or another process may be at the same work.
        if engine.exists():
            os.utime(engine)
            return
        statuses = {path: path.stat() for path in engine.parent.iterdir() if path.suffix != ".lock"}
        excess = sum(status.st_size for status in statuses.values()) - _MOST_ENGINE_BYTES
        for path, status in sorted(statuses.items(), key=lambda entry: entry[1].st_mtime):
            if excess <= 0 or status.st_mtime > time.time() - _SPARED_S:
                return
            path.unlink()
            excess -= status.st_size


def file_holding(content: bytes, suffix: str) -> Path:
    """A cached file with this content, for libraries that want a path."""
    path = cache_path("models", hashlib.sha256(content).hexdigest(), suffix)
    try:
        return cached_file(path, lambda out: out.write_bytes(content))
    except UnwritableCacheError:
        if (in_memory := _memory_file_holding(content)) is None:
            raise
        return in_memory


def _new_memory_file() -> Path | None:
    """Its name is its descriptor. Only Linux has such files."""
    if sys.platform != "linux" or not _OPEN_FILES.is_dir():
        return None
    # Portable Python builds, which target an older glibc, lack os.memfd_create.
    descriptor = ctypes.CDLL(None).memfd_create(b"otif", _MFD_CLOEXEC)
    return _OPEN_FILES / str(descriptor) if descriptor >= 0 else None


@cache
def _memory_file_holding(content: bytes) -> Path | None:
    """It stays open for as long as the process runs."""
    if path := _new_memory_file():
        path.write_bytes(content)
    return path
