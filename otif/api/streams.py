"""What an `Extractor` gives for each source: a `Stream` that reads it, or a `Feed` that is given frames."""

import logging
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from numbers import Real
from typing import ClassVar, NamedTuple, Self

import pyarrow as pa
from numpy.typing import NDArray

from otif.pipeline.lanes import Detected, Lane, Outcome
from otif.pipeline.reports import Report, Reporter
from otif.records.errors import UsageError
from otif.records.intervals import total_s
from otif.records.stretch import SEEN
from otif.store.batches import STREAM_COVERAGE, STREAM_TRACKS, Batches
from otif.video.live.arrays import ArrayCutter
from otif.video.live.pieces import Gap, Piece
from otif.video.live.sources import Items, Link

log = logging.getLogger(__name__)


class Update(NamedTuple):
    """What one piece of video or one gap adds. Either batch may be empty."""

    tracks: pa.RecordBatch
    coverage: pa.RecordBatch


@dataclass(frozen=True)
class Counters:
    """Of one source since it was opened. Seconds are of video."""

    frames: int = 0
    """In the pieces that were looked at."""
    tracks: int = 0
    """Those that have ended."""
    seen_s: float = 0.0
    missing_s: float = 0.0
    """For any cause."""
    overload_s: float = 0.0
    """Dropped to keep up. It counts at once, even while nobody reads."""
    redone_s: float = 0.0
    """Where the audit did not trust the plan."""
    reconnections: int = 0
    is_connected: bool = False
    waiting_pieces: int = 0
    decoder: str = ""
    """Of the last piece, such as "nvdec" or "pyav"."""
    delay_s: float = 0.0
    """For a live source, the age of the oldest frame in the last piece when it was handed over."""
    undetected_s: float = 0.0
    """The part of `missing_s` in which objects moved and the detector found none."""


class Parts(NamedTuple):
    """What an extractor sets up for a source."""

    link: Link
    lane: Lane
    reporter: Reporter
    batches: Batches
    on_close: Callable[["Source"], None]


