"""Indexing, decoding and scaling on one thread, as a share of the CPU time of `ffmpeg -f null`."""

import time
from functools import cache

import av
import numpy as np
import pytest

from bench.extraction import needs_ffmpeg
from bench.halves import KEYFRAME_CUTS, halves
from bench.long_clips import mostly_idle, repeated
from bench.process import run_ffmpeg
from otif.records.frames import Size
from otif.records.intervals import total_s
from otif.records.sampling import Sampling
from otif.video.idle_calibration import Watched, calibrate_idle
from otif.video.index import index_frames
from otif.video.probe import probe
from otif.video.pyav import PyAVReader, read_frames
from otif.video.scale import Scaler
from otif.video.spans import cut_spans
from tests.footage import camera

pytestmark = [
    pytest.mark.benchmark(group="decoding", timer=time.process_time),
    needs_ffmpeg,
]

SIZE = Size(736, 416)
GRID = Sampling(gap_s=0.3)
# Each with the share of FFmpeg's time that it must stay under.
SAMPLINGS = {
    "grid": (GRID, 0.8),
    "avoid": (GRID.but(avoid_b_frames=True), 0.7),
    "avoid, no loop filter": (GRID.but(avoid_b_frames=True, skip_loop_filter=True), 0.6),
    "drop": (GRID.but(drop_b_frames=True), 0.45),
    "drop, no loop filter": (GRID.but(drop_b_frames=True, skip_loop_filter=True), 0.35),
}


@pytest.fixture(scope="module", params=KEYFRAME_CUTS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def busy(name, tmp_path_factory):
    path = tmp_path_factory.mktemp("busy") / "video.mp4"
    repeated(camera(name), halves(name)[1].frames, path, 110)
    return path


@cache
def ffmpeg_cpu_s(path):
    return run_ffmpeg(path).cpu_s


def timed_reading(benchmark, path, sampling):
    """Gives the spans, and their share of FFmpeg's time."""

    def read():
        spans = cut_spans(index_frames(probe(path)), sampling)
        read_count = sum(len(frames) for span in spans for frames in PyAVReader(1).read(span, SIZE, 8))
        assert read_count == sum(len(span.frames) for span in spans)
        return spans

    spans = benchmark.pedantic(read, rounds=1)
    share = benchmark.stats.stats.min / ffmpeg_cpu_s(path)
    benchmark.extra_info.update(of_ffmpeg=round(share, 3))
    return spans, share


@pytest.mark.parametrize("how", SAMPLINGS)
def test_busy_video(benchmark, busy, how):
    sampling, limit = SAMPLINGS[how]
    spans, share = timed_reading(benchmark, busy, sampling)
    frames = next(PyAVReader(1).read(spans[0], SIZE, 32))
    exact = np.array([rgb for _, rgb in read_frames(spans[0].index, frames.numbers, SIZE)], np.int16)
    apart = np.abs(frames.pixels - exact)
    benchmark.extra_info.update(
        mean_error_levels=round(apart.mean(), 2), over_25_levels=f"{(apart > 25).mean():.3%}"
    )
    assert share <= limit


def test_mostly_idle_video(benchmark, name, tmp_path):
    path = tmp_path / "idle.mp4"
    busy_frames, turn_frames = mostly_idle(camera(name), halves(name)[1].frames, path, 280)
    index = index_frames(probe(path))
    busy_s, turn_s = busy_frames * index.period_s, turn_frames * index.period_s
    # No detector runs here: the traffic is given as one travelling object that fills a hundredth of the picture.
    travels = np.array([[0, busy_s, np.prod(index.video.size) / 100]])
    rule = calibrate_idle([Watched(index, 0, 2 * busy_s, travels)])
    spans, share = timed_reading(benchmark, path, SAMPLINGS["drop, no loop filter"][0].but(idle=rule))
    idle_s = [interval for span in spans for interval in span.idle_s]
    traffic_s = [(start_s, start_s + busy_s) for start_s in np.arange(0, index.duration_s, turn_s)]
    missed_s = sum(max(min(a[1], b[1]) - max(a[0], b[0]), 0) for a in idle_s for b in traffic_s)
    benchmark.extra_info.update(
        left_out=round(total_s(idle_s) / index.duration_s, 3), traffic_missed_s=missed_s
    )
    assert missed_s == 0
    assert share <= 0.2


def test_scaling(benchmark):
    with av.open(camera("roundabout")) as container:
        frame = next(container.decode(video=0))
    scale, reformatter = Scaler(SIZE), av.video.reformatter.VideoReformatter()
    found = benchmark.pedantic(scale, (frame, scale(frame)), rounds=10, iterations=50)
    start_s = time.process_time()
    for _ in range(100):
        by_swscale = reformatter.reformat(frame, *SIZE, "rgb24", threads=1).to_ndarray()
    share = benchmark.stats.stats.median / ((time.process_time() - start_s) / 100)
    apart = np.abs(found.astype(int) - by_swscale).mean()
    benchmark.extra_info.update(of_swscale=round(share, 2), mean_levels_from_swscale=round(apart, 2))
    assert apart < 2
    assert share < 0.5
