"""Draws the clips that tuning trains on, and others that it scores on."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from otif.pipeline.clip import Clip
from otif.records.errors import OtifError, UsageError, VideoError
from otif.records.intervals import Interval, joined, total_s, without
from otif.video.idle import weigh
from otif.video.index import index_frames

log = logging.getLogger(__name__)

_STRETCH_S = 30.0
_TRAINING_SHARE = 2 / 3
_KEYFRAME_REACH_SHARE = 0.15
_MIN_STRETCH_S = 3.0
_SEARCHED_S = 300.0
_BUSY_QUANTILE = 0.95
_LEAST_STRETCHES_FOR_A_QUIET_ONE = 4
_LAST_FRAME_S = 1.0
MAX_SAMPLE_S = 720.0
FRAMES_A_SAMPLED_S = 5 * _TRAINING_SHARE + 10 * (1 - _TRAINING_SHARE)
"""That the reference looks at."""


class TooLittleVideo(OtifError):
    pass


@dataclass(frozen=True)
class Sample:
    training: list[Clip]
    validation: list[Clip]

    @property
    def clips(self) -> list[Clip]:
        return [*self.training, *self.validation]


def draw_sample(clips: Sequence[Clip], sample_s: float) -> Sample:
    """Stretches spread evenly over all the video, each cut into a part to train on and a part to score on."""
    sample = Sample([], [])
    for stretch in _drawn(clips, sample_s):
        cut_s = _cut_s(stretch)
        sample.training.append(replace(stretch, until_s=cut_s))
        sample.validation.append(replace(stretch, from_s=cut_s))
    return sample


def sample_around(
    clip: Clip, counted_s: Sequence[Interval], most_scored_s: float, training_s: float
) -> Sample:
    """Scores on as many of one file's counted times as there is time for, and trains on the rest of it."""
    whole_s = (clip.from_s, clip.from_s + clip.duration_s)
    inside_s = [(a, b) for a, b in counted_s if whole_s[0] <= a and b <= whole_s[1] + _LAST_FRAME_S]
    if not inside_s:
        raise UsageError("To tune by counts, give some rows a start and an end, in seconds into the video.")
    inside_s.sort(key=lambda times_s: times_s[1] - times_s[0])
    count = np.searchsorted(np.cumsum([b - a for a, b in inside_s]), most_scored_s, side="right")
    if not count:
        needed = math.ceil(total_s(inside_s[:1]) / most_scored_s)
        raise UsageError(
            f"The shortest counted time takes {needed} times this budget to score; raise --budget."
        )
    scored_s = joined(inside_s[:count])
    rest = [replace(clip, from_s=from_s, until_s=until_s) for from_s, until_s in without([whole_s], scored_s)]
    if not strata(rest, training_s):
        raise UsageError(
            "The counts cover all of the video, so none is left to train on; give counts of a part."
        )
    index = index_frames(clip.video)
    return Sample(_drawn(rest, training_s), [Clip(clip.video, *times_s, index) for times_s in scored_s])


def strata(clips: Sequence[Clip], sample_s: float) -> list[list[Clip]]:
    """All the video's stretches in order, in as many groups as the sample has room for."""
    stretches = [stretch for clip in clips for stretch in _stretches(clip, min(_STRETCH_S, sample_s))]
    if not stretches:
        return []
    mean_s = np.mean([stretch.until_s - stretch.from_s for stretch in stretches])
    count = int(np.clip(round(sample_s / mean_s), 1, len(stretches)))
    return [stretches[a:b] for a, b in pairwise(np.linspace(0, len(stretches), count + 1).astype(int))]


def _drawn(clips: Sequence[Clip], sample_s: float) -> list[Clip]:
    """A busy stretch from each part of the video, and a quiet one, which shows what idle time looks like."""
    # Headers say which files to use. Only those are indexed, and drawn from again where they really have frames.
    videos = {stretch.video for group in strata(clips, sample_s) for stretch in _middle_of(group)}
    groups = strata([part for clip in clips if clip.video in videos for part in _unbroken(clip)], sample_s)
    if not groups:
        raise TooLittleVideo(
            f"There is too little video to tune on; it takes {_MIN_STRETCH_S:g} s without a break."
        )
    ranked = [sorted(group, key=_activity) for group in groups]
    drawn = [group[round(_BUSY_QUANTILE * (len(group) - 1))] for group in ranked]
    if len(drawn) >= _LEAST_STRETCHES_FOR_A_QUIET_ONE:
        quietest = min(range(len(ranked)), key=lambda place: _activity(ranked[place][0]))
        drawn[quietest] = ranked[quietest][0]
    return drawn


def _middle_of(group: list[Clip]) -> list[Clip]:
    """One stretch; and where files are short its neighbours, so that there are busy and quiet ones to pick from."""
    middle = len(group) // 2
    reach = int(_SEARCHED_S / 2 // group[middle].file_s)
    return group[max(middle - reach, 0) : middle + reach + 1]


def _activity(stretch: Clip) -> float:
    """By the weight of its packets, which costs no decoding."""
    assert stretch.index
    if (packets := stretch.index.packets_around(stretch.from_s, stretch.until_s)) is None:
        return 0.0
    pieces = weigh(stretch.index, packets)
    inside = (
        (pieces.ends_s > stretch.from_s)
        & (pieces.starts_s < stretch.until_s)
        & np.isfinite(pieces.mean_bytes)
    )
    return float(np.log(pieces.mean_bytes[inside]).mean()) if inside.any() else 0.0


def _cut_s(stretch: Clip) -> float:
    """At a keyframe where one is near, so that trials time no frames that lead up to the clip."""
    cut_s = stretch.from_s + _TRAINING_SHARE * stretch.duration_s
    assert stretch.index
    if packets := stretch.index.packets_around(stretch.from_s, stretch.until_s):
        keyframes_s = stretch.index.times_s[packets.keyframes]
        near_s = keyframes_s[np.abs(keyframes_s - cut_s) <= _KEYFRAME_REACH_SHARE * stretch.duration_s]
        return min(near_s.tolist(), key=lambda time_s: abs(time_s - cut_s), default=cut_s)
    return cut_s


def _unbroken(clip: Clip) -> list[Clip]:
    try:
        index = clip.index or index_frames(clip.video)
    except VideoError as error:
        log.warning("%s", error)
        return []
    edges_s = np.array([0, *index.holes_s.ravel(), index.duration_s]).clip(clip.from_s, clip.until_s)
    return [Clip(clip.video, from_s, until_s, index) for from_s, until_s in edges_s.reshape(-1, 2).tolist()]


def _stretches(clip: Clip, length_s: float) -> list[Clip]:
    if clip.duration_s < _MIN_STRETCH_S:
        return []
    count = max(1, round(clip.duration_s / max(length_s, 2 * _MIN_STRETCH_S)))
    edges_s = np.linspace(clip.from_s, clip.from_s + clip.duration_s, count + 1).tolist()
    return [replace(clip, from_s=from_s, until_s=until_s) for from_s, until_s in pairwise(edges_s)]
