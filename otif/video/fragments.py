"""Hides the damaged parts of a fragmented MP4 from FFmpeg, which would stop at the first or refuse the file."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

from otif.video.source import ObjectSource, Source, Status, view_of

_HEADER = struct.Struct(">I4s")
_SEARCHED_BYTES = 1 << 20
_MAX_BOX_BYTES = (1 << 32) - 1

_ReadAt = Callable[[int, int], bytes]


@dataclass(frozen=True)
class _Mended:
    source: Source
    skipped: tuple[range, ...]
    """Each is given the header of a box that holds nothing."""
    byte_count: int

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def location(self) -> str:
        return self.source.location

    def status(self) -> Status:
        return self.source.status()

    def open(self) -> BinaryIO:
        original = ObjectSource(self.source.open())

        def read_at(start: int, count: int) -> bytes:
            data = bytearray(original.read_at(start, count))
            for box in self.skipped:
                for place, byte in enumerate(_HEADER.pack(len(box), b"free"), box.start - start):
                    if 0 <= place < len(data):
                        data[place] = byte
            return bytes(data)

        return view_of(read_at, self.byte_count, self.name)


def mended(source: Source, byte_count: int) -> Source:
    """The source itself, unless it is a fragmented MP4 with broken boxes."""
    skipped: list[range] = []
    start, is_fragmented = 0, False
    with source.open() as file:
        read_at = ObjectSource(file).read_at
        while start < byte_count:
            size, kind = _box_at(read_at, start)
            is_fragmented |= kind == b"moof"
            if size and (kind != b"moof" or _is_whole(read_at, start, start + size, byte_count)):
                start += size
                continue
            if not is_fragmented or kind == b"mdat":
                break
            resumed = _next_fragment(read_at, start + _HEADER.size, byte_count)
            if resumed is None or resumed - start > _MAX_BOX_BYTES:
                return _Mended(source, tuple(skipped), start)
            skipped.append(range(start, resumed))
            start = resumed
    return _Mended(source, tuple(skipped), byte_count) if skipped else source


def _box_at(read_at: _ReadAt, start: int) -> tuple[int, bytes]:
    """Its size is 0 where there is no box."""
    header = read_at(start, 16).ljust(16, b"\0")
    size, kind = _HEADER.unpack_from(header)
    if size == 1:
        size = int.from_bytes(header[8:])
    return size if size >= _HEADER.size and kind.isalnum() else 0, kind


def _is_whole(read_at: _ReadAt, start: int, stop: int, byte_count: int) -> bool:
    """Damage that runs on from inside a fragment's header also takes the box after it."""
    return stop + _HEADER.size <= byte_count and _box_at(read_at, stop)[1].isalnum()


def _next_fragment(read_at: _ReadAt, start: int, byte_count: int) -> int | None:
    mark = b"moof\0\0\0\x10mfhd"
    for offset in range(start + 4, byte_count, _SEARCHED_BYTES):
        if (found := read_at(offset, _SEARCHED_BYTES + len(mark)).find(mark)) >= 0:
            return offset + found - 4
    return None
