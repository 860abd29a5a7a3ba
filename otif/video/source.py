"""Where a video's bytes are: something that can be opened again and again, from any thread."""

import errno
import io
import os
import re
import stat
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, NoReturn, Protocol, cast, runtime_checkable

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem


class Status(NamedTuple):
    byte_count: int
    modified_ns: int
    """Since 1970. For what is not a file, when it was handed over."""


@runtime_checkable
class Source(Protocol):
    """Its methods raise `OSError`."""

    @property
    def name(self) -> str:
        """For messages. It holds no password."""

    @property
    def location(self) -> str:
        """The same from any folder, for manifests. It holds no password."""

    def status(self) -> Status: ...

    def open(self) -> BinaryIO:
        """Seekable, at the start, with a position of its own."""


SourceLike = Source | str | PathLike[str] | bytes | BinaryIO


def is_address(place: str | PathLike[str]) -> bool:
    return isinstance(place, str) and bool(re.match(r"[A-Za-z][\w+.-]+://", place))


def full_name(name: str) -> str:
    """The same from any folder, and without a password. A link keeps its own name, which may hold the clock."""
    return UriSource(name).name if is_address(name) else os.path.normpath(Path(name).absolute())


def as_source(given: SourceLike) -> Source:
    if isinstance(given, str) and is_address(given):
        return UriSource(given)
    if isinstance(given, str | PathLike):
        return FileSource(str(given), Path(given).resolve())
    if isinstance(given, bytes):
        return BytesSource(given)
    return given if isinstance(given, Source) else ObjectSource(given)


@dataclass(frozen=True)
class FileSource:
    name: str
    path: Path
    """Absolute."""

    @property
    def location(self) -> str:
        return str(self.path)

    def status(self) -> Status:
        status = self.path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "not a regular file")  # Opening a pipe may wait for ever.
        return Status(status.st_size, status.st_mtime_ns)

    def open(self) -> BinaryIO:
        return self.path.open("rb", buffering=1 << 18)


@dataclass(frozen=True)
class UriSource:
    """A file in one of Arrow's file systems."""

    uri: str = field(repr=False)

    @property
    def name(self) -> str:
        return re.sub(r"(?<=://)[^?]*:[^?]*@|\?.*", "", self.uri)

    location = name

    def status(self) -> Status:
        file_system, path = resolved(self)
        info = file_system.get_file_info(path)
        if not info.is_file:
            raise FileNotFoundError(self.name)
        return Status(info.size, info.mtime_ns or 0)

    def open(self) -> BinaryIO:
        file_system, path = resolved(self)
        file = file_system.open_input_file(path)
        return view_of(lambda start, count: file.read_at(count, start), file.size(), self.name)


@lru_cache(16)
def resolved(source: UriSource) -> "tuple[FileSystem, str]":
    from pyarrow import ArrowException
    from pyarrow.fs import FileSystem

    try:
        return FileSystem.from_uri(source.uri)
    except (ArrowException, ImportError, ValueError):
        raise OSError(
            errno.EINVAL, "no file system serves this address"
        ) from None  # Arrow's words quote the password.


@dataclass(frozen=True)
class DeletedSource:
    """A file that only a run remembers."""

    name: str
    location: str

    def status(self) -> NoReturn:
        raise FileNotFoundError(errno.ENOENT, "it was deleted")

    open = status


@dataclass(frozen=True, eq=False)
class BytesSource:
    data: bytes = field(repr=False)
    name: str = "the video in memory"
    _made_ns: int = field(default_factory=time.time_ns, init=False)

    @property
    def location(self) -> str:
        return self.name

    def status(self) -> Status:
        return Status(len(self.data), self._made_ns)

    def open(self) -> BinaryIO:
        return io.BytesIO(self.data)


class ObjectSource:
    """A caller's seekable file, which is shared between readers and never closed. It cannot be pickled."""

    def __init__(self, file: BinaryIO, name: str | None = None) -> None:
        self.name = self.location = name or str(getattr(file, "name", "the file object"))
        self._file, self._lock, self._made_ns = file, threading.Lock(), time.time_ns()

    def status(self) -> Status:
        with self._lock:
            self._file.seek(0, io.SEEK_END)
            return Status(self._file.tell(), self._made_ns)

    def open(self) -> BinaryIO:
        return view_of(self.read_at, self.status().byte_count, self.name)

    def read_at(self, start: int, count: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(count)


def view_of(read_at: Callable[[int, int], bytes], length: int, name: str) -> BinaryIO:
    """A file over a function of a position and a count of bytes."""
    return cast(BinaryIO, io.BufferedReader(_View(read_at, length, name), 1 << 20))


class _View(io.RawIOBase):
    def __init__(self, read_at: Callable[[int, int], bytes], length: int, name: str) -> None:
        self._read_at, self._length, self.name, self._position = read_at, length, name, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max((0, self._position, self._length)[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        count = min(len(buffer), self._length - self._position)
        data = self._read_at(self._position, count) if count > 0 else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
