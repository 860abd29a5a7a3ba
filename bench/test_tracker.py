"""The motion tracker against `trackers`: 20 times as fast as ByteTrack, and no worse than C-BIoU."""

import time

import numpy as np
import pytest
from trackers import ByteTrackTracker

from bench.peer_trackers import by_frame, run_peer, to_points
from bench.track_sets import FLAWS, best_cbiou_tracks, motion_tracks, scores, second_halves
from otif.records.detections import Detections
from otif.records.frames import Size
from otif.track.motion import MotionTracker

pytestmark = pytest.mark.benchmark(group="motion tracker", timer=time.process_time)


@pytest.mark.parametrize("gap_s", [0, 0.2])
def test_against_bytetrack(benchmark, gap_s):
    clips = second_halves(gap_s, "noisy")
    found = benchmark.pedantic(motion_tracks, (clips,), rounds=5)
    peer_s, peer_found = 0, []
    for clip in clips:
        frames = by_frame(clip.detections)
        peer = ByteTrackTracker(frame_rate=1 / np.diff(clip.detections.times_s)[0])
        start_s = time.process_time()
        results = run_peer(peer, frames)
        peer_s += time.process_time() - start_s
        peer_found.append(to_points(results, clip.detections))
    seconds = benchmark.stats.stats.median
    benchmark.extra_info.update(
        us_per_frame=round(1e6 * seconds / sum(len(clip.detections.frames) for clip in clips), 1),
        times_bytetrack=round(peer_s / seconds, 1),
        idf1=scores(found, clips)["pooled"],
        bytetrack_idf1=scores(peer_found, clips)["pooled"],
    )
    assert peer_s / seconds >= 20


@pytest.mark.parametrize("gap_s", [0, 0.2, 0.5, 1, 2])
@pytest.mark.parametrize("boxes", FLAWS)
def test_against_cbiou(benchmark, boxes, gap_s):
    clips = second_halves(gap_s, boxes)
    ours = scores(benchmark.pedantic(motion_tracks, (clips,), rounds=3), clips)
    peer = scores(best_cbiou_tracks(clips), clips)
    benchmark.extra_info.update(idf1=ours, cbiou_idf1=peer)
    assert ours["pooled"] >= peer["pooled"]


def test_the_eighth_hour_is_as_fast_as_the_first(benchmark):
    """A new track of three seconds starts every second, beside a car that is parked throughout."""
    tracker, seconds, counts = MotionTracker(["car"], Size(640, 360), 0.7), [], []

    def next_hour():
        frames = len(seconds) * 18_000 + np.arange(18_000)
        age, lane = np.mgrid[:18_000, :4]
        left = np.where(lane < 3, 40 * ((age + 5 * lane) % 15), 300)
        boxes = np.stack([left, 80 * lane + 10, left + 40, 80 * lane + 35], axis=2).reshape(-1, 4)
        rest = np.float32(boxes), np.ones(len(boxes), np.float32), np.zeros(len(boxes), np.int32)
        return (Detections(frames, frames / 5, frames.repeat(4), *rest),), {}

    def track(detections):
        start_s = time.process_time()
        counts.append(len(tracker.update(detections).starts) - 1)
        seconds.append(time.process_time() - start_s)

    benchmark.pedantic(track, setup=next_hour, rounds=8)
    benchmark.extra_info.update(tracks_an_hour=counts[-1], last_over_first=round(seconds[-1] / seconds[0], 2))
    assert counts[-1] == 3600
    assert min(seconds[-2:]) < 1.5 * seconds[0]
