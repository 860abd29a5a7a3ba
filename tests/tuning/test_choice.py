from types import SimpleNamespace

import numpy as np
import pytest

from otif.api.inputs import make_rig
from otif.detect.detector import Detector
from otif.pipeline.clip import Clip
from otif.records.frames import size_of
from otif.records.sampling import Sampling
from otif.records.setting import Camera, Setting
from otif.simulate.drawing import draw_frames, write_video
from otif.simulate.traffic import simulate_traffic
from otif.store.plan import Trial
from otif.tuning.choice import Bar, curve_through, fastest, within_safe_gap
from otif.tuning.motion import longest_safe_gap_s
from otif.tuning.sample import draw_sample, strata
from otif.tuning.scoring import Score
from otif.tuning.window_sizes import WindowSizes
from otif.video.probe import probe
from tests.clips import write_numbered
from tests.handmade import track_through


def trial(cost, accuracy):
    return Trial(setting=Setting(), cost=cost, accuracy=accuracy)


@pytest.mark.parametrize(
    ("objects", "share", "is_guarded", "is_admitted"),
    [
        (5000, 0.96, False, True),
        (5000, 0.94, True, False),
        (50, 0.96, False, False),
        (50, 0.96, True, True),
        (6, 1.0, False, False),
        (6, 5 / 6, True, True),
        (6, 4 / 6, True, False),
    ],
)
def test_a_setting_that_nothing_guards_needs_more_evidence(objects, share, is_guarded, is_admitted):
    bar = Bar({"vehicle": Score(1, objects)}, max_loss=0.05)
    assert bar.admits({"vehicle": Score(share, objects)}, is_guarded) == is_admitted


def test_many_cars_do_not_hide_the_loss_of_the_cyclists():
    bar = Bar({"vehicle": Score(1, 500), "two-wheeler": Score(1, 10)}, max_loss=0.05)
    scores = {"vehicle": Score(1, 500), "two-wheeler": Score(0.4, 10)}
    assert bar.accuracy(scores) > 0.98
    assert not bar.admits(scores, is_guarded=True)


def test_accuracy_is_read_against_the_detectors_agreement_with_itself():
    bar = Bar({"person": Score(0.8, 100)}, max_loss=0.05)
    assert bar.accuracy({"person": Score(0.78, 100)}) == pytest.approx(0.98)
    assert bar.accuracy({"person": Score(0.8, 100), "vehicle": Score(0, 10)}) == pytest.approx(0.9)


def test_costs_that_are_too_close_to_tell_apart_go_by_accuracy():
    assert fastest([trial(1, 0.95), trial(1.02, 0.99), trial(1.5, 1)]) == trial(1.02, 0.99)


def test_the_curve_leaves_out_what_is_both_slower_and_less_accurate():
    slow, beaten, kept, fast = trial(4, 0.99), trial(2, 0.9), trial(1, 0.94), trial(0.5, 0.95)
    assert curve_through([kept], [fast, beaten, kept, slow]) == (slow, kept, fast)


def test_the_sample_spreads_over_all_files():
    day = [Clip(SimpleNamespace(hour=hour, stated_duration_s=3600)) for hour in range(24)]
    assert [group[len(group) // 2].video.hour for group in strata(day, 120)] == [3, 9, 15, 21]


def test_the_sample_finds_the_traffic_in_a_quiet_file(tmp_path):
    points = track_through(160, np.linspace(20, 230, 50), label=3, frames=range(1000, 1050))
    last = track_through([0], 0, track=1, label=3, frames=[1499])
    write_video(type(points).concatenate([points, last]), tmp_path / "quiet.mp4", fps=5)
    (clip,) = draw_sample([Clip(probe(tmp_path / "quiet.mp4"))], 30).training
    assert clip.from_s <= 200 < clip.from_s + 30


def test_the_sample_finds_the_traffic_among_short_files_and_passes_over_a_broken_one(tmp_path):
    still, moving = track_through(np.full(30, 160), 120), track_through(160, np.linspace(20, 230, 30))
    for number in range(7):
        write_video(moving if number == 1 else still, tmp_path / f"{number}.mp4", fps=5)
    clips = [Clip(probe(path)) for path in sorted(tmp_path.iterdir())]
    (tmp_path / "3.mp4").write_bytes(b"")
    assert [clip.video for clip in draw_sample(clips, 6).training] == [clips[1].video]


def test_the_sample_avoids_holes_and_never_scores_where_it_trains(tmp_path):
    times_s = np.concatenate([np.arange(0, 6, 0.04), np.arange(500, 509, 0.04)])
    video = probe(write_numbered(tmp_path / "hole.mp4", len(times_s), times_s=times_s))
    sample = draw_sample([Clip(video)], 120)
    pairs = list(zip(sample.training, sample.validation, strict=True))
    assert [(round(trained.from_s), round(scored.until_s)) for trained, scored in pairs] == [
        (0, 6),
        (500, 509),
    ]
    assert all(
        trained.from_s + 3 < trained.until_s == scored.from_s < scored.until_s for trained, scored in pairs
    )


def test_faster_traffic_allows_only_a_shorter_gap():
    clips = [SimpleNamespace(video=SimpleNamespace(size=(320, 240)))]
    slow, fast = (
        longest_safe_gap_s(clips, [track_through(160, np.arange(20, 230, step))]) for step in (5, 20)
    )
    assert slow == pytest.approx(4 * fast)


def test_a_window_size_at_which_the_detector_goes_blind_is_never_chosen(detector_file, monkeypatch):
    setting = Setting(detector=str(detector_file))
    detector, detect = make_rig(setting, None, "cpu", None).detector(setting), Detector.detect

    def short_sighted(self, pixels):
        found = detect(self, pixels)
        return found.take(np.full(len(found), min(size_of(pixels)) >= 256))

    monkeypatch.setattr(Detector, "detect", short_sighted)
    monkeypatch.setattr(WindowSizes, "_seconds", lambda self, size: size.width * size.height)
    pictures = np.stack(list(draw_frames(simulate_traffic(8, (640, 480), fps=1, seed=1))))
    cells = np.zeros((2, 15, 20), bool)
    cells[0, 3, 3] = cells[1, 8, 2:14] = True
    windows = WindowSizes(detector, pictures, 6).choose(cells)
    assert windows[0].size == (640, 480)
    assert len(windows) >= 2
    assert all(min(window.size) >= 256 for window in windows)
    assert windows[1].size.width * windows[1].size.height <= 416 * 288


def test_a_car_that_parks_counts_at_the_speed_at_which_it_came():
    clips = [SimpleNamespace(video=SimpleNamespace(size=(320, 240)))]
    ys = np.arange(20, 200, 10)
    passing, parking = (
        longest_safe_gap_s(clips, [track_through(160, y)]) for y in (ys, np.pad(ys, (0, 500), "edge"))
    )
    assert parking == pytest.approx(passing)


def test_only_a_camera_model_is_held_to_the_safe_gap():
    camera = Camera(model="camera.onnx", patch_px=4, classes=("car",))
    trials = [
        Trial(setting=Setting(camera=finder, sampling=Sampling(gap_s=gap_s)), cost=1 / gap_s, accuracy=1)
        for finder in (None, camera)
        for gap_s in (0.4, 0.8)
    ]
    assert within_safe_gap(trials, 0.4) == trials[:3]
