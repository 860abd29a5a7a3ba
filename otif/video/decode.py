"""Decodes a span's frames with FFmpeg, and as few others as possible."""

from collections.abc import Generator, Iterator

import av
import numpy as np
from av.codec.hwaccel import HWAccel
from av.video.frame import PictureType
from numpy.typing import NDArray

from otif.records.errors import VideoError
from otif.records.record import MAX_SIDE_PX
from otif.video.container import DECODER_LIMITS
from otif.video.feed import Feed, open_feed
from otif.video.packets import MAX_REORDERED, Packets
from otif.video.spans import Span

# Starting afresh at a keyframe costs about as much as decoding this many packets.
_MIN_SKIPPED_PACKETS = 2
# It also drains the decoder's threads.
_MIN_SKIPPED_PACKETS_ON_THREADS = 16
# On a GPU it makes the decoder anew, which holds up all the others.
_MIN_SKIPPED_PACKETS_ON_GPU = 300


def decode_span(
    span: Span, spoiled: set[int], hwaccel: HWAccel | None = None, threads: int = 1
) -> Generator[tuple[int, av.VideoFrame], None, None]:
    """Each of the span's frames that can be decoded, with its number, in order.

    Those that follow damage, and may show a patched-up picture, are also added to `spoiled`.
    """
    video, packets = span.index.video, span.packets()
    is_wanted = np.zeros(len(packets.rows), bool)
    is_wanted[packets.rows_of(span.frames)] = True
    # The second field of a wanted picture is wanted too.
    is_wanted[1:] |= is_wanted[:-1] & video.coding.has_a_packet_a_field
    # H.265's decoder gives up on a picture whose reference is absent; in older codecs no B-frame is one.
    drops = span.sampling.drop_b_frames and video.codec == "h264"
    is_fed = ~_dropped(packets, is_wanted) if drops else np.ones_like(is_wanted)
    is_optional = (~(is_wanted | packets.rows["is_keyframe"]) & packets.is_ordered).tolist()
    wanted, last_number = set(span.frames.tolist()), -1
    min_skipped = _MIN_SKIPPED_PACKETS_ON_THREADS if threads > 1 else _MIN_SKIPPED_PACKETS

    with open_feed(video, packets, hwaccel) as feed:
        feed.codec.thread_type, feed.codec.thread_count = "AUTO", threads
        skips_loop_filter = span.sampling.skip_loop_filter and hwaccel is None
        feed.codec.options = {**DECODER_LIMITS, "skip_loop_filter": "all" if skips_loop_filter else "default"}
        for first, last in _runs(
            packets, span.frames, _MIN_SKIPPED_PACKETS_ON_GPU if hwaccel else min_skipped
        ):
            last += video.coding.has_a_packet_a_field
            run = _Run(feed, (first + np.flatnonzero(is_fed[first : last + 1])).tolist())
            for number, frame in _numbered(run.decode(is_optional), packets):
                if number in wanted and number > last_number:
                    if max(frame.width, frame.height) > MAX_SIDE_PX:
                        raise VideoError(f"{video.name} grows beyond {MAX_SIDE_PX} pixels a side.")
                    if run.is_spoiled:
                        spoiled.add(number)
                    last_number = number
                    yield number, frame


class _Run:
    """Decodes from a keyframe, and on past damage, which spoils the pictures up to the next keyframe."""

    def __init__(self, feed: Feed, rows: list[int]) -> None:
        self._feed, self._rows = feed, rows
        self.is_spoiled = False
        self._last_damaged_row = -1

    def decode(self, is_optional: list[bool]) -> Iterator[av.VideoFrame]:
        """Each frame's `pts` is its packet's row. Optional packets are decoded only if others lean on them."""
        codec, expected, skips = self._feed.codec, iter(self._rows), None
        for row, packet in self._feed.read(self._rows):
            while (lost_row := next(expected)) != row:
                self._note_damage(lost_row)
            if packet.is_corrupt:
                self._note_damage(row)
            if is_optional[row] != skips:
                skips = is_optional[row]
                codec.skip_frame = "NONREF" if skips else "DEFAULT"  # Read anew for each packet.
            packet.pts = packet.dts = row
            yield from self._pictures(packet, row)
        yield from self._pictures(None, self._rows[-1])
        codec.flush_buffers()

    def _pictures(self, packet: av.Packet | None, row: int) -> Iterator[av.VideoFrame]:
        try:
            frames = self._feed.codec.decode(packet)
        except av.FFmpegError as error:
            if isinstance(error, MemoryError) or not self._feed.codec.is_open:
                raise
            self._note_damage(row)
            return
        for frame in frames:
            if frame.pts is None:
                continue
            if frame.is_corrupt:
                self._note_damage(frame.pts)
            # The decoder lags, so a keyframe that comes out after damage may be from before it.
            elif frame.key_frame and frame.pts > self._last_damaged_row:
                self.is_spoiled = False
            yield frame

    def _note_damage(self, row: int) -> None:
        self.is_spoiled, self._last_damaged_row = True, max(self._last_damaged_row, row)


def _numbered(frames: Iterator[av.VideoFrame], packets: Packets) -> Iterator[tuple[int, av.VideoFrame]]:
    numbers = packets.rows["frame"]
    number = latest_row = -1
    for frame in frames:
        row = frame.pts or 0
        latest_row = max(latest_row, row)
        if packets.is_ordered:
            number = int(numbers[row]) if packets.rows["is_shown"][row] else -1
        elif frame.pict_type == PictureType.B:
            number += 1
        else:
            # Any other frame comes out after all that were decoded before it, and after its own B-frames.
            number = int(numbers[latest_row])
        yield number, frame


def _dropped(packets: Packets, is_wanted: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """B-frames, but for those that lie between the same two other frames as a wanted one."""
    is_b_frame = packets.rows["is_b_frame"]
    anchor = np.cumsum(~is_b_frame)
    return is_b_frame & ~np.isin(anchor, anchor[is_b_frame & is_wanted])


def _runs(packets: Packets, frames: NDArray[np.int64], min_skipped: int) -> list[list[int]]:
    """The first and last row of each stretch that must be decoded."""
    lasts = packets.rows_of(frames) + (0 if packets.is_ordered else MAX_REORDERED // 2 + 1)
    runs: list[list[int]] = []
    for first, last in zip(packets.entry_points(frames).tolist(), lasts.tolist(), strict=True):
        if runs and first <= runs[-1][1] + min_skipped:
            runs[-1][1] = max(runs[-1][1], last)
        else:
            runs.append([first, last])
    return runs
