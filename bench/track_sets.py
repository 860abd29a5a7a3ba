"""The labelled track sets as detections: the first half is for training, and the second is scored."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from bench.peer_trackers import BUFFERS, cbiou_tracks
from otif.evaluate.tracks import idf1, pooled_idf1
from otif.learn.tracker_clips import Flaws, detect
from otif.records.detections import Detections
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.track.motion import MotionTracker
from otif.track.tracker import track_all
from tests.footage import TRACK_SETS, true_tracks

FLAWS = {"true": Flaws(), "noisy": Flaws(jitter=0.05, missing_share=0.1, false_share=0.05)}
CLASSES, THRESHOLD = ["car"], 0.7
REFERENCE_FPS = 6

_true_tracks = cache(true_tracks)


@dataclass(frozen=True)
class Clip:
    name: str
    size: Size
    detections: Detections
    true: TrackPoints


def first_half(name):
    """As sparse as the reference that tuning makes."""
    truth = _true_tracks(name)
    frames = np.arange(0, truth.frame_count // 2, round(truth.fps / REFERENCE_FPS))
    return truth.points.take(np.isin(truth.points.frame, frames)), truth.size


def second_halves(gap_s, boxes, phase=0.0):
    """`gap_s` of 0 is every frame. `phase` shifts the frames by that share of the gap."""
    clips = []
    for name in TRACK_SETS:
        truth = _true_tracks(name)
        gap = max(1, round(gap_s * truth.fps))
        frames = np.arange(truth.frame_count // 2 + int(phase * gap), truth.frame_count, gap)
        rng = np.random.default_rng(0)
        detections, _ = detect(truth.points, frames, frames / truth.fps, truth.size, FLAWS[boxes], rng)
        clips.append(
            Clip(name, truth.size, detections, truth.points.take(np.isin(truth.points.frame, frames)))
        )
    return clips


def motion_tracks(clips):
    return [track_all(MotionTracker(CLASSES, clip.size, THRESHOLD), clip.detections) for clip in clips]


def best_cbiou_tracks(clips):
    """For each clip, the buffer that scores best on that very clip."""
    return [
        max((cbiou_tracks(clip.detections, b) for b in BUFFERS), key=lambda found: idf1(found, clip.true))
        for clip in clips
    ]


def scores(tracks, clips):
    """IDF1 out of 100 for each set, and pooled over all boxes."""
    groups = {name: [i for i, clip in enumerate(clips) if clip.name == name] for name in TRACK_SETS}
    groups["pooled"] = range(len(clips))
    return {
        name: round(100 * pooled_idf1((tracks[i], clips[i].true) for i in members), 1)
        for name, members in groups.items()
    }
