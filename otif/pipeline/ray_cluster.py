"""Sends spans to actors on a Ray cluster. Their results come back, so only the videos need shared storage."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from otif.detect.model import DetectorModel
from otif.pipeline.ray_actor import Actor
from otif.pipeline.ray_session import ray_session
from otif.pipeline.rig import Rig
from otif.records.errors import OtifError, VideoError
from otif.records.frames import Size
from otif.records.setting import Setting
from otif.records.spans import SpanResult
from otif.runtime.failures import first_line
from otif.video.index import FrameIndex
from otif.video.probe import Video
from otif.video.spans import Span

log = logging.getLogger(__name__)

ATTEMPTS = 4
_CORES_AN_ACTOR = 4
_MOST_CALLS_AN_ACTOR = 64
_LONGEST_WITHOUT_WORKERS_S = 600.0
_POLL_S = 0.25


@dataclass(eq=False)
class _Member:
    handle: Any
    cores: int | None
    """None for one with a GPU."""
    slots: int = 0
    busy: int = 0


class Cluster:
    """An actor for each GPU, or with none, for each few cores. One that dies is replaced where there is room."""

    def __init__(self, load: Callable[[], DetectorModel], digest: str, device: str) -> None:
        self._load, self._digest, self._device = load, digest, device
        self._members: list[_Member] = []
        self._changed = threading.Condition()
        self._failure: BaseException | None = None
        self._engine: dict[str, str] = {}
        self.parallel_spans = 0

    def start(self) -> None:
        """Returns when the first actor is ready. The others join in when they are."""
        shares = _shares(self._device)
        for cores in shares:
            self._enlist(cores)
        with self._slot(lambda: None) as first:
            self.parallel_spans = sum(cores or first.slots for cores in shares)

    def describe(self) -> dict[str, str]:
        return {**self._engine, "ray": f"Ray {ray.__version__}"}

    def close(self) -> None:
        with self._changed:
            self._failure = CancelledError()
            for member in self._members:
                ray.kill(member.handle)
            self._members.clear()
            self._changed.notify_all()

    def call(self, what: str, task: Callable[[Any], Any], on_wait: Callable[[], None] = lambda: None) -> Any:
        """`task` submits the work to the actor that it is given. `on_wait` may raise to stop waiting."""
        for _ in range(ATTEMPTS):
            with self._slot(on_wait) as member:
                try:
                    return self._result(task(member.handle), on_wait)
                except RayError as error:
                    if isinstance(error, RayTaskError) and isinstance(error.cause, OtifError):
                        raise error.cause from None
                    cause = _cause(error)
                    log.warning("A Ray worker failed on %s (%s).", what, cause)
                    self._replace(member)
        raise VideoError(f"{ATTEMPTS} Ray workers in a row failed on {what} ({cause}).")

    def _result(self, promise: Any, on_wait: Callable[[], None]) -> Any:
        while not isinstance(self._failure, CancelledError):
            with suppress(GetTimeoutError):
                return ray.get(promise, timeout=_POLL_S)
            on_wait()
        raise CancelledError

    @contextmanager
    def _slot(self, on_wait: Callable[[], None]) -> Iterator[_Member]:
        with self._changed:
            had_workers_s = time.monotonic()
            while not (free := [member for member in self._members if member.busy < member.slots]):
                if any(member.slots for member in self._members):
                    had_workers_s = time.monotonic()
                elif self._failure and not self._members:
                    raise self._failure
                elif time.monotonic() - had_workers_s > _LONGEST_WITHOUT_WORKERS_S:
                    raise OtifError("The Ray cluster has had no room for a worker for ten minutes.")
                self._changed.wait(_POLL_S)
                on_wait()
            member = min(free, key=lambda member: member.busy)
            member.busy += 1
        try:
            yield member
        finally:
            with self._changed:
                member.busy -= 1
                self._changed.notify()

    def _enlist(self, cores: int | None, attempts: int = ATTEMPTS) -> None:
        resources = {"num_cpus": cores} if cores else {"num_cpus": 0, "num_gpus": 1}
        handle: Any = ray.remote(Actor).options(max_concurrency=_MOST_CALLS_AN_ACTOR, **resources).remote()
        member = _Member(handle, cores)
        with self._changed:
            self._members.append(member)
        started = handle.start.remote(self._load, self._digest, "cpu" if cores else self._device, cores)
        threading.Thread(target=self._admit, args=(member, started, attempts), daemon=True).start()

    def _admit(self, member: _Member, started: Any, attempts: int) -> None:
        try:
            slots, engine = self._result(started, lambda: None)
        except CancelledError:
            return
        except RayError as error:
            with self._changed:
                if isinstance(self._failure, CancelledError):
                    return
                self._failure = OtifError(f"A Ray worker cannot start ({_cause(error)}).")
                self._replace(member, 0 if isinstance(error, RayTaskError) else attempts - 1)
                if self._members:
                    log.warning("%s", self._failure)
            return
        with self._changed:
            member.slots, self._engine = slots, engine
            self._changed.notify_all()

    def _replace(self, member: _Member, attempts: int = ATTEMPTS) -> None:
        """Also after an error that it survived, which may have left its GPU unusable."""
        with self._changed:
            if member in self._members and not isinstance(self._failure, CancelledError):
                self._members.remove(member)
                ray.kill(member.handle)
                if attempts:
                    self._enlist(member.cores, attempts)


def _cause(error: RayError) -> str:
    return first_line(getattr(error, "cause", None) or error)


def _shares(device: str) -> list[int | None]:
    """The cores of each actor, or None for one with a GPU."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    gpus = 0 if device == "cpu" else sum(int(node.get("GPU", 0)) for node in nodes)
    if gpus:
        return [None] * gpus
    if device == "cuda":
        raise OtifError("The Ray cluster has no GPU; use `--device cpu`.")
    shares: list[int | None] = []
    for cores in (int(node.get("CPU", 0)) for node in nodes):
        count = math.ceil(cores / _CORES_AN_ACTOR)
        shares += [(cores + number) // count for number in range(count)]
    return shares or [1]  # A cluster that scales from nothing starts a node for it.


class RayWorkers:
    def __init__(self, cluster: Cluster, rig: Rig) -> None:
        self._cluster, self._wanted, self._models = cluster, rig.wanted, ray.put(rig.models)
        self.parallel_spans = cluster.parallel_spans

    def warm(self, setting: Setting, frame_size: Size) -> None:
        """An actor loads its engines with its first span."""

    def index(self, video: Video) -> FrameIndex:
        return self._cluster.call(video.name, lambda actor: actor.index.remote(video))

    def detect(self, setting: Setting, span: Span, reached: Callable[[float], None]) -> SpanResult:
        return self._cluster.call(
            f"{span.index.video.name} from {span.start_s:.0f} s",
            lambda actor: actor.detect.remote(self._wanted, self._models, setting, span),
            lambda: reached(span.start_s),
        )


@contextmanager
def open_cluster(
    address: str, load: Callable[[], DetectorModel], digest: str, device: str
) -> Iterator[Cluster]:
    """`load` is called on each worker, and must give the detector that has this digest."""
    with ray_session(address):
        cluster = Cluster(load, digest, device)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.close()
