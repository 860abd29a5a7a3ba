"""An hour with traffic a tenth of the time. Its plan is tuned on a like file that is made of the other half."""

import pytest

from bench import SCALE
from bench.extraction import beside_ffmpeg, crossing_figures, needs_ffmpeg, score_repeats
from bench.halves import KEYFRAME_CUTS, halves
from bench.long_clips import mostly_idle
from bench.targets import at_most
from bench.tuned import Tuning, tuned_in_pairs
from tests.footage import camera

pytestmark = needs_ffmpeg


@pytest.fixture(scope="module")
def plans(tmp_path_factory):
    seen = {name: tmp_path_factory.mktemp(name) / "seen.mp4" for name in KEYFRAME_CUTS}
    for name, video in seen.items():
        mostly_idle(camera(name), halves(name)[0].frames, video, length_s=300)
    tunings = [Tuning(f"{name}-idle", (video,)) for name, video in seen.items()]
    return dict(zip(seen, tuned_in_pairs(tunings), strict=True))


@pytest.mark.parametrize("name", KEYFRAME_CUTS)
def test_a_mostly_idle_hour(benchmark, record, plans, tmp_path, name):
    unseen, hour = halves(name)[1], tmp_path / "hour.mp4"
    busy_frames, period_frames = mostly_idle(camera(name), unseen.frames, hour, 3600 * SCALE)
    tracks, figures = beside_ffmpeg(benchmark, hour, tmp_path / "run", "--plan", plans[name].path)
    record(
        "idle-hours",
        f"`{name}`",
        **figures | {"of_ffmpeg": at_most(figures["of_ffmpeg"], 0.3)},
        **crossing_figures(score_repeats(tracks, unseen, period_frames, busy_frames)),
    )
