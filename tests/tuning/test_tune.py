import json
import logging
import zipfile

import numpy as np
import pytest

import otif
from otif.api.engines import build_engines
from otif.records.sampling import Sampling
from otif.records.setting import PACK_AND_DETECT, Packing, Window
from otif.simulate.drawing import write_pictures, write_video
from otif.simulate.traffic import simulate_traffic
from otif.store.plan import Trial
from otif.store.run import read_plans
from tests.scoring import assert_same_crossings
from tests.steady_clock import AMPLE_BUDGET_S, steady_clock


@pytest.fixture(autouse=True)
def _steady_clock():
    with steady_clock():
        yield


def at(plan, **changes):
    """The plan with one point: whole frames, but for `changes`."""
    plain = {"proxy": None, "windows": (), "packing": None, "tracker": "motion", "refine": False}
    setting = plan.setting.but(**{**plain, "sampling": Sampling(), **changes})
    return otif.Plan(
        plan.findings.but(curve=[Trial(setting=setting, cost=1, accuracy=1)], chosen=0), plan.models
    )


def test_a_plan_counts_the_half_that_it_has_not_seen(quiet_junction, quiet_plan, tmp_path):
    quiet_plan.save(tmp_path / "quiet.plan")
    assert otif.Plan.load(tmp_path / "quiet.plan") == quiet_plan
    tracks = otif.extract(quiet_junction.video, plan=tmp_path / "quiet.plan", from_s=30)
    assert tracks.manifest.job.setting == quiet_plan.setting
    assert_same_crossings(tracks, quiet_junction.traffic, from_s=30)


def test_a_plan_holds_five_proxies_a_tracker_and_a_curve_that_trades_accuracy_for_speed(quiet_plan):
    assert sum(name.startswith("proxy-") for name in quiet_plan.models) == 5
    assert "tracker.onnx" in quiet_plan.models
    assert {name.rsplit(".")[-1] for name in quiet_plan.models} <= {"onnx", "npz"}
    costs = [trial.cost for trial in quiet_plan.curve]
    assert costs == sorted(costs, reverse=True)
    assert {trial.setting.resolution for trial in quiet_plan.curve} == {(1280, 736)}
    assert quiet_plan.choose(len(costs) - 1).setting == quiet_plan.curve[-1].setting


WINDOWS = [Window(size=(w, h), seconds=w * h + 2e4) for w, h in ((1280, 736), (384, 256), (160, 160))]
PROXY = {"model": "proxy-640x352.onnx", "resolution": (640, 352), "threshold": 0.3}


@pytest.mark.parametrize(
    "switches",
    [
        {"proxy": PROXY, "windows": WINDOWS},
        {"proxy": PROXY, "packing": Packing()},
        {"packing": Packing()},
        {"packing": PACK_AND_DETECT},
        {"tracker": "recurrent", "refine": True, "sampling": Sampling(gap_s=0.8)},
        {"sampling": Sampling(drop_b_frames=True)},
    ],
    ids=lambda switches: "+".join(switches),
)
def test_each_switch_counts_the_unseen_half(quiet_junction, quiet_plan, switches):
    tracks = otif.extract(quiet_junction.video, plan=at(quiet_plan, **switches), from_s=30)
    assert_same_crossings(tracks, quiet_junction.traffic, from_s=30)


def test_a_plan_is_timed_again_without_training(quiet_junction, quiet_plan, monkeypatch):
    monkeypatch.setattr("otif.tuning.training.labelled_pictures", None)
    elsewhere = otif.Plan(quiet_plan.findings.but(machine={"device": "another"}), quiet_plan.models)
    again = otif.tune(quiet_junction.video, until_s=12, resolution="640x352", preset="otif", retime=elsewhere)
    assert again.models == quiet_plan.models
    assert again.findings.machine == quiet_plan.findings.machine
    assert again.setting.detector == quiet_plan.setting.detector


