"""Reports, pictures and overlay videos as whole processes, and how much of the traffic a proposal catches."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from bench import SCALE
from bench.extraction import needs_ffmpeg
from bench.halves import halves
from bench.long_clips import repeated
from bench.made_clips import encoded
from bench.process import run_otif, run_process
from bench.targets import at_most
from otif.api.pages import propose_scene
from otif.query.movements import NO_MOVEMENT
from otif.report.trails import trails_of
from otif.simulate.drawing import write_video
from otif.simulate.traffic import simulate_traffic
from otif.video.index import index_frames
from otif.video.probe import probe
from tests.footage import TRACK_SETS, true_tracks
from tests.handmade import input_of, run_of

FPS, FILE_S = 5, 900


@pytest.fixture(scope="module")
def quarter(tmp_path_factory):
    traffic, video = simulate_traffic(FILE_S, fps=FPS), tmp_path_factory.mktemp("quarter") / "quarter.mp4"
    write_video(traffic, video, options={"preset": "ultrafast"})
    return traffic, video


def run_of_quarters(folder, traffic, video, files):
    """All are the same video, from 8 in the morning, with fewer of its tracks at night."""
    clocks = [datetime(2025, 5, 6, 8) + timedelta(seconds=FILE_S * number) for number in range(files)]
    inputs = [
        input_of(FILE_S, path=video, size=traffic.size, fps=FPS, offset_s=FILE_S * number, clock=clock)
        for number, clock in enumerate(clocks)
    ]
    random, points = np.random.default_rng(0), traffic.points
    busy = np.interp([clock.hour for clock in clocks], [0, 5, 8, 11, 17, 22], [0.1, 0.1, 0.9, 0.6, 1, 0.2])
    kept = (random.random(points.track.max() + 1) < share for share in busy)
    return run_of(folder, enumerate(points.take(chosen[points.track]) for chosen in kept), inputs)


@pytest.mark.parametrize(("length", "files"), [("15 minutes", 1), ("a day", 96)])
def test_pages(record, quarter, tmp_path, length, files):
    tracks, found = run_of_quarters(tmp_path / "run", *quarter, files), tmp_path / "found"
    commands = {
        "scene --propose": (("scene", tracks.path, "--propose", "-o", tmp_path / "scene.toml"), None),
        "report": (("report", tracks.path, "--scene", tmp_path / "scene.toml"), tracks.path / "report.html"),
        "find 3 --pictures found": (("find", tracks.path, 3, "--pictures", found), None),
    }
    tracks.report(tmp_path / "warm.html")  # Compiles the queries' loops, the first time.
    for label, (arguments, page) in commands.items():
        process = run_otif(*arguments)
        size = {"page_mb": at_most(page.stat().st_size / 1e6, 2)} if page else {}
        figures = {"tracks": len(tracks), "process_s": process.wall_s, "gb": process.peak_gb}
        record("pages", f"`otif {label}`, {length}", **figures, **size)


@needs_ffmpeg
@pytest.mark.parametrize(("encoding", "length_s"), [("720p", 5), ("720p", 80), ("4K", 20)])
def test_render(record, tmp_path, encoding, length_s):
    """Simulated tracks over real video, beside ffmpeg's plain copy at the same size and with the same encoder."""
    half, video, length_s = halves("roundabout")[1], tmp_path / "in.mp4", max(length_s * SCALE, 1)
    repeated(encoded(half, encoding), range(len(half.frames)), video, 2 * length_s)
    index = index_frames(probe(video))
    size, fps = index.video.size, index.video.stated_fps
    traffic = simulate_traffic(index.duration_s, size, fps, per_minute=60)
    run_of(
        run := tmp_path / "run", traffic.points, [input_of(index.duration_s, path=video, size=size, fps=fps)]
    )
    lines = [f"--line={line.name}={','.join(map(str, (*line.start, *line.end)))}" for line in traffic.lines]
    process = run_otif("render", run, "-o", tmp_path / "out.mp4", "--until", length_s, *lines)
    encoder = ["-s", "1280x720", "-c:v", "libx264", "-preset", "superfast", "-crf", 25]
    copy = run_process(
        "ffmpeg", "-nostdin", "-v", "error", "-t", length_s, "-i", video, *encoder, tmp_path / "copy.mp4"
    )
    record(
        "renders",
        f"{length_s:.0f} s of {encoding}",
        otif_s=process.wall_s,
        ffmpeg_s=copy.wall_s,
        of_ffmpeg=process.wall_s / copy.wall_s,
        gb=process.peak_gb,
    )


@pytest.mark.parametrize("name", TRACK_SETS)
def test_proposals(benchmark, tmp_path, name):
    """Of the tracks that the clip does not cut and that go a third of the picture's diagonal."""
    true = true_tracks(name)
    points = true.points
    tracks = run_of(tmp_path, points, [input_of(true.frame_count / true.fps, size=true.size, fps=true.fps)])
    scene = benchmark.pedantic(propose_scene, [tracks])
    whole = (points.frame[points.starts[:-1]] > 0) & (
        points.frame[points.starts[1:] - 1] < points.frame.max()
    )
    through = set(1 + np.flatnonzero(whole & (trails_of(points).reach_px > np.hypot(*true.size) / 3)))
    moved = {
        row["track"] for row in tracks.events(scene).to_pylist() if row["movement"] not in (None, NO_MOVEMENT)
    }
    benchmark.extra_info.update(
        lines=len(scene.lines), in_a_movement=f"{len(through & moved)} of {len(through)}"
    )
