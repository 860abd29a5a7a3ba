"""The recurrent tracker, trained on the first half of each set and scored on the second.

Targets: pooled IDF1 of 93 at 1 s and 80 at 2 s, ahead of C-BIoU with noisy boxes, and a crossing F1 of 0.9 on
fast traffic at every 8th frame.
"""

import time

import numpy as np
import pytest

from bench import plain_loop
from bench.peer_trackers import BUFFERS, cbiou_tracks
from bench.track_sets import (
    CLASSES,
    FLAWS,
    THRESHOLD,
    best_cbiou_tracks,
    first_half,
    motion_tracks,
    scores,
    second_halves,
)
from otif.evaluate.tally import Tally
from otif.learn.tracker import PRETRAINED, train_tracker
from otif.records.classes import ROAD_USERS
from otif.track.motion import MotionTracker
from otif.track.recurrent import RecurrentTracker
from otif.track.tracker import track_all
from otif.video.probe import probe
from tests.footage import TRACK_SETS, camera, score_crossings

pytestmark = pytest.mark.benchmark(group="recurrent tracker", timer=time.process_time)

PHASES = (0, 0.25, 0.5, 0.75)
LEAST_IDF1 = {("true", 1): 93, ("true", 2): 80}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trackers")
    for name in TRACK_SETS:
        reference, size = first_half(name)
        (folder / name).write_bytes(train_tracker([reference], size))
    return {name: folder / name for name in TRACK_SETS}


@pytest.mark.parametrize("gap_s", [0.5, 1, 2])
@pytest.mark.parametrize("boxes", FLAWS)
def test_track_sets(benchmark, models, boxes, gap_s):
    clips = [clip for phase in PHASES for clip in second_halves(gap_s, boxes, phase)]

    def new_trackers(models=models):
        return ([RecurrentTracker(models[clip.name], CLASSES, clip.size, THRESHOLD) for clip in clips],), {}

    def track(trackers):
        return [track_all(tracker, clip.detections) for tracker, clip in zip(trackers, clips, strict=True)]

    ours = scores(benchmark.pedantic(track, setup=new_trackers, rounds=2), clips)
    peer = scores(best_cbiou_tracks(clips), clips)
    benchmark.extra_info.update(
        us_per_frame=round(1e6 * benchmark.stats.stats.min / sum(len(c.detections.frames) for c in clips)),
        idf1=ours,
        pretrained_idf1=scores(track(*new_trackers(dict.fromkeys(TRACK_SETS, PRETRAINED))[0]), clips),
        motion_idf1=scores(motion_tracks(clips), clips),
        cbiou_idf1=peer,
    )
    assert ours["pooled"] >= max(peer["pooled"], LEAST_IDF1.get((boxes, gap_s), 0))


@pytest.mark.hub
def test_fast_traffic_at_every_eighth_frame(benchmark, tmp_path):
    """The reference is the motion tracker at every third frame. All eight phases are scored together."""
    name, half, model = "freeway-lowres", range(250, 500), tmp_path / "tracker.onnx"
    size, found = probe(camera(name)).size, plain_loop.detect(name)
    reference = track_all(MotionTracker(ROAD_USERS, size, THRESHOLD), found.at(np.arange(0, half.start, 3)))
    model.write_bytes(benchmark.pedantic(train_tracker, ([reference], size), rounds=1))

    def crossings(track):
        sampled = (found.at(np.array(half[phase::8])) for phase in range(8))
        return sum((score_crossings(name, track(part), frames=half) for part in sampled), Tally())

    ours = crossings(lambda part: track_all(RecurrentTracker(model, ROAD_USERS, size, THRESHOLD), part))
    motion = crossings(lambda part: track_all(MotionTracker(ROAD_USERS, size, THRESHOLD), part))
    peer_f1 = max(crossings(lambda part, b=b: cbiou_tracks(part, b)).f1 for b in BUFFERS)
    benchmark.extra_info.update(
        vars(ours), crossing_f1=round(ours.f1, 3), motion_f1=round(motion.f1, 3), cbiou_f1=round(peer_f1, 3)
    )
    assert ours.f1 >= 0.9