def test_engines_built_ahead_serve_as_the_whole_cache(quiet_junction, quiet_plan, tmp_path, monkeypatch):
    plan = at(quiet_plan, proxy=PROXY, windows=WINDOWS)
    built = dict(build_engines(plan, "openvino", tmp_path))
    assert set(built) == {(1280, 736), (384, 256), (160, 160), (640, 352)}
    monkeypatch.setenv("OTIF_CACHE", str(tmp_path))
    before = set(tmp_path.rglob("*"))
    assert len(otif.extract(quiet_junction.video, plan=plan, from_s=30, until_s=33, device="cpu")) > 0
    assert set(tmp_path.rglob("*")) == before


def test_a_plan_refuses_another_camera_and_other_classes(one_car, junction, quiet_junction, quiet_plan):
    with pytest.raises(otif.UsageError, match="tuned for a 1280x720 camera"):
        otif.extract(one_car, plan=quiet_plan)
    cars_only = otif.Plan(quiet_plan.findings.but(classes=["car"]), quiet_plan.models)
    with pytest.raises(otif.UsageError, match="not tuned for bus"):
        otif.extract(quiet_junction.video, plan=cars_only, classes=["bus"])
    with pytest.raises(otif.UsageError, match="for one camera"):
        otif.tune([junction.video, quiet_junction.video])


def test_with_no_traffic_in_the_sample_the_plan_looks_no_less_closely_than_the_default(
    detector_file, tmp_path
):
    write_video(simulate_traffic(6, (320, 240), per_minute=0), tmp_path / "empty.mp4")
    setting = otif.tune(tmp_path / "empty.mp4", detector=detector_file).setting
    assert (setting.sampling.gap_s, setting.proxy, setting.packing) == (Sampling().gap_s, None, None)
    assert setting.resolution == (640, 480)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda head: head | {"version": 2}, "newer otif"),
        (lambda head: head | {"chosen": 99}, "not on the curve"),
        (lambda head: head | {"format": "other"}, "another format"),
        (lambda head: head, "lacks the model tracker.onnx"),
    ],
)
def test_a_damaged_plan_is_refused_with_the_cause(quiet_plan, tmp_path, change, cause):
    head = json.loads(at(quiet_plan, tracker="recurrent").findings.model_dump_json())
    with zipfile.ZipFile(tmp_path / "bad.plan", "w") as archive:
        archive.writestr("plan.json", json.dumps(change(head)))
    with pytest.raises(otif.OtifError, match=cause):
        otif.Plan.load(tmp_path / "bad.plan")


@pytest.fixture(scope="module")
def cars(tmp_path_factory):
    path = tmp_path_factory.mktemp("cars") / "cars.mp4"
    write_video(simulate_traffic(20, fps=10, seed=1, mix={"car": 1}), path)
    return path


def test_a_kept_camera_model_is_timed_again_and_chosen_and_all_but_the_detector_is_audited(
    cars, camera_plan, monkeypatch
):
    monkeypatch.setattr("otif.tuning.training.labelled_pictures", None)
    plan = otif.tune(cars, resolution="640x352", retime=camera_plan)
    assert plan.models == camera_plan.models
    assert plan.setting.camera
    first, *others = plan.curve
    assert first.setting == first.setting.fallback
    assert all(trial.setting.fallback == first.setting and trial.setting.audit for trial in others)


def test_tuning_twice_trains_the_same_camera_model(cars, detector_file, monkeypatch):
    monkeypatch.setattr("otif.tuning.training._LEAST_STEPS", 6)
    monkeypatch.setattr("otif.tuning.training._STEPS_A_PICTURE", 0)
    monkeypatch.setattr("otif.tuning.trials.Trials.__call__", lambda self, setting: None)
    monkeypatch.setattr("otif.tuning.modules.Modules.proposals", lambda self, current: ())
    options = {"detector": detector_file, "resolution": "640x352", "budget_s": AMPLE_BUDGET_S}
    once, again = (otif.tune(cars, until_s=6, **options).models for _ in range(2))
    names = [name for name in once if name.startswith("camera-")]
    assert names
    assert all(once[name] == again[name] for name in names)


