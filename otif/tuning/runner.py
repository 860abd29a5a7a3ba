"""Runs settings through the loop on some clips, and times them."""

from collections import defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from otif.pipeline.clip import Clip, total_duration_s
from otif.pipeline.loop import Commits, run_loop
from otif.pipeline.rig import Rig
from otif.pipeline.span import with_first_reader
from otif.records.audit import Audit
from otif.records.points import TrackPoints
from otif.records.sampling import Sampling
from otif.records.setting import Auditing, Setting
from otif.records.spans import SpanResult
from otif.runtime.device import GPU_RUNTIMES
from otif.tuning.clock import busy_s, timed, timed_closely, wall_s
from otif.video.reader import Reader
from otif.video.spans import Span


@dataclass(frozen=True)
class Outcome:
    tracks: list[TrackPoints]
    """For each clip."""
    cost: float
    """Seconds for each second of video."""
    audits: list[Audit]


class _Remembered:
    """Detections that later passes need not make again."""

    def __init__(self) -> None:
        self._done: dict[object, tuple[Span, SpanResult]] = {}
        self.elapsed_s = 0.0
        """What making them took."""

    @property
    def frames(self) -> int:
        return sum(len(span.frames) for span, _ in self._done.values())

    def get(self, span: Span) -> SpanResult | None:
        """It goes by the frames that were asked for, since damage loses some and the audit puts in others."""
        asked, result = self._done.get(self._key(span), (span, None))
        if result is None or not np.isin(span.frames, asked.frames).all():
            return None
        unwanted = np.setdiff1d(asked.frames, span.frames)
        found = result.detections
        return replace(result, detections=found.at(np.setdiff1d(found.frames, unwanted)))

    def put(self, span: Span, result: SpanResult) -> None:
        self._done[self._key(span)] = span, result

    def _key(self, span: Span) -> object:
        return span.index.video, span.start_s


@dataclass(frozen=True)
class _Interleaved(Clip):
    """Also has the frames half-way between those of a sampling, or only those."""

    only_between: bool = False

    def spans(self, sampling: Sampling) -> list[Span]:
        spans = []
        for span in super().spans(sampling):
            between = (span.frames[1:] + span.frames[:-1]) // 2
            kept = span.frames[[0, -1]] if self.only_between else span.frames
            spans.append(replace(span, frames=np.union1d(kept, between)))
        return spans


class Runner:
    def __init__(self, rig: Rig, clips: Sequence[Clip]) -> None:
        self.rig, self.clips = rig, clips
        self.frame_size = clips[0].video.size
        self.duration_s = total_duration_s(clips)
        self._remembered: dict[Setting, list[_Remembered]] = defaultdict(list)
        self._decoding_s: dict[object, float] = {}
        self._clock = wall_s if rig.device.runtime.name in GPU_RUNTIMES else busy_s

    def tracks(self, setting: Setting) -> list[TrackPoints]:
        """For each clip. Nothing is timed or remembered."""
        return self._pass(setting, self.clips, None)[0]

    def run(self, setting: Setting) -> Outcome:
        return self._run(setting, self.clips)

    def run_between(self, setting: Setting, only: bool) -> Outcome:
        """On the frames half-way between the setting's own, with or without those."""
        parts = ({field.name: getattr(clip, field.name) for field in fields(Clip)} for clip in self.clips)
        return self._run(setting, [_Interleaved(**part, only_between=only) for part in parts])

    def has_detections_for(self, setting: Setting) -> bool:
        return self._found_before(setting, self.clips) is not None

    def _run(self, setting: Setting, clips: Sequence[Clip]) -> Outcome:
        commits = self._found_before(setting, clips) or self._detected(setting, clips)
        # A frame of the detector's takes the same whichever others it sees; decoding is timed apart.
        frames, elapsed_s = sum(len(span.frames) for span in _spans(clips, setting)), commits.elapsed_s
        if frames < commits.frames:
            decoding_s = self.decoding_cost(setting) * self.duration_s
            elapsed_s = decoding_s + max(elapsed_s - decoding_s, 0) * frames / commits.frames
        (tracks, audits), tracking_s = timed_closely(
            partial(self._pass, setting, clips, commits), self._clock
        )
        return Outcome(tracks, (elapsed_s + tracking_s) / self.duration_s, audits)

    def _found_before(self, setting: Setting, clips: Sequence[Clip]) -> _Remembered | None:
        spans, candidates = _spans(clips, setting), self._remembered[_deciding_detections(setting)]
        return next((commits for commits in candidates if all(map(commits.get, spans))), None)

    def _detected(self, setting: Setting, clips: Sequence[Clip]) -> _Remembered:
        """Its time is without the audit, whose cost on clips this short would be out of proportion."""
        self.rig.warm(setting, self.frame_size)

        def detect(audit: Auditing | None) -> _Remembered:
            commits = _Remembered()
            self._pass(_plainly_tracked(setting).but(audit=audit), clips, commits)
            return commits

        commits, elapsed_s = timed_closely(partial(detect, None), self._clock)
        if setting.audit:
            commits = detect(setting.audit)
        commits.elapsed_s = elapsed_s
        self._remembered[_deciding_detections(setting)].append(commits)
        return commits

    def _pass(
        self, setting: Setting, clips: Sequence[Clip], commits: Commits | None
    ) -> tuple[list[TrackPoints], list[Audit]]:
        parts: list[list[TrackPoints]] = [[] for _ in clips]
        audits = []
        for step in run_loop(self.rig, setting, clips, commits):
            if step.error:
                raise step.error
            parts[step.clip].append(step.tracks)
            if step.result and step.result.notes.audit:
                audits.append(step.result.notes.audit)
        return [TrackPoints.concatenate(part) for part in parts], audits

    def decoding_cost(self, setting: Setting) -> float:
        resolution, device = self.rig.resolution(setting, self.frame_size), self.rig.device

        def read(span: Span, reader: Reader) -> None:
            deque(reader.read(span, resolution, device.runtime.batch), 0)

        def decode() -> None:
            spans = _spans(self.clips, setting)
            with ThreadPoolExecutor(device.parallel_spans) as threads:
                list(threads.map(lambda span: with_first_reader(device.readers, partial(read, span)), spans))

        if (key := (setting.sampling, resolution)) not in self._decoding_s:
            self._decoding_s[key] = timed(decode, self._clock)[1]
        return self._decoding_s[key] / self.duration_s


def _spans(clips: Sequence[Clip], setting: Setting) -> list[Span]:
    return [span for clip in clips for span in clip.spans(setting.sampling)]


def _plainly_tracked(setting: Setting) -> Setting:
    return setting.but(tracker="motion", refine=False)


def _deciding_detections(setting: Setting) -> Setting:
    """Where each frame is looked at by itself, the gap does not change what is found in it."""
    plain = _plainly_tracked(setting)
    if setting.camera or setting.packing or setting.audit:
        return plain
    return plain.but(sampling=setting.sampling.but(gap_s=Sampling().gap_s))
