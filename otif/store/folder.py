"""Where a run lies: on a disk, or in one of Arrow's file systems."""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Protocol

from otif.records.errors import OtifError
from otif.records.record import cause_of
from otif.store.files import PARTIAL_SUFFIX, replacing, writing
from otif.store.lease import Lease
from otif.video.files import check_is_storage
from otif.video.source import UriSource, is_address, resolved

_LOCK = ".lock"
_NO_LOCKS = (errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)  # The last two differ on macOS.


class Folder(Protocol):
    """Files have names such as plans/a.plan, and appear whole or not at all. It prints without a password."""

    def read(self, name: str) -> bytes:
        """Raises `OSError`."""

    def write(self, name: str, content: bytes, durable: bool = True) -> None:
        """What is not `durable` may be damaged by a power cut, but is written sooner."""

    def replacing(self, name: str) -> AbstractContextManager[Path]:
        """Gives a path to write, which becomes the file if the block ends well."""

    def names(self, below: str = "") -> list[str]:
        """Of what lies directly in a folder; none if that is absent."""

    def remove(self, name: str) -> None: ...

    def locked(self) -> AbstractContextManager[None]:
        """For one writer. The lock does not outlive its process."""


def as_folder(place: "Folder | str | PathLike[str]") -> Folder:
    if not isinstance(place, str | PathLike):
        return place
    return RemoteFolder(str(place)) if is_address(place) else LocalFolder(Path(place))


class LocalFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def __str__(self) -> str:
        return str(self.path)

    def read(self, name: str) -> bytes:
        return (self.path / name).read_bytes()

    def write(self, name: str, content: bytes, durable: bool = True) -> None:
        with replacing(self.path / name, durable) as partial:
            partial.write_bytes(content)

    def replacing(self, name: str) -> AbstractContextManager[Path]:
        return replacing(self.path / name)

    def names(self, below: str = "") -> list[str]:
        with writing(self.path):
            try:
                return [f"{below}/{path.name}".lstrip("/") for path in (self.path / below).iterdir()]
            except FileNotFoundError:
                return []
            except NotADirectoryError:
                raise OtifError(f"{self.path / below} is a file; a run needs a folder.") from None

    def remove(self, name: str) -> None:
        with writing(self.path / name):
            (self.path / name).unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout  # Readers of a run do not wait for it.

        lock = FileLock(self.path / _LOCK, blocking=False)
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                held: AbstractContextManager[object] = lock.acquire()
            except Timeout:
                raise OtifError(f"Another otif is writing to {self}.") from None
            except (NotImplementedError, OSError) as error:
                if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
                    raise
                held = Lease(self)  # Some network disks have no locks.
        with held:
            yield


class RemoteFolder:
    def __init__(self, uri: str) -> None:
        check_is_storage(uri)
        source = UriSource(uri)
        self._name = source.name
        with self._reaching():
            self._files, root = resolved(source)
        self._root = root.rstrip("/")
        # A store of objects shows one only when it is whole, and has no folders.
        self._holds_objects = self._files.type_name in ("s3", "gcs", "abfs")
        self._lease: Lease | None = None

    def __str__(self) -> str:
        return self._name

    def read(self, name: str) -> bytes:
        with self._files.open_input_file(f"{self._root}/{name}") as file:
            return file.read()

    def write(self, name: str, content: bytes, durable: bool = True) -> None:
        with self._placing(name) as path, self._files.open_output_stream(path, compression=None) as file:
            file.write(content)

    @contextmanager
    def replacing(self, name: str) -> Iterator[Path]:
        with writing(f"{self}/{name}"), tempfile.TemporaryDirectory(prefix="otif-") as scratch:
            yield (local := Path(scratch) / "file")
            with (
                self._placing(name) as path,
                self._files.open_output_stream(path, compression=None) as file,
                local.open("rb") as content,
            ):
                file.upload(content, 1 << 20)

    def fetch(self, name: str, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with self._reaching(), self._files.open_input_file(f"{self._root}/{name}") as file:
            file.download(target, 1 << 20)

    def names(self, below: str = "") -> list[str]:
        from pyarrow.fs import FileSelector

        with self._reaching():
            found = self._files.get_file_info(FileSelector(f"{self._root}/{below}".rstrip("/"), True))
        return [f"{below}/{entry.base_name}".lstrip("/") for entry in found]

    def remove(self, name: str) -> None:
        with writing(f"{self}/{name}"), suppress(FileNotFoundError):
            self._files.delete_file(f"{self._root}/{name}")

    @contextmanager
    def locked(self) -> Iterator[None]:
        with Lease(self) as self._lease:
            yield

    @contextmanager
    def _placing(self, name: str) -> Iterator[str]:
        if self._lease:
            self._lease.check()
        path = f"{self._root}/{name}"
        with writing(f"{self}/{name}"):
            if self._holds_objects:
                yield path
            else:
                self._files.create_dir(path.rpartition("/")[0])
                yield path + PARTIAL_SUFFIX
                self._files.move(path + PARTIAL_SUFFIX, path)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OtifError(f"Cannot read {self} ({cause_of(error)}).") from None
