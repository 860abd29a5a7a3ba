"""Inputs of other kinds. The plan is that of the roundabout's first half, and the video is made of its second."""

import numpy as np
import pytest

from bench import SCALE
from bench.extraction import beside_ffmpeg, crossing_figures, needs_ffmpeg, score_repeats
from bench.halves import halves
from bench.long_clips import KEYFRAME_EVERY_S, archive, repeated
from bench.made_clips import encoded
from bench.process import run_process
from bench.tuned import Tuning, tuned
from otif.evaluate.tally import Tally
from otif.evaluate.tracks import hota
from otif.query.interpolate import every_frame
from otif.records.classes import PERSON
from otif.simulate.drawing import write_video
from otif.simulate.drawing_detector import drawing_detector
from otif.simulate.traffic import simulate_traffic
from tests.footage import camera, true_tracks
from tests.scoring import crossings_by_class
from tests.segments import write_part

pytestmark = needs_ffmpeg

NAME, FPS = "roundabout", 30
LENGTHS_S = {"720p": 300, "1080p": 300, "4K": 160, "HEVC": 300, "no B-frames": 300}


@pytest.fixture(scope="module")
def unseen():
    return halves(NAME)[1]


@pytest.fixture(scope="module")
def plan():
    return tuned(Tuning.on(halves(NAME)[0])).path


@pytest.fixture
def extract(benchmark, tmp_path):
    return lambda videos, *options: beside_ffmpeg(benchmark, videos, tmp_path / "run", *options)


@pytest.mark.parametrize("has_plan", [True, False])
def test_five_seconds(extract, record, tmp_path, unseen, plan, has_plan):
    video = tmp_path / "short.mp4"
    run_process(
        "ffmpeg", "-nostdin", "-v", "error", "-i", encoded(unseen, "720p"), "-t", 5, "-c", "copy", video
    )
    tracks, figures = extract(video, "--plan", plan if has_plan else "none")
    tally = score_repeats(tracks, unseen, len(unseen.frames))
    record("sweep", "Five seconds" + ", no plan" * (not has_plan), **figures, **crossing_figures(tally))


@pytest.mark.parametrize("encoding", LENGTHS_S)
def test_encoding(extract, record, tmp_path, unseen, plan, encoding):
    video, frames = tmp_path / "long.mp4", range(len(unseen.frames))
    period_frames = repeated(encoded(unseen, encoding), frames, video, LENGTHS_S[encoding] * SCALE)
    tracks, figures = extract(video, "--plan", plan)
    record("sweep", encoding, **figures, **crossing_figures(score_repeats(tracks, unseen, period_frames)))


def test_a_thousand_files(extract, record, tmp_path, unseen, plan):
    count, file_frames, video = round(1000 * SCALE), KEYFRAME_EVERY_S * FPS, encoded(unseen, "720p")
    parts = [
        write_part(video, tmp_path / f"{number}.mp4", *(KEYFRAME_EVERY_S * n for n in (number, number + 1)))
        for number in range(len(unseen.frames) // file_frames)
    ]
    tracks, figures = extract(archive(parts, tmp_path / "videos", count, KEYFRAME_EVERY_S), "--plan", plan)
    tally = score_repeats(tracks, unseen, len(parts) * file_frames)
    record("sweep", f"{count:,} files of {KEYFRAME_EVERY_S} s", **figures, **crossing_figures(tally))


def test_pedestrians(extract, record, tmp_path):
    name = "pets09-s2l1"
    true, frames = true_tracks(name), range(250)  # Its first group of pictures.
    repeated(camera(name), frames, video := tmp_path / "people.mp4", len(frames) / true.fps)
    tracks, figures = extract(video, "--plan", "none", "--classes", PERSON)
    score = hota(every_frame(tracks.points()), true.points.take(true.points.frame < frames.stop))
    record("sweep", f"`{name}`, no plan", **figures, hota=100 * score)


def test_a_drawn_crowd(extract, record, tmp_path):
    """The drawing detector costs little, so that tracking and storing weigh the most."""
    traffic = simulate_traffic(max(120 * SCALE, 10), (1280, 720), 10, per_minute=2000, mix={PERSON: 1})
    write_video(traffic, video := tmp_path / "crowd.mp4", options={"preset": "veryfast"})
    (detector := tmp_path / "drawings.onnx").write_bytes(drawing_detector())
    tracks, figures = extract(video, "--plan", "none", "--detector", detector, "--resolution", "1280x736")
    tally = sum(crossings_by_class(tracks.points(), traffic.points, traffic.lines).values(), Tally())
    in_view = np.median(np.bincount(traffic.points.frame))
    record("sweep", f"A drawn crowd, {in_view:.0f} in view, no plan", **figures, **crossing_figures(tally))
