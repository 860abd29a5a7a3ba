"""Refinement, with paths from the first half of each set and scores from the second.

Targets: origin-destination counts at least 90% accurate on uavdt-m0701 at 2 s, and 1% of a run's time.
"""

import time
from collections import Counter
from functools import cache

import numpy as np
import pytest

from bench.track_sets import CLASSES, THRESHOLD, first_half
from otif.evaluate.movements import count_accuracy, count_movements, end_zones
from otif.learn.paths import learn_paths
from otif.learn.tracker import train_tracker
from otif.records.classes import ROAD_USERS
from otif.simulate.traffic import simulate_traffic
from otif.track.motion import MotionTracker
from otif.track.recurrent import RecurrentTracker
from otif.track.refine import Refiner
from otif.track.tracker import track_all
from tests.footage import TRACK_SETS, true_tracks
from tests.handmade import Replay, detections_of, edge_zones, sampled

pytestmark = pytest.mark.benchmark(group="refinement", timer=time.process_time)

GAP_S, PHASES = 2, 6
MOST_MS_PER_MINUTE = 13
"""A hundredth of the time that decoding a minute of 720p takes on two cores."""


@cache
def tracker_model(name):
    reference, size = first_half(name)
    return train_tracker([reference], size)


def movements_from(points, zones, frame):
    """Those that are finished on that frame or later."""
    starts = points.starts
    return count_movements(
        points.take(np.repeat(points.frame[starts[1:] - 1] >= frame, np.diff(starts))), zones
    )


def entries_and_exits(points, zones):
    """Unlike whole movements, these are plenty even in a clip that is shorter than a red light."""
    pairs = [pair for pair in end_zones(points, zones) if pair[0] != pair[1]]
    return Counter((end, pair[end]) for pair in pairs for end in (0, 1) if pair[end])


@pytest.mark.parametrize("tracker", ["faultless", "motion", "recurrent"])
@pytest.mark.parametrize("name", TRACK_SETS)
def test_counts_at_two_seconds(benchmark, tmp_path, name, tracker):
    """Each figure is (without refinement, with it), averaged over the phases of the sampling."""
    truth, model = true_tracks(name), tmp_path / "tracker.onnx"
    paths = benchmark.pedantic(learn_paths, ([first_half(name)[0]], truth.size), rounds=1, warmup_rounds=1)
    zones, half, gap = edge_zones(truth.size), truth.frame_count // 2, round(GAP_S * truth.fps)
    if tracker == "recurrent":
        model.write_bytes(tracker_model(name))

    def new_tracker(frames):
        if tracker == "recurrent":
            return RecurrentTracker(model, CLASSES, truth.size, THRESHOLD)
        if tracker == "motion":
            return MotionTracker(CLASSES, truth.size, THRESHOLD)
        return Replay(sampled(truth.points, frames))

    def accuracy(first_frame, count):
        scores, events = [], []
        for phase in range(PHASES):
            frames = np.arange(first_frame + phase * gap // PHASES, truth.frame_count, gap)
            found = detections_of(truth.points, frames, truth.fps)
            true = count(
                truth.points.take((frames[0] <= truth.points.frame) & (truth.points.frame <= frames[-1]))
            )
            trackers = new_tracker(frames), Refiner(new_tracker(frames), paths, CLASSES, truth.size)
            scores.append([count_accuracy(count(track_all(t, found)), true) for t in trackers])
            events.append(true.total())
        return {
            "percent": (100 * np.mean(scores, axis=0)).round(1).tolist(),
            "events": round(np.mean(events)),
        }

    benchmark.extra_info.update(
        movements=accuracy(half, lambda points: count_movements(points, zones)),
        movements_begun_in_either_half=accuracy(0, lambda points: movements_from(points, zones, half)),
        entries_and_exits=accuracy(half, lambda points: entries_and_exits(points, zones)),
    )
    if (name, tracker) == ("uavdt-m0701", "recurrent"):
        assert benchmark.extra_info["movements"]["percent"][1] >= 90


@pytest.mark.parametrize("gap_s", [0.2, 2])
def test_time_on_a_simulated_junction(benchmark, gap_s):
    size, fps, minutes = (1280, 720), 10, 20
    reference, true = (simulate_traffic(60 * minutes, size, fps, seed).points for seed in (10, 11))
    paths, frames = learn_paths([reference], size), np.arange(0, 60 * minutes * fps, round(gap_s * fps))
    raw, found, zones = sampled(true, frames), detections_of(true, frames, fps), edge_zones(size)
    spans = [found.at(part) for part in np.split(frames, minutes)]
    replay = Replay(raw)
    ended = {
        found_part.frames[-1]: replay.update(found_part)
        for found_part in map(found.at, np.split(frames, 2 * minutes))
    }

    class Recorded:
        """Keeps the time that it takes to track out of the measurement."""

        def update(self, detections):
            return ended[detections.frames[-1]]

        finish = replay.finish

    def refine():
        refiner = Refiner(Recorded(), paths, ROAD_USERS, size)
        return [*map(refiner.update, spans), refiner.finish()]

    refined = raw.concatenate(benchmark.pedantic(refine, rounds=3, warmup_rounds=1))
    counts = [count_movements(points, zones) for points in (raw, refined, true)]
    ms_per_minute = 1e3 * benchmark.stats.stats.min / minutes
    benchmark.extra_info.update(
        ms_per_minute=round(ms_per_minute, 1),
        paths=len(paths),
        movements=[round(100 * count_accuracy(count, counts[-1]), 1) for count in counts[:2]],
    )
    assert ms_per_minute <= MOST_MS_PER_MINUTE
