"""When the default detector is resolved, and that existing runs and plans keep their own."""

import shutil
from types import SimpleNamespace

import pytest

import otif
from otif.api.bundle import write_bundle
from tests.detector_variants import write_detector_variant
from tests.segments import record


@pytest.fixture(scope="module")
def other_detector(tmp_path_factory):
    return write_detector_variant(tmp_path_factory.mktemp("other") / "other.toml", threshold=0.4)


@pytest.fixture
def default(monkeypatch, detector_file):
    """The patched default detector: its `name`, and the `call_count` of its resolver."""
    state = SimpleNamespace(name=str(detector_file), call_count=0)

    def resolve():
        state.call_count += 1
        return state.name

    monkeypatch.setattr("otif.learn.detectors.resolve_default_detector", resolve)
    return state


def interrupt_extraction(video, run, **options):
    def raise_interrupt(done_s, total_s):
        if done_s > total_s / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        otif.extract(video, run, progress=raise_interrupt, **options)


def get_detector_and_threshold(tracks):
    return tracks.manifest.job.setting.detector, tracks.manifest.job.setting.threshold


def test_runs_and_plans_store_the_resolved_name(one_car, default):
    assert get_detector_and_threshold(otif.extract(one_car, until_s=1)) == (default.name, None)
    assert otif.tune(one_car, until_s=3, preset="pack-and-detect").detectors == (default.name,)
    assert default.call_count == 2


def test_the_extractor_resolves_the_default_once_and_on_first_use(one_car, default, tmp_path):
    with otif.Extractor() as extractor:
        with pytest.raises(otif.VideoError):
            extractor.stream(tmp_path / "absent.mp4")
        assert default.call_count == 0
        extractor.warm("320x240")
        assert list(extractor.stream(one_car))
    assert default.call_count == 1


@pytest.mark.parametrize(
    "options",
    [{"gap": 0}, {"resolution": "big"}, {"device": "tpu"}, {"from_s": 99}, {"timezone": "Mars"}],
    ids=str,
)
def test_invalid_arguments_are_rejected_before_the_default_is_resolved(one_car, default, options):
    with pytest.raises(otif.UsageError):
        otif.extract(one_car, **options)
    assert default.call_count == 0


def test_invalid_paths_are_rejected_before_the_default_is_resolved(one_car, default, tmp_path):
    (tmp_path / "notes.txt").touch()
    for call in (
        lambda: otif.extract(tmp_path / "absent.mp4"),
        lambda: otif.extract(one_car, tmp_path),
        lambda: otif.tune(tmp_path / "absent.mp4"),
        lambda: write_bundle(None, tmp_path),
    ):
        with pytest.raises(otif.OtifError):
            call()
    assert default.call_count == 0


def test_a_plan_or_a_bundle_determines_the_detector(junction, camera_plan, default, tmp_path):
    write_bundle(camera_plan, tmp_path / "bundle")
    for plan in (camera_plan, tmp_path / "bundle"):
        otif.extract(junction.video, plan=plan, until_s=1)
        with otif.Extractor(plan) as extractor:
            extractor.warm("320x240")
    assert default.call_count == 0


def test_a_growing_run_keeps_its_detector_and_threshold_also_for_tuning(
    one_car, default, other_detector, tmp_path, detected_spans, monkeypatch
):
    videos, run, tuned_settings = tmp_path / "videos", tmp_path / "run", []
    expected = get_detector_and_threshold(otif.extract(record(one_car, videos, (0, 2)), run, threshold=0.3))
    default.name = str(other_detector)
    monkeypatch.setattr(
        "otif.api.tune.plan_if_it_pays", lambda _, __, base, *___: tuned_settings.append(base)
    )
    assert get_detector_and_threshold(otif.extract(record(one_car, videos, (2, 4)), run)) == expected
    assert [(setting.detector, setting.threshold) for setting in tuned_settings] == [expected]
    assert (len(detected_spans), default.call_count) == (2, 1)


@pytest.mark.usefixtures("short_spans")
@pytest.mark.parametrize("overwrite", [False, True])
def test_an_interrupted_run_keeps_its_detector_and_threshold(
    one_car, default, other_detector, tmp_path, detected_spans, overwrite
):
    interrupt_extraction(one_car, tmp_path, detector=other_detector, threshold=0.3)
    tracks = otif.extract(one_car, tmp_path, overwrite=overwrite)
    assert get_detector_and_threshold(tracks) == (str(other_detector), 0.3)
    assert (detected_spans.count(0), default.call_count) == (1, 0)


@pytest.mark.usefixtures("short_spans")
@pytest.mark.parametrize("reason", ["finished", "other classes", "detector deleted"])
def test_a_run_that_is_replaced_gets_the_defaults(one_car, default, detector_file, tmp_path, reason):
    run, detector = tmp_path / "run", shutil.copy(detector_file, tmp_path / "copy.onnx")
    start_run = otif.extract if reason == "finished" else interrupt_extraction
    start_run(one_car, run, detector=detector, threshold=0.3)
    if reason == "detector deleted":
        detector.unlink()
    tracks = otif.extract(
        one_car, run, overwrite=True, classes=["car"] if reason == "other classes" else None
    )
    assert get_detector_and_threshold(tracks) == (default.name, None)


def test_a_run_rejects_another_detector_or_threshold(
    one_car, detector_file, other_detector, tmp_path, detected_spans
):
    otif.extract(one_car, tmp_path, detector=other_detector)
    with pytest.raises(otif.OtifError, match=r"with the detector .*other\.toml, not"):
        otif.extract(one_car, tmp_path, detector=detector_file)
    with pytest.raises(otif.OtifError, match="another threshold"):
        otif.extract(one_car, tmp_path, threshold=0.3)
    otif.extract(one_car, tmp_path, threshold=0.4)  # Equal to the recipe's.
    assert len(detected_spans) == 1


def test_a_run_rejects_a_changed_detector_file_by_name(one_car, tmp_path):
    recipe = write_detector_variant(tmp_path / "model.toml")
    otif.extract(one_car, tmp_path / "run", detector=recipe, until_s=1)
    write_detector_variant(recipe, score_scale=0.9)
    with pytest.raises(otif.OtifError, match=r"another version of the detector .*model\.toml"):
        otif.extract(one_car, tmp_path / "run", until_s=1)
