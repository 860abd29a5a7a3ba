"""Fetches chosen packets of a file, at a cost that does not grow with its length."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain
from typing import Any, BinaryIO, Protocol

import av
import numpy as np
from av.codec.hwaccel import HWAccel
from numpy.typing import NDArray

from otif.records.errors import VideoError
from otif.video.container import demux, open_container, reading
from otif.video.packets import Packets
from otif.video.probe import Video
from otif.video.stamps import NO_STAMP

# These have no index, and find their footing at any byte.
_SOUGHT_BY_BYTE = ("mpegts", "mpeg")
# Others may seek only roughly, so a seek that lands late is tried again from further back.
_SEEK_MARGINS_S = (0, 1, 10)
_MAX_PACKETS_READ_PAST = 600


class Feed(Protocol):
    codec: av.VideoCodecContext

    def read(self, rows: list[int]) -> Iterator[tuple[int, av.Packet]]:
        """The rows rise, from a keyframe. Packets that can no longer be read are left out."""


@contextmanager
def open_feed(video: Video, packets: Packets, hwaccel: HWAccel | None = None) -> Iterator[Feed]:
    with reading(video.source):
        if packets.access == "bytes":
            with video.source.open() as file:
                yield StoredFeed(video.coding.new_decoder(hwaccel), packets.rows, file)
        else:
            with closing(_DemuxedFeed(video, packets, hwaccel)) as feed:
                yield feed


class StoredFeed:
    """Reads bytes where the index says. Opening an MP4 would parse its whole table of packets each time."""

    def __init__(self, codec: av.VideoCodecContext, rows: NDArray[np.void], file: BinaryIO) -> None:
        self.codec, self._rows = codec, rows
        self._file: Any = file

    def read(self, rows: list[int]) -> Iterator[tuple[int, av.Packet]]:
        places = self._rows[["position", "size", "is_keyframe"]][rows].tolist()
        for row, (position, size, is_keyframe) in zip(rows, places, strict=True):
            packet = av.Packet(size)
            self._file.seek(position)
            if size and self._file.readinto(packet) == size:
                packet.is_keyframe = is_keyframe
                yield row, packet


class _DemuxedFeed:
    def __init__(self, video: Video, packets: Packets, hwaccel: HWAccel | None) -> None:
        self._video, self._packets = video, packets
        self._container = open_container(video.source, hwaccel)
        self._restarted: av.container.InputContainer | None = None
        self.codec = self._stream_of(self._container).codec_context
        if packets.access == "count":
            keys = np.arange(len(packets.rows)) + packets.first_row
        else:
            keys = packets.rows[packets.access]
        self._row_of = {key: row for row, key in enumerate(keys.tolist())}
        self._ahead = self._numbered(self._container)
        self._next_row = -packets.first_row

    def close(self) -> None:
        for container in filter(None, (self._container, self._restarted)):
            container.close()

    def read(self, rows: list[int]) -> Iterator[tuple[int, av.Packet]]:
        is_near = rows[0] - self._next_row <= _MAX_PACKETS_READ_PAST or self._packets.access == "count"
        if rows[0] < self._next_row or not is_near:
            self._ahead = self._sought(rows[0])
        wanted = set(rows)
        for row, packet in self._ahead:
            self._next_row = row + 1
            if row in wanted:
                yield row, packet
            if row >= rows[-1]:
                return

    def _sought(self, row: int) -> Iterator[tuple[int, av.Packet]]:
        stream = self._stream_of(self._container)
        for target in self._seek_targets(row, float(stream.time_base or 1)):
            with suppress(av.FFmpegError):
                self._container.seek(**target, stream=stream)
                ahead = self._numbered(self._container)
                for found, packet in ahead:
                    if found == row:
                        return chain([(found, packet)], ahead)
                    if found > row:
                        break
        if self._restarted:
            self._restarted.close()
        self._restarted = open_container(self._video.source)
        return self._numbered(self._restarted)

    def _seek_targets(self, row: int, tick_s: float) -> Iterator[dict[str, Any]]:
        position, stamp = self._packets.rows[["position", "stamp"]][row].item()
        if self._video.coding.container in _SOUGHT_BY_BYTE and self._packets.access == "position":
            yield {"offset": position, "unsupported_byte_offset": True}
        if self._packets.access != "count" and stamp != NO_STAMP:
            yield from ({"offset": stamp - int(margin_s / tick_s)} for margin_s in _SEEK_MARGINS_S)

    def _numbered(self, container: av.container.InputContainer) -> Iterator[tuple[int, av.Packet]]:
        access = self._packets.access
        for count, packet in enumerate(demux(container, self._stream_of(container))):
            key = count if access == "count" else packet.pos if access == "position" else packet.pts
            if key in self._row_of:
                yield self._row_of[key], packet

    def _stream_of(self, container: av.container.InputContainer) -> av.VideoStream:
        for stream in container.streams.video:
            if stream.index == self._video.stream:
                return stream
        raise VideoError(f"{self._video.name} has changed since it was indexed.")