class Source:
    """What streams and feeds share."""

    tracks_schema: ClassVar[pa.Schema] = STREAM_TRACKS
    coverage_schema: ClassVar[pa.Schema] = STREAM_COVERAGE

    def __init__(self, parts: Parts) -> None:
        self._link, self._lane, self._reporter, self._batches, self._on_close = parts
        self._counters = Counters()
        self._lock = threading.RLock()

    @property
    def name(self) -> str:
        return self._link.name

    @property
    def counters(self) -> Counters:
        return replace(
            self._counters,
            overload_s=self._lane.overload_s,
            reconnections=max(self._link.connections - 1, 0),
            is_connected=self._link.is_connected,
            waiting_pieces=self._lane.pieces,
            undetected_s=self._reporter.undetected_s,
        )

    def close(self) -> None:
        """Cancels at once, from any thread. What has not been handed over is lost."""
        self._link.stopping.set()
        self._lane.cancel()
        self._on_close(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<otif.{type(self).__name__} {self.name}>"

    def _read(self, outcome: Outcome) -> Update:
        if isinstance(outcome, Detected):
            audit = outcome.result.notes.audit
            self._counters = replace(
                self._counters,
                frames=self._counters.frames + outcome.piece.new_frames,
                redone_s=self._counters.redone_s + total_s(audit.redone_s if audit else ()),
                decoder=outcome.result.notes.decoder,
                delay_s=self._age_s(outcome.piece) if self._link.is_live else 0.0,
            )
        elif outcome.cause == "overload":
            log.warning("Dropped %.1f s of %s to keep up.", outcome.end_s - outcome.start_s, self.name)
        return self._update(self._reporter.read(outcome))

    def _age_s(self, piece: Piece) -> float:
        return self._link.now_s() - piece.start_s

    def _update(self, reports: list[Report]) -> Update:
        stretches = [stretch for report in reports for stretch in report.coverage]
        self._counters = replace(
            self._counters,
            tracks=self._counters.tracks + sum(len(report.ended.starts) - 1 for report in reports),
            seen_s=self._counters.seen_s + total_s(row[:2] for row in stretches if row.state == SEEN),
            missing_s=self._counters.missing_s + total_s(row[:2] for row in stretches if row.state != SEEN),
        )
        tracks = [
            self._batches.tracks(points, report.frame_size, have_ended)
            for report in reports
            for points, have_ended in ((report.ended, True), (report.unfinished, False))
        ]
        return Update(pa.concat_batches(tracks), self._batches.coverage(stretches))


class Stream(Source):
    """Iterate over it for tracks, or over `updates()` for coverage too. Leaving either loop closes it."""

    def __init__(self, parts: Parts, items: Items) -> None:
        super().__init__(parts)
        self._error: Exception | None = None
        self.thread = threading.Thread(target=self._fill, args=(items,), name="otif-source", daemon=True)
        """Reads the source. After `close` it ends as soon as its last read returns."""
        self.thread.start()

    def _fill(self, items: Items) -> None:
        try:
            with closing(items):
                for item in items:
                    if self._link.is_live:
                        self._batches.start = self._link.started
                    self._lane.put(item, bool(self._link.is_live))
        except Exception as error:
            self._error = error
        finally:
            self._link.is_connected = False
            self._lane.end()

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        with closing(self.updates()) as updates:
            yield from (update.tracks for update in updates if len(update.tracks))

    def updates(self) -> Generator[Update, None, None]:
        """If several threads read one stream, each update goes to one of them."""
        with self:
            while update := self._next():
                yield update
            if self._error and not self._lane.is_cancelled:
                raise self._error

    def _next(self) -> Update | None:
        with self._lock:
            if outcome := self._lane.get():
                return self._read(outcome)
            last = self._reporter.finish()
            return self._update([last]) if len(last.ended) and not self._lane.is_cancelled else None

    def stop(self) -> None:
        """Reads no more, from any thread. The loop goes on through what was read, and ends the open tracks."""
        self._link.stopping.set()


class Feed(Source):
    """Takes frames as arrays. Detection runs on the extractor's threads, and `push` returns what is ready."""

    def __init__(self, parts: Parts, cutter: ArrayCutter) -> None:
        super().__init__(parts)
        self._cutter = cutter
        self._link.is_connected = True
        self._is_first = True
        self._pushed_s = 0.0

    def push(self, pixels: NDArray, time: float | datetime | None = None) -> list[Update]:
        """`pixels` is (height, width, 3) of uint8 RGB, and is copied.

        `time` is seconds from the feed's start, or a datetime with a time zone; by default it is now.
        """
        with self._lock:
            if self._lane.is_cancelled:
                raise UsageError(f"The feed {self.name} is closed.")
            time_s = self._seconds(time)
            items = self._cutter.add(pixels, time_s)
            self._is_first, self._pushed_s = False, time_s
            return self._handed_over(items)

    def end(self) -> list[Update]:
        """Waits for all that was pushed, ends the open tracks, and closes the feed."""
        with self._lock, self:
            updates = self._handed_over(self._cutter.cut())
            self._lane.end()
            updates += map(self._read, iter(self._lane.get, None))
            return [] if self._lane.is_cancelled else [*updates, self._update([self._reporter.finish()])]

    def _seconds(self, time: float | datetime | None) -> float:
        if time is not None and not isinstance(time, datetime):
            if not isinstance(time, Real):
                raise UsageError(f"A frame's time is seconds, or a datetime with a time zone, not {time!r}.")
            return float(time)
        if self._batches.start is None and self._is_first:
            self._batches.start = self._link.started if time is None else in_utc(time)
        if self._batches.start is None:
            raise UsageError("A feed that began with seconds and has no `start` takes only seconds.")
        if time is None:  # By the steady clock, which never goes back.
            return (self._link.started - self._batches.start).total_seconds() + self._link.now_s()
        return (in_utc(time) - self._batches.start).total_seconds()

    def _age_s(self, piece: Piece) -> float:
        return self._pushed_s - piece.start_s

    def _handed_over(self, items: list[Piece | Gap]) -> list[Update]:
        """Making room here keeps one thread from waiting for itself."""
        is_live, updates = bool(self._link.is_live), []
        for item in [*items, None]:
            must_wait = item is not None and not is_live
            while outcome := self._lane.get(wait=must_wait and self._lane.is_full):
                updates.append(self._read(outcome))
            if item:
                self._lane.put(item, is_live)
        return updates


def in_utc(moment: datetime) -> datetime:
    if not isinstance(moment, datetime) or moment.utcoffset() is None:
        raise UsageError(f"A time is a datetime with a time zone, not {moment!r}.")
    return moment.astimezone(UTC)
