"""A day of a small picture that is mostly idle. The plan is tuned on a like day, made of the clip's other half."""

from bench import SCALE
from bench.extraction import beside_ffmpeg, crossing_figures, needs_ffmpeg, score_repeats
from bench.halves import halves
from bench.long_clips import archive, mostly_idle
from bench.tuned import Tuning, tuned
from tests.footage import camera

pytestmark = needs_ffmpeg

NAME = "cdnet-highway"
FILE_S = 840  # Three whole turns of traffic and empty street.
FILES = max(round(SCALE * 24 * 3600 / FILE_S), 2)
FFMPEG_FILES = 8


def test_a_day(benchmark, record, tmp_path):
    seen, unseen = halves(NAME)
    mostly_idle(camera(NAME), seen.frames, file := tmp_path / "file.mp4", FILE_S)
    plan = tuned(Tuning(f"{NAME}-{FILES}-files", (archive([file], tmp_path / "seen", FILES, FILE_S),)))
    label = f"{FILES} files of {FILE_S // 60} minutes"
    record(
        "day-tuning", label, tuning_s=plan.wall_s, tuning_gb=plan.peak_gb, setting=plan.plan.setting.summary()
    )

    busy_frames, period_frames = mostly_idle(camera(NAME), unseen.frames, file, FILE_S)
    videos = archive([file], tmp_path / "unseen", FILES, FILE_S)
    tracks, figures = beside_ffmpeg(
        benchmark, videos, tmp_path / "run", "--plan", plan.path, ffmpeg_files=FFMPEG_FILES
    )
    assert tracks.manifest.inputs[0].frame_count % period_frames == 0
    tally = score_repeats(tracks, unseen, period_frames, busy_frames)
    record("day", label, **figures, **crossing_figures(tally))
