"""Bundles that hold a detector and no plan."""

import subprocess
import sys

import pytest
from typer.testing import CliRunner

import otif
from otif.api.bundle import write_bundle
from otif.api.engines import build_engines
from otif.cli import app
from tests.detector_variants import write_detector_variant

OFFLINE_SCRIPT = """
import sys
sys.modules["torch"] = sys.modules["transformers"] = sys.modules["huggingface_hub"] = None
import otif
from pathlib import Path
from otif.api.engines import build_engines

bundle, engines, *videos = sys.argv[1:]
assert list(build_engines(bundle, "openvino", Path(engines)))
with otif.Extractor(bundle) as extractor:
    for video in videos:
        assert list(extractor.stream(video))
        assert len(otif.extract(video, plan=bundle, until_s=2))
"""


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.mark.parametrize("export_per_size", [False, True])
def test_a_bundle_reads_any_frame_size_without_the_detector_file_or_torch(
    one_car, junction, tmp_path, monkeypatch, export_per_size
):
    recipe = write_detector_variant(
        tmp_path / "weak.toml", 0.3, threshold=0.8, export_per_size=export_per_size
    )
    run_command("bundle", "--detector", recipe, "--threshold", 0.15, "-o", tmp_path / "bundle")
    recipe.unlink()
    recipe.with_suffix(".onnx").unlink()
    monkeypatch.setenv("OTIF_CACHE", str(tmp_path / "cache"))
    arguments = [tmp_path / "bundle", tmp_path / "cache", one_car, junction.video]
    process = subprocess.run(
        [sys.executable, "-c", OFFLINE_SCRIPT, *arguments], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr


def test_a_bundle_of_the_default_detector_resumes_a_run_of_that_detector(
    one_car, detector_file, tmp_path, monkeypatch, detected_spans
):
    monkeypatch.setattr("otif.learn.detectors.resolve_default_detector", lambda: str(detector_file))
    run_command("bundle", "-o", tmp_path / "bundle")
    expected = otif.extract(one_car, tmp_path / "run").table()
    assert otif.extract(one_car, tmp_path / "run", plan=tmp_path / "bundle").table() == expected
    assert len(detected_spans) == 1


def test_arguments_override_the_setting_of_a_bundle(one_car, detector_file, tmp_path):
    write_bundle(None, tmp_path, detector_file, threshold=0.3, resolution="320x256")
    for options, expected in (
        ({}, (0.3, (320, 256))),
        ({"threshold": 0.6, "resolution": "256x192"}, (0.6, (256, 192))),
    ):
        setting = otif.extract(one_car, plan=tmp_path, until_s=1, **options).manifest.job.setting
        assert (setting.threshold, setting.resolution) == expected


def test_engines_are_built_for_the_specified_frame_sizes(one_car, detector_file, tmp_path, monkeypatch):
    bundle, engines = tmp_path / "bundle", tmp_path / "engines"
    write_bundle(None, bundle, detector_file)
    assert set(dict(build_engines(bundle, "openvino", engines))) == {(736, 416), (640, 480)}
    output = run_command(
        "engines", "build", bundle, "--runtime=openvino", "-o", engines, "--frame-size=720x1280"
    )
    assert output.startswith("416x736")
    monkeypatch.setenv("OTIF_CACHE", str(engines))
    files_before = set(engines.rglob("*"))
    assert len(otif.extract(one_car, plan=bundle, until_s=2, device="cpu"))
    assert set(engines.rglob("*")) == files_before


def test_bundles_with_and_without_a_plan_replace_each_other(camera_plan, detector_file, tmp_path):
    write_bundle(camera_plan, tmp_path)
    with pytest.raises(otif.UsageError, match="its own frame size"):
        list(build_engines(tmp_path, "openvino", tmp_path, ["640x480"]))
    write_bundle(None, tmp_path, detector_file)
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".onnx"}
    with pytest.raises(otif.UsageError, match="--point needs a plan file"):
        run_command("extract", "video.mp4", "-o", tmp_path / "run", "--plan", tmp_path, "--point", 0)
