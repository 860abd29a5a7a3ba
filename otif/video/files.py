"""Turns the paths and addresses that a user gave into a list of video files."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from os import PathLike
from pathlib import Path, PurePath, PurePosixPath
from urllib.parse import quote

from otif.records.errors import UsageError, VideoError
from otif.records.record import cause_of
from otif.video.source import UriSource, as_source, is_address, resolved

log = logging.getLogger(__name__)

Inputs = str | PathLike[str] | Iterable[str | PathLike[str]]

VIDEO_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in (
        *("mp4", "m4v", "mov", "3gp", "mkv", "webm", "avi", "asf", "wmv", "flv", "ogv", "mxf"),
        *("ts", "mts", "m2ts", "mpg", "mpeg", "vob", "dav", "h264", "264", "h265", "265", "hevc"),
        *("mjpeg", "mjpg", "ivf", "y4m", "3g2", "f4v", "m2t", "m2v", "mod", "tod", "avc", "dv", "ifv"),
    )
)
_SYSTEM_FOLDERS = ("lost+found", "System Volume Information", "$RECYCLE.BIN", "@eaDir")
# Pictures, sound and tables aside, a file this large beside videos is likely to be one.
_LARGE_BYTES = 20 << 20
# A run may lie among its videos, and hold a rendered one.
_OF_A_RUN = {"manifest.json", "tracks.parquet"}
_STORAGE_SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss", "hdfs", "viewfs", "file")


def check_is_storage(address: str) -> None:
    """Cameras take passwords in any part of an address, so the refusal quotes only its scheme."""
    if (scheme := address.partition("://")[0]).lower() not in _STORAGE_SCHEMES:
        raise UsageError(
            f"{scheme}://... is not a file, a folder or an address in object storage; "
            "streams are read with otif.Extractor."
        )


def as_list(inputs: Inputs) -> list[str | PathLike[str]]:
    return [inputs] if isinstance(inputs, str | PathLike) else list(inputs)


def find_videos(inputs: Inputs) -> list[Path | str]:
    """Files in the order given, each once; a folder gives the videos below it, sorted by path."""
    if not (places := as_list(inputs)):
        raise UsageError("No video was given.")
    found: dict[str, Path | str] = {}
    for place in places:
        files = _at_address(str(place)) if is_address(place) else _on_disk(Path(place))
        if not files:
            raise VideoError(f"{as_source(place).name} holds no video files.")
        for file in files:
            found.setdefault(as_source(file).location, file)
    return list(found.values())


def _is_hidden(below: PurePath) -> bool:
    # That includes the "._name.mp4" that macOS leaves on memory cards.
    return any(part.startswith(".") or part in _SYSTEM_FOLDERS for part in below.parts)


def _videos_among[File: PurePath](files: Iterable[File], byte_count: Callable[[File], int]) -> list[File]:
    videos, large = [], []
    for file in sorted(files):
        if file.suffix.lower() in VIDEO_SUFFIXES:
            videos.append(file)
        else:
            with suppress(OSError):
                large += [file] * (byte_count(file) >= _LARGE_BYTES)
    if large:
        more = f", nor have {len(large) - 1} more large files" * (len(large) > 1)
        log.warning("%s has no video's suffix%s; to have such a file read, give it by name.", large[0], more)
    return videos


def _on_disk(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    closed: list[OSError] = []
    videos = _videos_among(_files_below(path, closed.append), lambda file: file.stat().st_size)
    return [*videos, *(Path(error.filename) for error in closed)]  # Those are reported as unreadable.


def _files_below(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Links to folders are followed, each folder once."""
    root, visited = folder.resolve(), set[Path]()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        real = Path(parent).resolve()
        # What lies below is reached by its own name, and a link upwards would bring in all that lies beside.
        leads_back = visited and Path(parent).is_symlink() and (real in root.parents or root in real.parents)
        if real in visited or leads_back or {*names} >= _OF_A_RUN:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not _is_hidden(PurePath(name)))
        yield from (Path(parent, name) for name in names if not _is_hidden(PurePath(name)))


def _at_address(address: str) -> list[str]:
    from pyarrow.fs import FileSelector, FileType

    check_is_storage(address)
    source = UriSource(address)
    try:
        files, root = resolved(source)
        if files.get_file_info(root).type != FileType.Directory:
            return [address]
        entries = files.get_file_info(FileSelector(root, recursive=True))
    except OSError as error:
        raise VideoError(f"Cannot list {source.name} ({cause_of(error)}).") from None
    base, mark, options = address.partition("?")
    sizes = {PurePosixPath(entry.path).relative_to(root): entry.size for entry in entries if entry.is_file}
    below = _videos_among((path for path in sizes if not _is_hidden(path)), sizes.__getitem__)
    return [f"{base.rstrip('/')}/{quote(str(path))}{mark}{options}" for path in below]
