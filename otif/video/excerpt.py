"""Copies the packets that a span needs into small MP4 files in memory, for a decoder that cannot seek cheaply."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import av
import numpy as np
from numpy.typing import NDArray

from otif.records.errors import VideoError
from otif.video.container import open_container
from otif.video.feed import Feed, open_feed
from otif.video.packets import Packets
from otif.video.probe import Video
from otif.video.spans import Span

# Excerpts are stamped afresh, a tick a frame; the true times stay in the index.
_TICK_S = Fraction(1, 25)
_MAX_TIMES_DECODED = 2


@dataclass(frozen=True)
class Excerpt:
    mp4: bytes
    numbers: NDArray[np.int64]
    """The source frames that are wanted from it."""
    places: NDArray[np.int32]
    """The same frames, counted from the excerpt's first."""


@lru_cache(4)
def stream_header(video: Video) -> av.VideoStream:
    """Only to be looked at. It is kept between spans, since opening a long file takes long."""
    stream = open_container(video.source).streams[video.stream]
    assert isinstance(stream, av.VideoStream)
    return stream


def cut_excerpts(span: Span, max_frames: int) -> Iterator[Excerpt]:
    """Each starts at a keyframe, and holds at most `max_frames` of the span's frames."""
    video, packets = span.index.video, span.packets()
    if not packets.is_ordered:
        raise VideoError(f"{video.name} has no timestamps to cut it by.")
    groups = [(numbers, _needed(packets, numbers)) for numbers in _groups(packets, span.frames, max_frames)]
    if sum(len(rows) for _, rows in groups) > _MAX_TIMES_DECODED * len(_needed(packets, span.frames)):
        raise VideoError(f"{video.name} has too few keyframes to be cut into excerpts.")
    with open_feed(video, packets) as feed:
        for numbers, rows in groups:
            # Hidden packets come before the frame whose number they bear.
            places = np.argsort(
                np.lexsort([packets.rows[name][rows] for name in ("stamp", "is_shown", "frame")])
            )
            wanted = places[np.searchsorted(rows, packets.rows_of(numbers))]
            yield Excerpt(_copied(video, feed, rows, places), numbers, wanted.astype(np.int32))


def _groups(packets: Packets, frames: NDArray[np.int64], max_frames: int) -> list[NDArray[np.int64]]:
    """Cuts at keyframes where it can, since a cut anywhere else has packets decoded twice."""
    keyframe_cuts = np.flatnonzero(np.diff(packets.entry_points(frames))) + 1
    cuts = [0]
    while (limit := cuts[-1] + max_frames) < len(frames):
        within = keyframe_cuts[(keyframe_cuts > cuts[-1]) & (keyframe_cuts <= limit)]
        cuts.append(int(within[-1]) if len(within) else limit)
    return np.split(frames, cuts[1:])


def _needed(packets: Packets, frames: NDArray[np.int64]) -> NDArray[np.int64]:
    rows = np.arange(packets.entry_points(frames).min(), packets.rows_of(frames).max() + 1)
    # In an open group of pictures, those shown before the keyframe lean on the group before.
    leading = np.cumprod(packets.rows["is_b_frame"][rows[1:]]).sum()
    return np.delete(rows, np.s_[1 : 1 + leading])


def _copied(video: Video, feed: Feed, rows: NDArray[np.int64], places: NDArray[np.int64]) -> bytes:
    place_of = dict(zip(rows.tolist(), places.tolist(), strict=True))
    first_dts = -int((np.arange(len(rows)) - places).max())
    mp4 = io.BytesIO()
    with av.open(mp4, "w", "mp4") as output:
        stream = output.add_stream_from_template(stream_header(video), opaque=True)
        for dts, (row, packet) in enumerate(feed.read(rows.tolist()), first_dts):
            if packet.is_corrupt:
                break
            # A new packet, since the old one may be marked as hidden by an edit list.
            copy = av.Packet(bytes(packet))
            copy.stream, copy.time_base, copy.is_keyframe = stream, _TICK_S, packet.is_keyframe
            copy.pts, copy.dts, copy.duration = place_of.pop(row), dts, 1
            output.mux(copy)
    if place_of:
        raise VideoError(f"{video.name} is damaged, or has changed since it was indexed.")
    return mp4.getvalue()
