"""The digests here are those that version 0.1.0 stores in a run."""

from dataclasses import replace

import pytest

import otif
from otif.api.bundle import read_configuration, write_bundle
from otif.learn import detectors
from otif.learn.detectors import load_detector
from otif.records.recipe import DFINE_DEFAULTS
from otif.records.setting import Setting
from tests.api.test_archives import plan_of
from tests.footage import data_path


@pytest.fixture
def stub_hub(tmp_path, monkeypatch):
    def complete_recipe(recipe):
        return recipe.filled(recipe.output, classes=["car"], **DFINE_DEFAULTS)

    monkeypatch.setenv("OTIF_CACHE", str(tmp_path))
    monkeypatch.setattr(detectors, "_completed", complete_recipe)


def assert_stored_run_keeps_defaults(name, stored_digest):
    current, stored = load_detector(name), load_detector(name, stored_digest)
    assert (current.recipe.threshold, current.recipe.int8) == (0.6, True)
    assert (stored.recipe.threshold, stored.recipe.int8, stored.digest) == (0.5, False, stored_digest)
    assert current.digest != stored_digest
    assert load_detector(name, current.digest).recipe == current.recipe


def test_a_stored_run_keeps_the_defaults_of_the_shipped_dfine_recipe(stub_hub):
    assert_stored_run_keeps_defaults("dfine-small", "8cf4b28eb63374fd04732f62f0d5e36d")


def test_a_stored_run_keeps_the_defaults_of_a_dfine_file():
    assert_stored_run_keeps_defaults(
        str(data_path("models", "dfine-n.onnx")), "a62c2b3003030a95fbfd1aa6a84678d3"
    )


def test_a_model_whose_input_range_was_corrected_gets_a_new_digest():
    stored_digest = "02837d806c458fc92e72599d530667b6"
    assert load_detector(str(data_path("models", "yolox-nano.onnx")), stored_digest).digest != stored_digest


def test_an_unchanged_recipe_keeps_its_digest(stub_hub):
    assert load_detector("detr-resnet-50").digest == "388e9782fae5d8193096965455986b81"


@pytest.fixture
def changed_defaults(monkeypatch, tmp_path):
    """Give the drawing detector a default threshold other than the 0.35 of version 0.1.0."""
    complete_recipe = detectors._completed
    monkeypatch.setenv("OTIF_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(detectors, "_completed", lambda recipe: complete_recipe(recipe).but(threshold=0.6))


@pytest.mark.usefixtures("changed_defaults")
def test_a_plan_keeps_the_defaults_that_it_was_tuned_with(one_car, detector_file, tmp_path):
    original = plan_of(Setting(detector=str(detector_file)), ["car"], (320, 240))
    digest = load_detector(str(detector_file)).digest
    current = replace(original, findings=original.findings.but(detector_digest=digest))
    for plan, expected_threshold in (original, 0.35), (current, 0.6):
        model = read_configuration(plan).load()
        assert model.recipe.threshold == expected_threshold
        write_bundle(plan, tmp_path / "bundle")
        assert read_configuration(tmp_path / "bundle").load().digest == model.digest
        for detector in (None, detector_file):
            tracks = otif.extract(one_car, plan=plan, detector=detector, until_s=1)
            assert tracks.manifest.job.detector_digest == model.digest


@pytest.mark.usefixtures("changed_defaults")
def test_a_new_plan_stores_its_detector_digest(one_car, detector_file):
    plan = otif.tune(one_car, until_s=3, preset="pack-and-detect", detector=detector_file)
    assert read_configuration(plan).load().recipe.threshold == 0.6
