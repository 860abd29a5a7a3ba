"""The search over several detectors, and the use of its plans."""

import shutil
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from typer.testing import CliRunner

import otif
from otif.api.bundle import write_bundle
from otif.api.engines import build_engines
from otif.cli import app
from otif.pipeline.audit.looks import Looks
from otif.records.classes import ROAD_USERS
from otif.records.frames import Size
from otif.records.setting import LOOKS_MODEL, Setting
from otif.tuning.detector_table import Candidate, propose_detector_steps
from tests.detector_variants import write_detector_variant
from tests.scoring import assert_same_crossings
from tests.steady_clock import steady_clock

SAMPLE_S = 18


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def tune_without_training(video, **options):
    with steady_clock(), pytest.MonkeyPatch.context() as patch:
        patch.setattr("otif.tuning.training.Trainer._may_train", lambda self: False)
        return otif.tune(video, **{"until_s": SAMPLE_S, **options})


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """Large input, so the simulated clock makes it slow."""
    path = tmp_path_factory.mktemp("detectors") / "reference.toml"
    return write_detector_variant(path, input_size=[960, 544], threshold=0.6)


@pytest.fixture(scope="module")
def alternative(reference):
    """Differs from `reference` in input size, aspect ratio, score scale, class order and class names."""
    order = ROAD_USERS[::-1]
    names = ["pedestrian" if name == "person" else name for name in order]
    options = {"input_size": [512, 512], "threshold": 0.1, "classes": names}
    return write_detector_variant(reference.with_name("alternative.toml"), 0.25, order, **options)


@pytest.fixture(scope="module")
def plan(junction, reference, alternative):
    """At its slowest point that uses `alternative`."""
    tuned = tune_without_training(junction.video, detector=[reference, alternative])
    return tuned.choose([trial.setting.detector for trial in tuned.curve].index(str(alternative)))


@pytest.fixture(scope="module")
def run(junction, plan):
    return otif.extract(junction.video, plan=plan)


def test_the_first_detector_is_the_reference_and_audits_the_others(plan, reference, alternative):
    assert plan.detectors == plan.setting.detectors == (str(reference), str(alternative))
    baseline = Setting(detector=str(reference), resolution=(960, 540))
    assert {trial.setting.fallback for trial in plan.curve} == {baseline}


def test_an_alternative_detector_counts_correctly_without_reprocessing(junction, run):
    assert_same_crossings(run, junction.traffic)
    audits = run.manifest.inputs[0].audits
    assert audits
    assert not any(audit.redone_s for audit in audits)
    assert run.points().scores.max() > 0.6  # On the reference's scale.


def test_the_reference_reprocesses_a_span_that_fails_the_audit(junction, plan, reference):
    noise = np.random.default_rng(0).integers(256, size=(1, 60, 80, 3), dtype=np.uint8)
    mismatched = replace(plan, models={LOOKS_MODEL: Looks.of([noise]).to_bytes()})
    expected = otif.extract(junction.video, detector=reference, until_s=6).table()
    assert otif.extract(junction.video, plan=mismatched, until_s=6).table() == expected


def test_a_faster_detector_is_chosen_only_if_it_is_accurate(
    junction, reference, alternative, tmp_path, monkeypatch
):
    def score_point_count(points, *_):
        return float(len(points) > 100)

    monkeypatch.setattr("otif.tuning.choice.MIN_EVENTS", 1)
    blind = write_detector_variant(tmp_path / "blind.toml", 0.0, input_size=[256, 256])
    options = {"preset": "resolution-and-rate", "metric": score_point_count}
    plan = tune_without_training(junction.video, detector=[reference, blind, alternative], **options)
    assert plan.setting.detectors == (str(alternative),)
    # The plan's class names apply, although this point does not load the reference detector.
    assert otif.extract(junction.video, plan=plan, until_s=1).manifest.job.classes == ROAD_USERS


def test_the_commands_name_the_detector_of_each_point(junction, reference, alternative, tmp_path):
    path, detectors = tmp_path / "camera.plan", ["--detector", reference, "--detector", alternative]
    with steady_clock():
        run_command(
            "tune", junction.video, "-o", path, "--until=9", "--preset=resolution-and-rate", *detectors
        )
    curve = otif.Plan.load(path).curve
    assert {trial.setting.detector for trial in curve} == {str(reference), str(alternative)}
    for row, trial in zip(run_command("info", path).splitlines()[-len(curve) :], curve, strict=True):
        assert ("alternative.toml" in row) == (trial.setting.detector == str(alternative))
    for point in (0, len(curve) - 1):
        options = ["--plan", path, "--point", point, "--until=1"]
        run_command("extract", junction.video, "-o", tmp_path / f"run{point}", *options)
        assert otif.open(tmp_path / f"run{point}").manifest.job.setting == curve[point].setting


