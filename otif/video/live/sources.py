"""Reads files, pipes and addresses as pieces and gaps. Only a live source never ends."""

import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard

from otif.records.errors import VideoError
from otif.video.container import demux, format_of, open_container
from otif.video.index import index_frames, max_pause_s
from otif.video.live.address import Address
from otif.video.live.cutter import Cutter
from otif.video.live.pieces import Gap, Piece, Timeline
from otif.video.probe import Video, main_stream
from otif.video.source import ObjectSource
from otif.video.spans import cut_spans

log = logging.getLogger(__name__)

Items = Generator[Piece | Gap, None, None]

# Short, since all of a wait that outlasts an outage is video lost.
_RETRY_WAITS_S = (0.1, 0.25, 0.5, 1.0)
# Cameras lock an account that keeps failing to log in.
_REFUSED_WAIT_S = 30.0
_REFUSALS = (av.HTTPUnauthorizedError, av.HTTPForbiddenError)


@dataclass
class Link:
    """What a source's reader shares with the other threads."""

    name: str
    is_live: bool | None
    """None until the source has shown which it is."""
    stopping: threading.Event = field(default_factory=threading.Event)
    is_connected: bool = False
    connections: int = 0
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    _started_s: float = field(default_factory=time.perf_counter)

    def now_s(self) -> float:
        """On a live source's timeline. On Windows, `monotonic` ticks too seldom to tell frames apart."""
        return time.perf_counter() - self._started_s


def read_file(video: Video, timeline: Timeline, link: Link) -> Items:
    """The frames that `extract` would look at, in shorter spans."""
    index = index_frames(video)
    for span in cut_spans(index, timeline.sampling_at(video.size), span_s=timeline.piece_s):
        if link.stopping.is_set():
            return
        first, stop = np.searchsorted(index.times_s, [span.start_s, span.end_s])
        yield Piece(span.start_s, span.end_s, partial(lambda span: span, span), new_frames=int(stop - first))
    timeline.end_s = index.duration_s
    yield from timeline.gap(index.promised_end_s, "no frames")


class _Pipe(ObjectSource):
    """It can be opened only once."""

    def open(self) -> BinaryIO:
        return self._file


def read_pipe(file: BinaryIO, timeline: Timeline, link: Link) -> Items:
    failure = yield from _read_once(partial(open_container, _Pipe(file)), timeline, link)
    if failure and not link.stopping.is_set():
        raise VideoError(failure.message)


def read_address(address: Address, timeout_s: float, timeline: Timeline, link: Link) -> Items:
    """A live source is tried again for ever, unless it refuses the very first login."""
    attempts = 0
    while not link.stopping.is_set():
        connections = link.connections
        failure = yield from _read_once(partial(address.open, timeout_s), timeline, link)
        if link.stopping.is_set():
            break
        if failure and (not link.is_live or (failure.is_final and not link.connections)):
            raise VideoError(failure.message)
        if not link.is_live:
            return
        attempts = 1 if link.connections > connections else attempts + 1
        cause = failure.message if failure else f"{link.name} has ended."
        log.log(logging.WARNING if attempts == 1 else logging.DEBUG, "%s Trying again.", cause)
        wait_s = _RETRY_WAITS_S[min(attempts, len(_RETRY_WAITS_S)) - 1]
        until_s = link.now_s() + (_REFUSED_WAIT_S if failure and failure.is_final else wait_s)
        while link.now_s() < until_s and not link.stopping.wait(
            min(until_s - link.now_s(), timeline.piece_s)
        ):
            yield from _outage(timeline, link)
    if link.is_live and not link.is_connected:
        yield from timeline.gap(link.now_s(), "disconnected")


@dataclass(frozen=True)
class _Failure:
    """Stands in for FFmpeg's error, which quotes the address and so must not become another's context."""

    message: str
    is_final: bool = False


def _outage(timeline: Timeline, link: Link) -> list[Gap]:
    """Tells of an outage while it lasts, but not of its last moments: a new connection may bring those."""
    until_s = link.now_s() - timeline.piece_s
    return timeline.gap(until_s, "disconnected") if until_s - timeline.end_s >= timeline.piece_s / 2 else []


def _read_once(
    opener: Callable[[], AbstractContextManager[InputContainer]], timeline: Timeline, link: Link
) -> Generator[Piece | Gap, None, _Failure | None]:
    link.is_connected, failure = False, None
    try:
        # If the program has turned on FFmpeg's own log, what it says on this thread quotes the address.
        with av.logging.Capture() as unsaid, opener() as container:
            for item in _cut(container, timeline, link):
                unsaid.clear()
                yield item
    except VideoError as error:
        failure = _Failure(str(error), is_final=True)
    except (av.FFmpegError, OSError) as error:
        cause = (
            "it does not answer" if isinstance(error, av.ExitError) else error.strerror or "reading failed"
        )
        failure = _Failure(f"{link.name} cannot be read ({cause}).", isinstance(error, _REFUSALS))
    link.is_connected &= link.stopping.is_set()
    return failure


def _cut(container: InputContainer, timeline: Timeline, link: Link) -> Iterator[Piece | Gap]:
    form, stream = format_of(container), main_stream(container, link.name)
    if link.is_live is None:
        link.is_live = not container.duration and (form == "hls" or (container.size or 0) <= 0)
    for other in container.streams:
        if other.index != stream.index:
            other.discard = Discard.all  # Else sound that goes on would hide a picture that has stopped.
    cutter = Cutter(stream, form, link.name, timeline, link.is_live)
    try:
        for packet in demux(container, stream):
            if link.stopping.is_set():
                break
            yield from cutter.add(packet, link.now_s())
            if cutter.awaits_keyframe:
                yield from _outage(timeline, link) if link.is_live else ()
            elif not link.is_connected:
                link.is_connected, link.connections = True, link.connections + 1
                log.info("Reading %s.", link.name)
    except (av.FFmpegError, OSError):
        yield from cutter.finish()
        if link.connections or link.is_live or form != "mov":  # Otherwise it is a seek that failed.
            raise
    yield from cutter.finish()
    if link.is_live or link.stopping.is_set():
        return
    if not link.connections:
        raise VideoError(
            f"{link.name} gave no picture; an MP4 with its index at the end needs a file that can seek, "
            "or a server that serves ranges."
        )
    promised_s = float((stream.duration or 0) * (stream.time_base or 0))
    if promised_s > timeline.end_s + max_pause_s(0):
        yield from timeline.gap(promised_s, "no frames")
