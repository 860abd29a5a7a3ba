"""Estimates how many packets damage took from a file with no timestamps, so that later frames keep their times."""

import math
import re

import av
import numpy as np
from numpy.typing import NDArray

from otif.video.container import DECODER_LIMITS, reading
from otif.video.feed import StoredFeed
from otif.video.probe import Video

# What a disk that lost a sector leaves. An encoder may only pad with zeros up to the next start code.
_BLANK = bytes(128)
_ZEROS = re.compile(b"\0+")
_CODECS_WITH_START_CODES = ("h264", "hevc", "mpeg4", "mpeg2video")
# A file whose groups vary in length has suspects everywhere, and each costs a group's decoding.
_MAX_CLEARED_SUSPECTS = 8
_MIN_SHARE_OF_USUAL_GROUPS = 0.6


def with_lost_packets(video: Video, rows: NDArray[np.void]) -> NDArray[np.void]:
    """Adds an empty packet for each lost one, and empties the one in which the damage starts.

    Where groups of pictures have one length, damaged ones are made up to a multiple of it. Otherwise the count
    is the blank bytes over the mean size of a packet.
    """
    starts = np.flatnonzero(rows["is_keyframe"])
    if len(starts) == 0 or video.codec not in _CODECS_WITH_START_CODES:
        return rows
    lengths = np.diff(starts, append=len(rows))
    group_bytes = np.add.reduceat(rows["size"], starts, dtype=np.int64)
    usual = int(np.bincount(lengths).argmax())
    is_regular = len(starts) > 2 and np.mean(lengths[:-1] == usual) >= _MIN_SHARE_OF_USUAL_GROUPS
    mean_bytes, cleared = rows["size"].mean(), 0
    lost: dict[int, int] = {}
    with reading(video.source), video.source.open() as file:
        feed = StoredFeed(video.coding.new_decoder(None), rows, file)
        feed.codec.options, feed.codec.thread_count = dict(DECODER_LIMITS), 1
        for group, (start, length) in enumerate(zip(starts.tolist(), lengths.tolist(), strict=True)):
            group_rows = list(range(start, start + length))
            blanks = {row: count for row, packet in feed.read(group_rows) if (count := _blank_bytes(packet))}
            should_be_usual = is_regular and group < len(starts) - 1
            if not blanks:
                if not should_be_usual or length == usual or cleared == _MAX_CLEARED_SUSPECTS:
                    continue
                if _decodes_cleanly(feed, group_rows):
                    cleared += 1
                    continue
            if should_be_usual:
                groups = round(group_bytes[group] / np.median(group_bytes[max(group - 3, 0) : group + 4]))
                count = max(groups, math.ceil(length / usual)) * usual - length
            else:
                count = int(sum(blanks.values()) / mean_bytes)
            lost[min(blanks, default=start)] = count
    damaged = np.fromiter(lost, np.int64)
    rows["size"][damaged] = 0
    places = np.repeat(damaged, np.fromiter(lost.values(), np.int64))
    stand_ins = rows[places]
    stand_ins["is_keyframe"] = False
    return np.insert(rows, places + 1, stand_ins)


def _blank_bytes(packet: av.Packet) -> int:
    data = bytes(packet)
    zeros = _ZEROS.match(data, start) if (start := data.find(_BLANK)) >= 0 else None
    return len(zeros[0]) if zeros and data[zeros.end() : zeros.end() + 1] not in (b"", b"\1") else 0


def _decodes_cleanly(feed: StoredFeed, rows: list[int]) -> bool:
    feed.codec.flush_buffers()
    packets = [*(packet for _, packet in feed.read(rows)), None]
    try:
        return not any(frame.is_corrupt for packet in packets for frame in feed.codec.decode(packet))
    except av.FFmpegError:
        return False
