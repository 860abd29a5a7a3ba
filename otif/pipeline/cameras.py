"""Sorts files into cameras, and each camera's files into order."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from otif.pipeline.clip import Clip
from otif.pipeline.daylight import fixed_in, in_true_order
from otif.pipeline.recordings import Recording, by_clock
from otif.records.frames import Size
from otif.store.manifest import storable
from otif.video.clock import Name, read_name
from otif.video.source import full_name, is_address


@dataclass(frozen=True)
class Camera:
    name: str
    recordings: list[Recording]
    """In order of time, and of one frame size. One with no clock comes after the one before it."""
    guessed_in: PurePosixPath | None = None
    """Its folder, if neither the user nor a clock in the names said what the camera is."""

    @property
    def clips(self) -> list[Clip]:
        return [recording.clip for recording in self.recordings]

    @property
    def frame_size(self) -> Size:
        return self.recordings[0].clip.video.size


class _File(NamedTuple):
    clip: Clip
    path: PurePosixPath
    name: Name


class _Group(NamedTuple):
    place: str
    """A path, whose last parts name the camera."""
    files: list[_File]


def find_cameras(
    clips: Sequence[Clip],
    camera: str | None = None,
    start: datetime | None = None,
    zone: tzinfo | None = None,
    unreadable: Collection[str] = (),
) -> list[Camera]:
    """In the order in which they first come among the clips.

    Args:
        camera: The camera of every file, in which {folder} and {name} stand for the file's.
        start: The clock at each camera's first frame.
        zone: Where the wall clocks are.
        unreadable: The names of files that were left out, and so leave a hole among files with no clock.
    """
    paths = [path_of(clip.video.name) for clip in clips]
    files = [_File(clip, path, read_name(path)) for clip, path in zip(clips, paths, strict=True)]
    groups = list(_named(files, camera) if camera else _found(files, start is not None))
    order = {path: number for number, path in enumerate(paths)}
    groups.sort(key=lambda group: min(order[file.path] for file in group.files))
    holes = [path_of(name) for name in unreadable]
    return [
        Camera(
            storable(name),
            _recordings(files, start, zone, holes),
            None if camera or files[0].name.clock else files[0].path.parent,
        )
        for name, (_, files) in zip(_unique_names(groups), groups, strict=True)
    ]


def path_of(name: str) -> PurePosixPath:
    name = full_name(name)
    return PurePosixPath(unquote(name) if is_address(name) else Path(name).as_posix())


def _split(files: Iterable[_File], key: Callable[[_File], Hashable]) -> list[list[_File]]:
    parts = defaultdict(list)
    for file in files:
        parts[key(file), file.clip.video.size].append(file)
    return list(parts.values())


def _named(files: list[_File], camera: str) -> Iterator[_Group]:
    def place(file: _File) -> str:
        name = camera.replace("{folder}", file.path.parent.name).replace("{name}", file.path.stem)
        # Like names in other folders are other cameras.
        above = (
            file.path.parent
            if "{name}" in camera
            else file.path.parent.parent
            if "{folder}" in camera
            else ""
        )
        return f"{above}/{name.replace('/', '-')}"

    return (_Group(place(part[0]), part) for part in _split(files, place))


def _found(files: list[_File], has_start: bool) -> Iterator[_Group]:
    # Folders named 01 and 02 are hours, unless a file in one starts at another hour: then they are channels.
    channels = {file.name.folder_of_all_hours for file in files if not file.name.in_its_hour} | {None}

    def folder(file: _File) -> str | None:
        name = file.name
        return name.folder if name.folder_of_all_hours in channels else name.folder_of_all_hours

    for series in _split(files, lambda file: (folder(file), file.name.series, file.name.clock is None)):
        if series[0].name.clock:
            parts = (
                [series] if _only_counters_differ(series) else _split(series, lambda file: file.name.label)
            )
        else:
            parts = [series] if has_start else _chains(series)
        for part in parts:
            first = part[0].name
            shared = all(file.name.label == first.label for file in part)
            yield _Group(f"{folder(part[0])}/{first.label if shared else first.series.strip('-_. ')}", part)


def _only_counters_differ(series: list[_File]) -> bool:
    """A camera's number comes again in the next file, or in one of the same time; a counter's does not."""
    labels = {file.clip.video.name: file.name.label for file in series}
    return all(
        labels[earlier.name] != labels[later.name] and not earlier.overlaps(later)
        for earlier, later in pairwise(by_clock(_by_name(series)))
    )


def _chains(series: list[_File]) -> list[list[_File]]:
    """Numbered files are one camera's while each starts, by its container's time, where the last one ends."""
    chains: list[list[_File]] = []
    last = None
    for file in sorted(series, key=lambda file: _natural(file.path)):
        recording = Recording(file.clip, file.clip.video.created)
        if not (last and last.clock and recording.clock and abs(last.pause_s(recording)) <= last.slack_s()):
            chains.append([])
        chains[-1].append(file)
        last = recording
    return chains


def _natural(path: PurePosixPath) -> list[str]:
    """Sorts part9 before part10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def _by_name(files: list[_File]) -> list[Recording]:
    named = [(file, file.name.clock) for file in files if file.name.clock]
    zoned = all(clock.tzinfo for _, clock in named)
    return [
        Recording(file.clip, clock if zoned else clock.replace(tzinfo=None), file.name.precision_s)
        for file, clock in named
    ]


def _recordings(
    files: list[_File], start: datetime | None, zone: tzinfo | None, holes: list[PurePosixPath]
) -> list[Recording]:
    if start and zone:
        start = fixed_in(start, zone)
    clockless = sorted((file for file in files if not file.name.clock), key=lambda file: _natural(file.path))
    unplaced = [Recording(file.clip, sure=False) for file in clockless]
    if named := _by_name(files):
        named = in_true_order(named, zone)
        if start and (first := named[0].clock):  # The recorder's clock was wrong by that much.
            named = [replace(one, clock=start + (one.clock - first)) for one in named if one.clock]
        return [*named, *unplaced]
    if start:
        following = (
            Recording(later.clip, sure=not _lies_between(holes, earlier.path, later.path))
            for earlier, later in pairwise(clockless)
        )
        return [Recording(clockless[0].clip, start), *following]
    # A container's time is often that of an export, so it is believed only where it makes no overlap.
    created = [Recording(file.clip, file.clip.video.created) for file in clockless if file.clip.video.created]
    if len(created) == len(files) and not any(a.overlaps(b) for a, b in pairwise(by_clock(created))):
        return in_true_order(created, zone)
    return unplaced


def _lies_between(paths: list[PurePosixPath], earlier: PurePosixPath, later: PurePosixPath) -> bool:
    return any(_natural(earlier) < _natural(path) < _natural(later) for path in paths)


def _unique_names(groups: list[_Group]) -> list[str]:
    """As few of each place's last parts as tell it from the others."""
    places = [[part for part in group.place.split("/") if part] or ["camera"] for group in groups]
    places_by_end = Counter(
        tuple(place[first:]) for place in set(map(tuple, places)) for first in range(len(place))
    )
    names = []
    for place in places:
        first = max((i for i in range(len(place)) if places_by_end[tuple(place[i:])] == 1), default=0)
        names.append("/".join(place[first:]))
    seen: Counter[str] = Counter()
    for number, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            names[number] = f"{name} ({seen[name]})"
    return names
