from dataclasses import replace

import numpy as np
import pytest

import otif
from otif.detect.camera import CameraFinder
from otif.records.boxes import centres
from otif.records.classes import ROAD_USERS
from otif.records.intervals import total_s
from otif.records.sampling import IdleRule, Sampling
from otif.simulate.drawing import draw_frames, write_pictures, write_video
from otif.simulate.traffic import USUAL_MIX, simulate_traffic
from tests import weather
from tests.camera_plan import CARS_AND_TRUCKS
from tests.handmade import track_through
from tests.scoring import crossings_by_class

FPS = 10
RED_S = 13
"""Who waits on a line crosses it at any moment of the wait."""


def recorded(folder, change, seconds=40, mix=CARS_AND_TRUCKS, seed=4):
    traffic = simulate_traffic(seconds, fps=FPS, seed=seed, mix=mix)
    write_pictures(change(draw_frames(traffic), traffic.frame_count), folder / "clip.mp4", FPS)
    return folder / "clip.mp4", traffic


def with_setting(plan, **changes):
    trial = plan.curve[plan.findings.chosen]
    curve = [trial.but(setting=trial.setting.but(**changes))]
    return replace(plan, findings=plan.findings.but(curve=curve, chosen=0))


def audits_of(tracks):
    return tracks.manifest.inputs[0].audits


def redone_s(tracks):
    return sum(total_s(audit.redone_s) for audit in audits_of(tracks))


def assert_as_good_as_no_plan(video, plan, traffic, true_points=None):
    untuned = otif.extract(video, plan="none", detector=plan.setting.detector, resolution="640x352")
    tuned = otif.extract(video, plan=plan)
    true_points = traffic.points if true_points is None else true_points
    due, got = (
        crossings_by_class(run.points(), true_points, traffic.lines, RED_S) for run in (untuned, tuned)
    )
    assert sum(tally.matched for tally in due.values()) >= 10
    assert {
        name: tally.f1 for name, tally in got.items() if name not in due or tally.f1 < due[name].f1 - 0.05
    } == {}
    return tuned


def test_while_all_agrees_nothing_is_done_again(camera_plan, tmp_path):
    video, traffic = recorded(tmp_path, weather.unchanged)
    tracks = assert_as_good_as_no_plan(video, camera_plan, traffic)
    (audit,) = audits_of(tracks)
    assert (audit.redone_s, audit.cause) == ((), None)
    assert audit.objects >= 10
    assert audit.agreement >= 0.9


@pytest.mark.parametrize(("change", "seconds"), [(weather.darkening, 40), (weather.shower, 134)])
def test_counts_hold_when_the_weather_turns(camera_plan, tmp_path, change, seconds):
    video, traffic = recorded(tmp_path, change, seconds)
    assert_as_good_as_no_plan(video, camera_plan, traffic)


def test_counts_hold_when_the_camera_has_moved(camera_plan, tmp_path):
    video, traffic = recorded(tmp_path, weather.shifted)
    moved = replace(traffic.points, boxes=traffic.points.boxes + np.float32([32, 18, 32, 18]))
    assert_as_good_as_no_plan(video, camera_plan, traffic, moved)


@pytest.mark.parametrize("newcomer", ["bus", "bicycle", "person", "all"])
def test_classes_that_the_sample_lacked_are_counted(camera_plan, tmp_path, newcomer):
    mix = USUAL_MIX if newcomer == "all" else {"car": 6, newcomer: 1}
    video, traffic = recorded(tmp_path, weather.unchanged, 55, mix, seed=5)
    tracks = assert_as_good_as_no_plan(video, camera_plan, traffic)
    assert {ROAD_USERS[label] for label in tracks.points().labels} >= set(mix) - {"motorcycle", "truck"}


def test_another_cameras_plan_gives_the_detectors_own_tracks(camera_plan, tmp_path):
    def elsewhere(pictures, count):
        for picture in pictures:
            is_ground = np.ptp(picture, axis=2, keepdims=True) == 0
            yield np.where(is_ground, np.linspace(40, 220, 640).astype(np.uint8)[:, None], picture)

    video, traffic = recorded(tmp_path, elsewhere, 25)
    tracks = assert_as_good_as_no_plan(video, camera_plan, traffic)
    assert redone_s(tracks) == pytest.approx(25)
    assert "not the one that was tuned on" in audits_of(tracks)[0].cause


def test_a_blind_camera_model_is_found_out(camera_plan, tmp_path):
    video, traffic = recorded(tmp_path, weather.unchanged, 30)
    blind = with_setting(camera_plan, camera=camera_plan.setting.camera.but(threshold=1))
    assert redone_s(assert_as_good_as_no_plan(video, blind, traffic)) > 25


@pytest.mark.parametrize("gap_s", [0.8, 2.5])
def test_a_gap_too_long_for_the_traffic_is_found_out(camera_plan, tmp_path, gap_s):
    video, traffic = recorded(tmp_path, weather.unchanged, 40)
    assert (
        redone_s(
            assert_as_good_as_no_plan(
                video, with_setting(camera_plan, sampling=Sampling(gap_s=gap_s)), traffic
            )
        )
        > 25
    )


def test_traffic_in_time_that_was_taken_for_idle_is_found(camera_plan, tmp_path):
    video, traffic = recorded(tmp_path, weather.unchanged, 40)
    deaf = Sampling(idle=IdleRule(still_bytes=1e6, margin_bytes=1e6, keyframe_bytes=1))
    tracks = assert_as_good_as_no_plan(video, with_setting(camera_plan, sampling=deaf), traffic)
    assert tracks.manifest.inputs[0].idle_s == ()


def test_a_vehicle_parked_since_before_the_video_has_a_track(camera_plan, tmp_path):
    bus = track_through(np.full(400, 100), 60, label=ROAD_USERS.index("bus"))
    write_video(bus, tmp_path / "parked.mp4", size=(640, 360), fps=FPS)
    points = otif.extract(tmp_path / "parked.mp4", plan=camera_plan).points()
    assert len(set(points.track)) == 1
    assert np.ptp(points.time_s) > 38
    assert np.abs(points.boxes - bus.boxes[0]).max() < 6


def test_many_missed_objects_in_a_busy_span_are_all_found(camera_plan, tmp_path, monkeypatch):
    video, traffic = recorded(tmp_path, weather.unchanged, 55, {"car": 1}, seed=6)
    find = CameraFinder.find

    def blind_to_one_lane(self, span):
        found = find(self, span)
        return found.take(np.abs(centres(found.boxes)[:, 1] - 192) > 8)

    monkeypatch.setattr(CameraFinder, "find", blind_to_one_lane)
    assert audits_of(assert_as_good_as_no_plan(video, camera_plan, traffic))[0].agreement < 0.9


def test_a_knock_leaves_no_ghosts(camera_plan, tmp_path):
    def knocked(pictures, count):
        for number, picture in enumerate(pictures):
            yield picture if number < 0.3 * count else next(weather.shifted([picture], 1))

    traffic = simulate_traffic(20, fps=FPS, per_minute=0)
    write_pictures(knocked(draw_frames(traffic), traffic.frame_count), tmp_path / "empty.mp4", FPS)
    assert len(otif.extract(tmp_path / "empty.mp4", plan=with_setting(camera_plan, audit=None))) == 0
