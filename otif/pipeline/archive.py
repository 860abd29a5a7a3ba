"""Runs the loop over cameras' timelines, and takes its tracks back to the files that they lie in."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from otif.pipeline.cameras import Camera
from otif.pipeline.clip import Clip, total_duration_s
from otif.pipeline.coverage import Coverage
from otif.pipeline.detector_monitor import DetectorMonitor
from otif.pipeline.loop import Advance, Step, run_loop
from otif.pipeline.rig import Rig
from otif.pipeline.threads import map_in_order
from otif.pipeline.timeline import Timeline
from otif.pipeline.view import ViewFollower
from otif.pipeline.whole_tracks import WholeTracks
from otif.pipeline.workers import Workers
from otif.records.errors import VideoError
from otif.records.intervals import total_s
from otif.records.points import TrackPoints
from otif.records.setting import Setting
from otif.store.commits import IndexFiles, SpanFiles
from otif.store.manifest import Input
from otif.store.run import TrackWriter

HOLD_S = 600.0
"""A track that lasts longer gets its class then, and waits for its end on disk."""
_MOST_AUDITS = 2000
_SPANS_FOR_EACH_INDEXER = 4


class Method(NamedTuple):
    """How a file is read."""

    rig: Rig
    setting: Setting
    workers: Workers


def indexed(clip: Clip, indexes: IndexFiles, workers: Workers) -> Clip:
    with suppress(VideoError):  # The loop tries again, and reports it.
        return replace(clip, index=indexes.get(clip.video, workers.index))
    return clip


def with_lengths(clips: Sequence[Clip], indexes: IndexFiles, workers: Workers) -> list[Clip]:
    """Indexes the files whose headers do not say how long they are, and keeps only the answer."""

    def measured(clip: Clip) -> Clip:
        if clip.video.stated_duration_s or not (index := indexed(clip, indexes, workers).index):
            return clip
        return replace(clip, video=replace(clip.video, stated_duration_s=index.duration_s))

    return list(map_in_order(measured, clips, workers.parallel_spans))


class Archive:
    """Numbers the cameras' files as inputs, in the order given. Frames run on across all of them."""

    def __init__(
        self,
        cameras: Sequence[Camera],
        method_of: Callable[[Clip], Method],
        commits: SpanFiles,
        indexes: IndexFiles,
        writer: TrackWriter,
        advance: Advance,
    ) -> None:
        self.inputs: list[Input] = []
        self._cameras, self._method_of = cameras, method_of
        self._commits, self._indexes, self._writer, self._advance = commits, indexes, writer, advance
        clips = [clip for camera in cameras for clip in camera.clips]
        self._audit_s = total_duration_s(clips) / _MOST_AUDITS
        self._first_frames = np.full(len(clips), np.iinfo(np.int64).max)
        self._frame_offsets, self._offsets_s = np.zeros(len(clips), np.int64), np.zeros(len(clips))
        self._next_frame = 0
        self._open: dict[int, Coverage] = {}
        self._views: dict[str, ViewFollower] = {}

    def read(self) -> None:
        names = [camera.name for camera in self._cameras for _ in camera.recordings]
        first_clips = {camera.name: camera.clips[0] for camera in self._cameras}
        with closing(self._steps()) as all_steps, closing(WholeTracks()) as whole:
            for name, steps in groupby(all_steps, lambda step: names[step.clip]):
                monitor = DetectorMonitor(self._method_of(first_clips[name]).rig.model.column_classes)
                for step in steps:
                    self._open[step.clip].add(step)
                    if step.span and step.result:
                        offset_s = float(self._offsets_s[step.clip])
                        span_s = step.span.start_s + offset_s, step.span.end_s + offset_s
                        monitor.add_span(span_s, step.result)
                    for tracks in whole.read(step):
                        self._write(tracks, name)
                view = self._views.pop(name)
                view.finish()
                numbers = range(len(self.inputs), step.clip + 1)
                self.inputs += [self._open.pop(number).summary(view, monitor) for number in numbers]

    def _steps(self) -> Generator[Step, None, None]:
        """One loop takes all the next files that are read alike, so that no camera waits for another."""
        first = 0
        with closing(self._clips()) as clips:
            for (rig, setting, workers), alike in groupby(clips, self._method_of):
                loop = run_loop(rig, setting, alike, self._commits, self._advance, HOLD_S, workers)
                with closing(loop) as steps:
                    for step in steps:
                        yield replace(step, clip=first + step.clip)
                first += step.clip + 1

    def _clips(self) -> Generator[Clip, None, None]:
        first, *others = (clip for camera in self._cameras for clip in camera.clips)
        _, first_setting, workers = self._method_of(first)

        def waiting() -> Iterator[Clip]:
            yield first
            workers.warm(first_setting, first.video.size)  # While that is indexed.
            yield from others

        number, threads = 0, max(workers.parallel_spans // _SPANS_FOR_EACH_INDEXER, 1)
        with closing(
            map_in_order(lambda clip: indexed(clip, self._indexes, workers), waiting(), threads)
        ) as clips:
            for camera in self._cameras:
                size, timeline = camera.frame_size, Timeline(camera.recordings)
                view = self._views[camera.name] = ViewFollower(size)
                for recording, clip in zip(camera.recordings, clips, strict=False):
                    placed = timeline.place(replace(recording, clip=clip))
                    rig, setting, _ = self._method_of(clip)
                    resolution = rig.resolution(setting, size)
                    self._open[number] = Coverage(camera.name, placed, resolution, self._audit_s)
                    if placed.repeated_s:
                        self._advance(total_s(placed.repeated_s), True)
                    yield replace(
                        placed.clip, frame_offset=self._number_frames(number, placed.clip), view=view
                    )
                    number += 1

    def _number_frames(self, number: int, clip: Clip) -> int:
        skipped, count = (clip.index.first_frame_from(clip.from_s), len(clip.index)) if clip.index else (0, 0)
        self._first_frames[number], self._offsets_s[number] = self._next_frame, clip.offset_s
        self._frame_offsets[number] = offset = self._next_frame - skipped
        self._next_frame = offset + count
        return offset

    def _write(self, tracks: TrackPoints, camera: str) -> None:
        inputs = np.searchsorted(self._first_frames, tracks.frame, side="right") - 1
        frame, time_s = tracks.frame - self._frame_offsets[inputs], tracks.time_s - self._offsets_s[inputs]
        self._writer.add(inputs, replace(tracks, frame=frame, time_s=time_s), camera)
