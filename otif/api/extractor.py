"""Extraction inside a service."""

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from io import TextIOBase
from itertools import count
from os import PathLike, fsdecode
from typing import IO, BinaryIO, Self, cast
from weakref import WeakSet

from otif.api.bundle import read_configuration
from otif.api.detector_options import (
    DetectorLike,
    check_plan_threshold,
    load_detectors,
    parse_detector,
    resolve_detector,
    validate_threshold,
)
from otif.api.inputs import PlanLike, as_size, check_plan_fits, wanted_classes
from otif.api.streams import Counters, Feed, Parts, Source, Stream, in_utc
from otif.detect.model import DetectorModel
from otif.pipeline.clip import Clip
from otif.pipeline.lanes import Detected, Lane, Outcome, Pool
from otif.pipeline.reports import Reporter
from otif.pipeline.resizing import at_another_size
from otif.pipeline.rig import Rig
from otif.pipeline.span import detect_span
from otif.records.cores import usable_cores
from otif.records.errors import UsageError, VideoError
from otif.records.frames import Size
from otif.records.sampling import Sampling
from otif.records.setting import Setting
from otif.runtime.device import choose_device
from otif.runtime.engines import Engines
from otif.store.batches import Batches
from otif.store.plan import Plan
from otif.video.live.address import Address, looks_like_address
from otif.video.live.arrays import ArrayCutter, ArrayReader
from otif.video.live.pieces import Gap, Piece, Timeline
from otif.video.live.sources import Items, Link, read_address, read_file, read_pipe
from otif.video.probe import Video, probe
from otif.video.source import ObjectSource

log = logging.getLogger(__name__)

SourceLike = str | PathLike[str] | IO[bytes]

# A piece lasts one or two of these quarters of the delay and may wait until the third ends; the last is for work.
_QUARTER = 1 / 4
# Packets are light, and a playlist starts with a burst of them. Pushed frames are heavy.
_ROOM_FOR_PACKETS = 8
_ROOM_FOR_FRAMES = 3


@dataclass(frozen=True)
class _Method:
    rig: Rig
    setting: Setting
    plan: Plan | None

    def sampling_at(self, size: Size) -> Sampling:
        is_as_tuned = self.plan is None or size == self.plan.frame_size
        return (self.setting if is_as_tuned else at_another_size(self.setting)).sampling


