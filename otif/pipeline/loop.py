"""The one loop: spans commit detections in parallel, and a tracker reads them in order."""

import math
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Protocol

from otif.pipeline.clip import Clip
from otif.pipeline.rig import Rig
from otif.pipeline.threads import map_in_order
from otif.pipeline.tracking import Tracking
from otif.pipeline.workers import LocalWorkers, Workers
from otif.records.errors import VideoError
from otif.records.points import TrackPoints
from otif.records.setting import Setting
from otif.records.spans import SpanResult
from otif.video.spans import Span


@dataclass(frozen=True)
class Step:
    """What the loop gives after each span, for a clip that has none, and when a tracker ends."""

    clip: int
    tracks: TrackPoints = field(default_factory=TrackPoints)
    """The tracks that ended, of the wanted classes, in the timeline's frames and seconds."""
    span: Span | None = None
    result: SpanResult | None = None
    error: VideoError | None = None
    pieces: TrackPoints = field(default_factory=TrackPoints)
    """The older points of tracks that are still open. The last piece of each comes in `tracks`."""
    tracker_ended: bool = False
    """After this step, ids start at 0 again."""


class Commits(Protocol):
    """Where spans' results are kept, so that none is detected twice."""

    def get(self, span: Span) -> SpanResult | None: ...

    def put(self, span: Span, result: SpanResult) -> None: ...


Advance = Callable[[float, bool], None]
"""Takes seconds of video, and whether they were passed over with no work."""

_Job = tuple[Clip, Step]


def run_loop(
    rig: Rig,
    setting: Setting,
    clips: Iterable[Clip],
    commits: Commits | None = None,
    advance: Advance = lambda video_s, is_spared: None,
    hold_s: float = math.inf,
    workers: Workers | None = None,
) -> Generator[Step, None, None]:
    """Reads `clips` lazily, a few spans ahead.

    Args:
        advance: Hears of each further stretch of video that is done, from any thread.
        hold_s: An open track is given in pieces once it holds a point this old.
    """
    workers = workers or LocalWorkers(rig)
    stopping = threading.Event()

    def detect(job: _Job) -> _Job:
        clip, step = job
        if (span := step.span) is None:
            return job
        done_s = span.start_s

        def reached(time_s: float, is_spared: bool = False) -> None:
            nonlocal done_s
            if stopping.is_set():
                raise CancelledError
            advance(max(time_s - done_s, 0), is_spared)
            done_s = max(time_s, done_s)

        result = kept = commits.get(span) if commits else None
        if result is None:
            try:
                result = workers.detect(setting, span, reached)
            except VideoError as error:
                return clip, replace(step, error=error)
            if commits:
                commits.put(span, result)
        reached(span.end_s, kept is not None)
        return clip, replace(step, result=result)

    tracking, number = Tracking(rig, setting, hold_s), None
    jobs = _jobs(clips, setting, workers)
    with closing(map_in_order(detect, jobs, workers.parallel_spans, stopping.set)) as detected:
        for clip, step in detected:
            if number is not None and number != step.clip and not clip.continues:
                yield Step(number, tracking.finish(), tracker_ended=True)
            number = step.clip
            if step.span and step.result:
                ended, pieces = tracking.read(clip, step.span, step.result)
                step = replace(step, tracks=ended, pieces=pieces)
            yield step
    if number is not None:
        yield Step(number, tracking.finish(), tracker_ended=True)


def _jobs(clips: Iterable[Clip], setting: Setting, workers: Workers) -> Iterator[_Job]:
    warm_size = None
    for number, clip in enumerate(clips):
        try:
            steps = [Step(number, span=span) for span in clip.spans(setting.sampling)] or [Step(number)]
        except VideoError as error:
            steps = [Step(number, error=error)]
        if steps[0].span and warm_size != clip.video.size:
            warm_size = clip.video.size
            workers.warm(setting, warm_size)  # Here, where Ctrl-C can stop a download.
        yield from ((clip, step) for step in steps)
