"""Long archives: kills, memory, many files and Ray. The video is drawn, and so is what the detector finds.

The drawing detector costs almost nothing, so these times are the loop's own and its overheads weigh the most.
"""

import random
import shutil
import sys

import numpy as np
import pytest

import otif
from bench import SCALE
from bench.long_clips import archive, repeated
from bench.process import run_otif
from otif.records.classes import ROAD_USERS
from otif.records.points import TrackPoints
from otif.simulate.drawing import write_video
from otif.simulate.drawing_detector import drawing_detector
from tests.handmade import track_through
from tests.kills import extract_killed

pytestmark = pytest.mark.benchmark(group="archives")

LINE = otif.Line("L", (40, 120), (220, 120))
SMALL = {"resolution": "320x256"}
FPS, TURN_S, CARS_A_TURN, PARKED = 5, 10, 2, 4


@pytest.fixture(scope="module")
def turn(tmp_path_factory):
    """Ten seconds in which two cars cross the line, and four stay parked."""
    path, car = tmp_path_factory.mktemp("turn") / "turn.mp4", ROAD_USERS.index("car")
    ys = np.linspace(30, 230, 20)
    cars = [
        *(
            track_through(70 + 90 * n, ys, frames=5 + 20 * n + np.arange(20), track=n, label=car)
            for n in range(CARS_A_TURN)
        ),
        *(track_through(280, [50 + 50 * n] * FPS * TURN_S, track=9 + n, label=car) for n in range(PARKED)),
    ]
    write_video(TrackPoints.concatenate(cars), path, fps=FPS)
    return path


@pytest.fixture(scope="module")
def options(turn):
    (detector := turn.with_name("drawings.onnx")).write_bytes(drawing_detector())
    options = {"detector": str(detector), "device": "cpu", "plan": "none"}
    otif.extract(turn, **options)
    return options


def recorded(turn, folder, files, file_s):
    repeated(turn, range(sys.maxsize), file := folder.with_suffix(".mp4"), file_s)
    return archive([file], folder, files, file_s)


def measured(videos, run, options):
    process = run_otif(
        "extract", videos, "-o", run, *(f"--{name}={value}" for name, value in options.items())
    )
    return process.wall_s, process.peak_gb


def assert_all_found(run, video_s):
    tracks, cars = otif.open(run), CARS_A_TURN * video_s // TURN_S
    assert (len(tracks.events(LINE)), len(tracks)) == (cars, cars + PARKED)
    assert tracks.manifest.covered_s == pytest.approx(video_s)


def test_twenty_kills(benchmark, turn, options, tmp_path):
    """Each in a run of its own, at a moment drawn evenly from the time that an unbroken run takes."""
    videos = recorded(turn, tmp_path / "videos", 3, 20)
    resume = [videos, tmp_path / "run", options["detector"], 60]
    assert not extract_killed(*resume, 600)
    unbroken, draw = otif.open(tmp_path / "run"), random.Random(0)
    expected, kills = unbroken.table(), 0

    def kill_and_resume():
        nonlocal kills
        while kills < 20:
            shutil.rmtree(tmp_path / "run")
            kills += extract_killed(*resume, draw.uniform(0, unbroken.manifest.elapsed_s))
            assert otif.extract(videos, tmp_path / "run", **options).table() == expected

    benchmark.pedantic(kill_and_resume, rounds=1)
    benchmark.extra_info.update(kills=kills, tracks_equal=True)


def test_ten_hours_against_one(benchmark, turn, options, tmp_path):
    file_s, results, options = TURN_S * round(90 * SCALE), {}, options | SMALL
    otif.extract(turn, **options)

    def both():
        for hours in (1, 10):
            run = tmp_path / f"run-{hours}"
            results[hours] = measured(recorded(turn, tmp_path / str(hours), 4 * hours, file_s), run, options)
            assert_all_found(run, 4 * hours * file_s)

    benchmark.pedantic(both, rounds=1)
    time_ratio, memory_ratio = np.divide(results[10], results[1]).round(3).tolist()
    benchmark.extra_info.update(seconds_and_gb=results, time_ratio=time_ratio, memory_ratio=memory_ratio)
    assert memory_ratio <= 1.1
    assert time_ratio <= 11


def test_ten_thousand_files(benchmark, turn, options, tmp_path):
    count, run = round(10_000 * SCALE), tmp_path / "run"
    otif.extract(turn, **(options := options | SMALL))
    videos = recorded(turn, tmp_path / "videos", count, TURN_S)
    _, peak_gb = benchmark.pedantic(measured, (videos, run, options), rounds=1)
    assert_all_found(run, count * TURN_S)
    manifest_mb = (run / "manifest.json").stat().st_size / 1e6
    benchmark.extra_info.update(
        files=count, peak_gb=peak_gb, manifest_mb=manifest_mb, again_s=measured(videos, run, options)[0]
    )


def test_ray_against_threads(benchmark, turn, options, tmp_path):
    pytest.importorskip("ray")
    videos = recorded(turn, tmp_path / "videos", 24, TURN_S * round(90 * SCALE))
    threads_s, _ = measured(videos, tmp_path / "threads", options)
    ray_s, _ = benchmark.pedantic(measured, (videos, tmp_path / "ray", options | {"ray": "local"}), rounds=1)
    benchmark.extra_info.update(threads_s=threads_s, ratio=ray_s / threads_s)
    assert otif.open(tmp_path / "ray").table() == otif.open(tmp_path / "threads").table()
    assert ray_s <= 1.1 * threads_s