class Extractor:
    """Keeps engines warm, and runs any number of sources on them. Safe to use from several threads.

    Args:
        plan: For sources that bring none: a plan, its file, or a folder from `otif bundle`.
        classes: By default each plan's, or the road users.
        detector: For sources with no plan: a recipe's name, or an ONNX or recipe file. By default the plan's.
            It also stands in for a plan's detector file that has moved.
        threshold: For sources with no plan: the minimum score of a detection that starts a track, above 0 and
            below 1. By default that of `plan` or the recipe. A tuned `plan` accepts only its own.
        device: "auto", "cpu" or "cuda".
        threads: The most pieces that are decoded at once, and the most threads that run engines on the CPU.
        delay_s: Live video is reported on within this long. What cannot be is dropped, and reported as a gap.
        hold_s: A track that lasts longer than this is given in pieces.
        timeout_s: How long an address may be silent before its connection counts as lost.
    """

    def __init__(
        self,
        plan: PlanLike | None = None,
        *,
        classes: Sequence[str] | None = None,
        detector: DetectorLike | None = None,
        threshold: float | None = None,
        device: str = "auto",
        threads: int | None = None,
        delay_s: float = 30.0,
        hold_s: float = 60.0,
        timeout_s: float = 5.0,
    ) -> None:
        if threads is not None and not (isinstance(threads, int) and threads > 0):
            raise UsageError(f"The number of threads must be 1 or more, not {threads!r}.")
        for name, seconds in {"delay_s": delay_s, "hold_s": hold_s, "timeout_s": timeout_s}.items():
            if not 0 < seconds < math.inf:
                raise UsageError(f"{name} must be a number of seconds above 0, not {seconds!r}.")
        self._classes, self._detector = classes, parse_detector(detector)
        self._threshold = validate_threshold(threshold)
        self._delay_s, self._hold_s, self._timeout_s = delay_s, hold_s, timeout_s
        self._device = choose_device(device, threads)
        self._engines = Engines(self._device.runtime)
        self._lock = threading.RLock()
        self._sources: dict[str, Source] = {}
        self._threads: WeakSet[threading.Thread] = WeakSet()
        self._is_closed = False
        self._default = None if plan in (None, "none") else self._method(plan)
        if self._default and self._default.plan:
            check_plan_threshold(self._default.rig, self._default.setting, self._threshold)
        self._pool = Pool(threads or max(self._device.parallel_spans, usable_cores()))

    def stream(
        self,
        source: SourceLike,
        plan: PlanLike | None = None,
        *,
        name: str | None = None,
        start: datetime | None = None,
        live: bool | None = None,
        ffmpeg_options: Mapping[str, str] | None = None,
    ) -> Stream:
        """Starts to read a path, a binary file object, or an RTSP or HTTP address.

        Args:
            plan: In place of the extractor's; "none" for the detector alone.
            name: For the `source` column, ids, logs and counters. By default the file's, or the address's host.
            start: The time of a recording's first frame, with a time zone. Live video is timed as it arrives.
            live: Whether to drop video rather than fall behind, and to reconnect. By default RTSP is live, as
                is HTTP of no stated length; a pipe is not.
            ffmpeg_options: For opening an address, such as {"rtsp_transport": "udp"}.
        """
        link, read, video = self._reader(source, name, live, ffmpeg_options or {})
        method = self._method(plan)
        if method.plan and video:
            check_plan_fits(method.plan, [Clip(video)], at_any_size=True)
        room = self._pool.threads + 1 if link.is_live is False else _ROOM_FOR_PACKETS
        with self._lock:
            stream = Stream(self._parts(method, link, name, start, room), read(self._timeline(method), link))
            self._sources[stream.name] = stream
            self._threads.add(stream.thread)
        return stream

    def feed(
        self,
        plan: PlanLike | None = None,
        *,
        name: str | None = None,
        start: datetime | None = None,
        live: bool = False,
    ) -> Feed:
        """For frames that are pushed as arrays. When it falls behind, `push` waits, or drops if it is `live`."""
        method, link = self._method(plan), Link("feed", live)
        rig = method.rig
        device = replace(rig.device, readers=(ArrayReader(),))
        method = replace(method, rig=Rig(device, rig.model, rig.wanted, rig.models, rig.engines))
        with self._lock:
            parts = self._parts(method, link, name, start, _ROOM_FOR_FRAMES)
            self._sources[link.name] = feed = Feed(parts, ArrayCutter(link.name, self._timeline(method)))
        return feed

    def warm(self, frame_size: str | tuple[int, int]) -> None:
        """Loads the engine for sources of this size that have no plan. Those of a plan load when it is given."""
        size, method = as_size(frame_size), self._method("none")
        method.rig.warm(method.setting, size)

    def counters(self) -> dict[str, Counters]:
        """Of each open source, by name."""
        with self._lock:
            return {name: source.counters for name, source in self._sources.items()}

    def close(self) -> None:
        """Cancels every source, and waits for their work to stop."""
        with self._lock:
            self._is_closed, sources = True, list(self._sources.values())
        for source in sources:
            source.close()
        self._pool.close()
        until_s = time.monotonic() + 2 * self._timeout_s
        for thread in list(self._threads):
            thread.join(max(until_s - time.monotonic(), 0))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _method(self, plan: PlanLike | None) -> _Method:
        if plan is None and self._default:
            return self._default
        if configuration := read_configuration(plan, self._detector):
            tuned, setting, model = configuration.plan, configuration.setting, configuration.load()
        else:
            tuned, (setting, model) = None, self._load_untuned_detector()
        if tuned is None and self._threshold:
            setting = setting.but(threshold=self._threshold)
        wanted = wanted_classes(model, self._classes, tuned)
        rig = Rig(self._device, model, wanted, tuned.models if tuned else None, self._engines)
        if tuned:
            self._make_room_for_engines()
            rig.warm(setting, tuned.frame_size)
        return _Method(rig, setting, tuned)

    def _load_untuned_detector(self) -> tuple[Setting, DetectorModel]:
        """Return the setting and the detector for a source with no plan."""
        if (default := self._default) is None or self._detector:
            return Setting(detector=self._detector_name), load_detectors([self._detector_name])
        if default.plan is None:
            return default.setting, default.rig.model
        setting = Setting(
            detector=default.setting.fallback.detector, threshold=default.plan.findings.threshold
        )
        return setting, default.rig.reference

    @cached_property
    def _detector_name(self) -> str:
        """Resolved on first use and then fixed, so that all sources with no plan use one detector."""
        return resolve_detector(self._detector)

    def _reader(
        self,
        source: SourceLike,
        name: str | None,
        live: bool | None,
        options: Mapping[str, str],
    ) -> tuple[Link, Callable[[Timeline, Link], Items], Video | None]:
        if isinstance(source, str | PathLike):
            if looks_like_address(text := fsdecode(source)):
                address = Address(text, options)
                link = Link(address.name, True if live is None and address.is_rtsp else live)
                return link, partial(read_address, address, self._timeout_s), None
            if live:
                raise UsageError("A path is read as a recording; for a live pipe, pass its file object.")
            video = probe(text)
        elif not hasattr(source, "read") or isinstance(source, TextIOBase):
            raise UsageError(f"A source is a path, an address or a binary file, not {type(source).__name__}.")
        elif getattr(source, "closed", False):
            raise UsageError("The file is closed; keep it open until its stream has ended.")
        elif live or not (hasattr(source, "seekable") and source.seekable()):
            return Link("pipe", bool(live)), partial(read_pipe, cast(BinaryIO, source)), None
        else:
            video = probe(ObjectSource(cast(BinaryIO, source), name or _name_of(source)))
        return Link(video.name, False), partial(read_file, video), video

    def _timeline(self, method: _Method) -> Timeline:
        return Timeline(method.sampling_at, self._delay_s * _QUARTER)

    def _parts(
        self, method: _Method, link: Link, name: str | None, start: datetime | None, room: int
    ) -> Parts:
        if self._is_closed:
            raise UsageError("The extractor is closed.")
        if name in self._sources:
            raise UsageError(f"A source named {name} is open already.")
        numbered = (link.name + f" #{number}" * (number > 1) for number in count(1))
        link.name = name or next(free for free in numbered if free not in self._sources)
        self._make_room_for_engines()
        rig, tuned_size = method.rig, method.plan.frame_size if method.plan else None
        return Parts(
            link,
            Lane(self._pool, partial(_detect, rig, method.setting), room, self._delay_s * 3 * _QUARTER),
            Reporter(link.name, rig, method.setting, tuned_size, self._hold_s),
            Batches(link.name, rig.wanted, None if start is None else in_utc(start)),
            self._forget,
        )

    def _make_room_for_engines(self) -> None:
        """For each open source, the one that is being opened, and the extractor's own plan."""
        self._engines.settings = len(self._sources) + 2

    def _forget(self, source: Source) -> None:
        with self._lock:
            if self._sources.get(source.name) is source:
                del self._sources[source.name]


def _name_of(file: IO[bytes]) -> str:
    """A file that was opened by its descriptor has that number for a name."""
    name = getattr(file, "name", None)
    return name if name and isinstance(name, str) else "file"


def _detect(rig: Rig, setting: Setting, piece: Piece, reached: Callable[[float], None]) -> Outcome:
    try:
        span = piece.span()
        return Detected(piece, span, detect_span(rig, setting, span, reached))
    except VideoError as error:
        log.warning("%s", error)
        return Gap(piece.start_s, piece.end_s, "no frames")
