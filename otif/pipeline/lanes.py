"""Many sources on one set of threads: each has a lane, in which its pieces wait and stay in order."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from queue import PriorityQueue

from otif.records.spans import SpanResult
from otif.video.live.pieces import Gap, Piece
from otif.video.spans import Span

# Beyond this many, a reader that has stopped reading is told only that there was a gap, not of each cause.
_MAX_UNREAD = 1000


@dataclass(frozen=True)
class Detected:
    piece: Piece
    span: Span
    result: SpanResult


Outcome = Detected | Gap
Detect = Callable[[Piece, Callable[[float], None]], Outcome]
"""Takes what `detect_span` calls `reached`."""


class Pool:
    """Live pieces go first, so that a backlog of recordings costs no live video."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._executor = ThreadPoolExecutor(threads, "otif-piece")
        self._jobs: PriorityQueue[tuple[bool, int, Callable[[], Outcome], Future[Outcome]]] = PriorityQueue()
        self._turns = itertools.count()

    def submit(self, work: Callable[[], Outcome], is_live: bool) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        self._jobs.put((not is_live, next(self._turns), work, future))
        self._executor.submit(self._run_next)
        return future

    def _run_next(self) -> None:
        *_, work, future = self._jobs.get()
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    def close(self) -> None:
        self._executor.shutdown()


class Lane:
    """Holds at most `room` pieces. When it is full a recording waits, and a live piece becomes a gap."""

    def __init__(self, pool: Pool, detect: Detect, room: int, max_age_s: float) -> None:
        """A live piece also becomes a gap if its first frame is `max_age_s` old when its turn comes."""
        self._pool, self._detect, self._room, self._max_age_s = pool, detect, room, max_age_s
        self._changed = threading.Condition()
        self._unread: deque[Future[Outcome] | Gap] = deque()
        self._has_ended = self.is_cancelled = False
        self.pieces = 0
        """Waiting for a thread, or for the reader."""
        self.overload_s = 0.0

    @property
    def is_full(self) -> bool:
        return self.pieces >= self._room

    def put(self, item: Piece | Gap, is_live: bool) -> None:
        with self._changed:
            if isinstance(item, Piece) and not is_live:
                self._changed.wait_for(lambda: not self.is_full or self.is_cancelled)
            if self.is_cancelled:
                return
            if isinstance(item, Piece) and not self.is_full:
                self._unread.append(self._submitted(item, is_live))
                self.pieces += 1
            else:
                self._add_gap(item if isinstance(item, Gap) else self._dropped(item))
            self._changed.notify_all()

    def _add_gap(self, gap: Gap) -> None:
        last = self._unread[-1] if self._unread else None
        if isinstance(last, Gap) and (last.cause == gap.cause or len(self._unread) > _MAX_UNREAD):
            self._unread[-1] = replace(last, end_s=gap.end_s)
        else:
            self._unread.append(gap)

    def _dropped(self, piece: Piece) -> Gap:
        with self._changed:
            self.overload_s += piece.end_s - piece.start_s
        return Gap(piece.start_s, piece.end_s, "overload")

    def _submitted(self, piece: Piece, is_live: bool) -> Future[Outcome]:
        # Frames that were slow to come can make a piece long; it still gets a fair wait.
        patience_s = max(self._max_age_s - (piece.end_s - piece.start_s), self._max_age_s / 3)
        too_late_s = time.monotonic() + patience_s

        def reached(time_s: float) -> None:
            if self.is_cancelled:
                raise CancelledError

        def work() -> Outcome:
            reached(piece.start_s)
            if is_live and time.monotonic() > too_late_s:
                return self._dropped(piece)
            return self._detect(piece, reached)

        future = self._pool.submit(work, is_live)
        future.add_done_callback(lambda _: self._wake())
        return future

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def get(self, wait: bool = True) -> Outcome | None:
        """The next in order. None if the lane has ended or was cancelled, or if `wait` would be needed."""
        with self._changed:
            if wait:
                self._changed.wait_for(lambda: self._is_ready() or (self._has_ended and not self._unread))
            if not self._is_ready():
                return None
            item = self._unread.popleft()
            self.pieces -= not isinstance(item, Gap)
            self._changed.notify_all()
        return item if isinstance(item, Gap) else item.result()

    def _is_ready(self) -> bool:
        return bool(self._unread) and (isinstance(self._unread[0], Gap) or self._unread[0].done())

    def end(self) -> None:
        with self._changed:
            self._has_ended = True
            self._changed.notify_all()

    def cancel(self) -> None:
        with self._changed:
            self.is_cancelled, self.pieces = True, 0
            self._unread.clear()
            self.end()