def test_retiming_keeps_the_detectors(junction, plan):
    retimed = tune_without_training(junction.video, retime=plan, until_s=6)
    assert retimed.detectors == plan.detectors


def test_a_bundle_holds_both_detectors(junction, plan, run, tmp_path, monkeypatch):
    write_bundle(plan, tmp_path)
    monkeypatch.setattr("otif.learn.detectors.load_detector", None)
    bundled_run = otif.extract(junction.video, plan=tmp_path)
    assert (bundled_run.table(), bundled_run.manifest.job) == (run.table(), run.manifest.job)
    with otif.Extractor(tmp_path) as extractor:
        assert len(pa.Table.from_batches(extractor.stream(junction.video))["track"].unique()) == len(run)
        extractor.warm("640x360")


def test_engines_are_built_for_both_detectors(junction, plan, tmp_path, monkeypatch):
    assert set(dict(build_engines(plan, "openvino", tmp_path))) == {(512, 512), (960, 544)}
    monkeypatch.setenv("OTIF_CACHE", str(tmp_path))
    files_before = set(tmp_path.rglob("*"))
    otif.extract(junction.video, plan=plan, until_s=3, device="cpu")
    assert set(tmp_path.rglob("*")) == files_before


def test_ray_workers_load_both_detectors(junction, plan, run):
    pytest.importorskip("ray", reason="needs the extra `ray`")
    assert otif.extract(junction.video, plan=plan, ray="local").table() == run.table()


@pytest.mark.parametrize("moved_indices", [[0], [1], [0, 1]])
def test_moved_detector_files_are_relocated(junction, plan, reference, tmp_path, moved_indices):
    shutil.copytree(reference.parent, tmp_path, dirs_exist_ok=True)
    file_names = {
        plan.detectors[i]: plan.detectors[i].removeprefix(f"{reference.parent}/") for i in moved_indices
    }
    setting = plan.setting.rename_detectors({path: f"/absent/{name}" for path, name in file_names.items()})
    moved = replace(plan, findings=plan.findings.but(curve=[plan.curve[0].but(setting=setting)], chosen=0))
    new_paths = {path: str(tmp_path / name) for path, name in file_names.items()}
    tracks = otif.extract(junction.video, plan=moved, detector=min(new_paths.values()), until_s=1)
    assert tracks.manifest.job.setting == plan.setting.rename_detectors(new_paths)


def test_the_classes_are_those_that_every_detector_has(one_car, reference, tmp_path, caplog):
    vehicles = write_detector_variant(tmp_path / "vehicles.toml", 1.0, ["truck", "car"])
    options = {"detector": [reference, vehicles], "until_s": 3, "preset": "pack-and-detect"}
    assert tune_without_training(one_car, **options).findings.classes == ("car", "truck")
    assert "Excluding person, bicycle, motorcycle, bus" in caplog.text
    with pytest.raises(otif.UsageError, match=r"vehicles\.toml has no class bus"):
        otif.tune(one_car, classes=["car", "bus"], **options)


def test_invalid_detector_lists_are_rejected(one_car, reference, alternative):
    for detector in ([], [reference, 3]):
        with pytest.raises(otif.UsageError, match="A detector is"):
            otif.tune(one_car, detector=detector)
    with pytest.raises(otif.UsageError, match=r"alternative\.toml.* at most 512x512"):
        otif.tune(one_car, detector=[reference, alternative], resolution="640x480")


def test_another_detector_is_proposed_at_its_highest_resolution_that_is_a_step_faster():
    large, medium, small = Size(640, 480), Size(512, 384), Size(416, 320)
    candidates = [
        Candidate(Setting(detector=name), times_s[0], dict(zip((large, medium, small), times_s, strict=True)))
        for name, times_s in {"current": (10, 7, 5), "faster": (8, 6, 4), "slower": (20, 14, 10)}.items()
    ]
    steps = propose_detector_steps(candidates, Setting(detector="current", resolution=large))
    assert [(step.detector, step.resolution) for step in steps] == [("current", medium), ("faster", medium)]


def test_a_summary_distinguishes_detectors_with_the_same_file_name():
    setting = Setting(detector="/models/small/best.onnx")
    assert setting.summary().startswith("best.onnx, ")
    assert setting.summary(["/models/large/best.onnx"]).startswith("small/best.onnx, ")