RATES = {"preset": "resolution-and-rate", "resolution": "640x352"}


def test_a_users_metric_decides_the_accuracies(junction, detector_file):
    asked = set()

    def rate(points, file, from_s, until_s):
        asked.add((file, round(from_s), round(until_s)))
        return float(np.median(np.diff(np.unique(points.frame))) <= 10)

    plan = otif.tune(junction.video, detector=detector_file, metric=rate, **RATES)
    assert asked == {(str(junction.video), 20, 30)}
    assert all(trial.accuracy == (trial.setting.sampling.gap_s <= 0.4) for trial in plan.curve)
    with pytest.raises(otif.UsageError, match="from 0 to 1"):
        otif.tune(junction.video, detector=detector_file, metric=lambda *_: 87, **RATES)


def test_true_tracks_take_the_place_of_the_reference(junction, junction_run, detector_file, tmp_path):
    junction_run.export(tmp_path / "gt.txt", "mot")
    plan = otif.tune(junction.video, detector=detector_file, truth=tmp_path / "gt.txt", **RATES)
    assert plan.findings.events >= 5
    assert plan.curve[-1].accuracy < plan.curve[0].accuracy


def test_counts_of_a_part_are_scored_and_the_rest_is_left_to_train_on(junction, detector_file, tmp_path):
    line, truth = junction.traffic.lines[0], tmp_path / "counts.csv"
    options = {"detector": detector_file, "truth": truth, **RATES}
    truth.write_text(f"line,start_s,end_s,count\n{line.name},10,28,7\n")
    assert otif.tune(junction.video, scene=otif.Scene(lines=[line]), **options).findings.events == 7
    with pytest.raises(otif.UsageError, match="needs --scene"):
        otif.tune(junction.video, **options)
    truth.write_text(f"line,start_s,end_s,count\n{line.name},0,30,7\n")
    with pytest.raises(otif.UsageError, match="none is left to train on"):
        otif.tune(junction.video, scene=otif.Scene(lines=[line]), **options)


def test_a_scenes_lines_add_to_the_evidence(junction, detector_file):
    plain, with_scene = (
        otif.tune(junction.video, detector=detector_file, scene=scene, **RATES).findings.events
        for scene in (None, otif.Scene(lines=junction.traffic.lines))
    )
    assert with_scene > plain


def test_two_places_of_one_frame_size_are_never_mixed(junction, detector_file, tmp_path):
    slope = np.linspace(30, 220, 640).astype(np.uint8)[None, :, None]
    write_pictures([np.tile(slope, (360, 1, 3))] * 50, tmp_path / "elsewhere.mp4", 10)
    with pytest.raises(otif.UsageError, match="different places"):
        otif.tune([junction.video, tmp_path / "elsewhere.mp4"], detector=detector_file)


@pytest.mark.parametrize(("frame_s", "is_tuned"), [(0.001, False), (10.0, True)])
def test_extract_tunes_first_where_that_pays(junction, camera_plan, monkeypatch, caplog, frame_s, is_tuned):
    monkeypatch.setattr("otif.api.tune._LEAST_VIDEO_TO_TUNE_S", 0)
    monkeypatch.setattr("otif.api.tune.detector_frame_s", lambda *_: frame_s)
    monkeypatch.setattr("otif.tuning.search.search", lambda *_: camera_plan)
    with caplog.at_level(logging.INFO, "otif"):
        tracks = otif.extract(junction.video, detector=camera_plan.setting.detector, until_s=10)
    assert list(read_plans(tracks.path).values()) == [camera_plan] * is_tuned
    assert ("Tuning first" in caplog.text) == is_tuned
