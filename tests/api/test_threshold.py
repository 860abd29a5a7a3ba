import math

import pytest

import otif
from otif.api.bundle import write_bundle
from otif.records.setting import Auditing, Setting
from otif.store.run import read_plans
from tests.detector_variants import write_detector_variant
from tests.steady_clock import steady_clock


@pytest.fixture(scope="module")
def weak_detector(tmp_path_factory):
    """Its scores reach 0.29, which is below its recipe's threshold."""
    return write_detector_variant(tmp_path_factory.mktemp("weak") / "weak.toml", 0.3, threshold=0.8)


@pytest.fixture
def fast_tuning(monkeypatch):
    monkeypatch.setattr("otif.tuning.training.Trainer._may_train", lambda self: False)
    with steady_clock():
        yield


@pytest.mark.parametrize("threshold", [50, math.nan, math.inf, 0, 1, -0.1, True, "0.5"])
def test_every_entry_point_rejects_an_invalid_threshold(one_car, tmp_path, threshold):
    for call in (
        lambda: otif.extract(one_car, tmp_path / "run", threshold=threshold),
        lambda: otif.tune(one_car, threshold=threshold),
        lambda: otif.Extractor(threshold=threshold),
        lambda: write_bundle(None, tmp_path / "bundle", threshold=threshold),
    ):
        with pytest.raises(otif.UsageError, match="above 0 and below 1"):
            call()
    assert not list(tmp_path.iterdir())


def test_extract_applies_and_records_the_threshold(extract, one_car, weak_detector):
    assert len(extract(one_car, detector=weak_detector, until_s=2)) == 0
    tracks = extract(one_car, detector=weak_detector, until_s=2, threshold=0.15)
    assert (len(tracks), tracks.manifest.job.setting.threshold) == (1, 0.15)


def test_the_extractor_applies_the_threshold(one_car, weak_detector):
    with otif.Extractor(detector=weak_detector, threshold=0.15) as extractor:
        assert list(extractor.stream(one_car))


@pytest.mark.usefixtures("fast_tuning")
def test_a_plan_keeps_its_threshold_for_every_point_and_for_the_audit(junction, weak_detector, tmp_path):
    video, options = junction.video, {"until_s": 9, "resolution": "640x352"}
    plan = otif.tune(video, detector=weak_detector, threshold=0.15, **options)
    assert any(trial.setting.audit for trial in plan.curve)
    assert {(t.setting.threshold, t.setting.fallback.threshold) for t in plan.curve} == {(0.15, 0.15)}
    assert otif.tune(video, retime=plan, **options).setting.threshold == 0.15
    assert len(otif.extract(video, plan=plan, threshold=0.15, until_s=3))
    for call in (
        lambda: otif.extract(video, plan=plan, threshold=0.5),
        lambda: otif.Extractor(plan, threshold=0.5),
        lambda: write_bundle(plan, tmp_path / "bundle", threshold=0.5),
    ):
        with pytest.raises(otif.UsageError, match=r"tuned with threshold 0\.15, not 0\.5"):
            call()


@pytest.mark.usefixtures("fast_tuning")
def test_a_specified_threshold_is_not_searched(one_car, detector_file):
    def prefer_few_points(points, *_):
        return 1 / (1 + len(points))

    plan = otif.tune(
        one_car, detector=detector_file, threshold=0.9, metric=prefer_few_points, preset="resolution-and-rate"
    )
    assert {trial.setting.threshold for trial in plan.curve} == {0.9}


@pytest.mark.usefixtures("fast_tuning")
def test_automatic_tuning_uses_the_threshold(one_car, weak_detector, monkeypatch):
    monkeypatch.setattr("otif.api.tune._LEAST_VIDEO_TO_TUNE_S", 0)
    monkeypatch.setattr("otif.api.tune.detector_frame_s", lambda *_: 100)
    tracks = otif.extract(one_car, detector=weak_detector, threshold=0.15)
    (plan,) = read_plans(tracks.path).values()
    assert (len(tracks), plan.setting.threshold, plan.setting.fallback.threshold) == (1, 0.15, 0.15)


def test_the_audit_of_a_stored_plan_uses_the_recipes_threshold():
    stored_audit = {"resolution": [640, 352], "every_s": 60.0}
    setting = Setting.model_validate({"threshold": 0.6, "audit": stored_audit})
    assert setting.fallback.threshold is None
    assert Auditing.model_validate(stored_audit).model_dump(mode="json") == stored_audit
