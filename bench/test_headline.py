"""An hour with a plan: tuned on one half of a clip, and run on the other, repeated without encoding it again."""

import pytest

from bench import SCALE
from bench.extraction import beside_ffmpeg, crossing_figures, needs_ffmpeg, score_repeats
from bench.halves import KEYFRAME_CUTS, halves
from bench.long_clips import repeated
from bench.targets import at_most
from bench.tuned import Tuning, tuned_in_pairs
from tests.footage import camera

pytestmark = needs_ffmpeg

MOST = {"of_ffmpeg": 1, "peak_gb": 1, "audit_share": 0.15}


@pytest.mark.parametrize("seen", [0, 1])
@pytest.mark.parametrize("name", KEYFRAME_CUTS)
def test_an_hour(benchmark, record, tmp_path, name, seen):
    tuned, unseen = tuned_in_pairs(list(map(Tuning.on, halves(name))))[seen], halves(name)[1 - seen]
    period_frames = repeated(camera(name), unseen.frames, hour := tmp_path / "hour.mp4", 3600 * SCALE)
    tracks, figures = beside_ffmpeg(benchmark, hour, tmp_path / "run", "--plan", tuned.path)
    record(
        "hours",
        f"`{name}`, tuned on the {('first', 'second')[seen]} half",
        **figures | {key: at_most(figures[key], limit) for key, limit in MOST.items()},
        **crossing_figures(score_repeats(tracks, unseen, period_frames)),
        tuning_s=at_most(tuned.wall_s, 300),
        setting=tuned.plan.setting.summary(),
    )
