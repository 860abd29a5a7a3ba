"""The default detector and camera models, as they come and with their convolutions left in floats."""

import time
from dataclasses import replace

import onnx
import pytest
import tomlkit

import otif
from bench.extraction import crossing_figures, score_repeats
from bench.halves import KEYFRAME_CUTS, halves
from bench.long_clips import repeated
from bench.passes import PEDESTRIANS, people_scores, timed_pass
from bench.tuned import Tuning, tuned_in_pairs
from otif.api.inputs import make_rig
from otif.learn.detectors import RECIPES
from otif.pipeline.clip import Clip
from otif.records.setting import DEFAULT_DETECTOR, Setting
from otif.video.probe import probe
from tests.footage import camera, score_crossings


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    recipe = tomlkit.parse((RECIPES / f"{DEFAULT_DETECTOR}.toml").read_text())
    recipe.pop("int8", None)
    (floats := tmp_path_factory.mktemp("recipe") / "floats.toml").write_text(tomlkit.dumps(recipe))
    return {"floats": Setting(detector=str(floats)), "INT8": Setting()}


@pytest.mark.parametrize("name", ["freeway-lowres", "junction-crosswalks", "intel-cars", PEDESTRIANS])
def test_against_floats(record, settings, name):
    clip = Clip(probe(camera(name)), halves(name)[1].from_s if name == PEDESTRIANS else 0)
    for label, setting in settings.items():
        run = timed_pass(make_rig(setting, None, "cpu", None), setting, clip)
        if name == PEDESTRIANS:
            scores = dict(zip(("hota", "ap"), people_scores(run), strict=True))
        else:
            scores = crossing_figures(score_crossings(name, run.tracks), least_f1=None)
        record("int8", f"`{name}`, {label}", wall_s=run.wall_s, cpu_s=run.cpu_s, **scores)


def with_camera_model_in_floats(plan):
    model = onnx.load_from_string(plan.models[name := plan.setting.camera.model])
    del model.metadata_props[:]
    return replace(plan, models=plan.models | {name: model.SerializeToString()})


@pytest.mark.parametrize("seen", [0, 1])
@pytest.mark.parametrize("name", KEYFRAME_CUTS)
def test_a_camera_model_against_floats(record, tmp_path, name, seen):
    plan, unseen = tuned_in_pairs(list(map(Tuning.on, halves(name))))[seen].plan, halves(name)[1 - seen]
    period_frames = repeated(camera(name), unseen.frames, video := tmp_path / "repeats.mp4", 360)
    for label, variant in {"floats": with_camera_model_in_floats(plan), "INT8": plan}.items():
        otif.extract(video, plan=variant, until_s=1, device="cpu")
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        tracks = otif.extract(video, plan=variant, device="cpu")
        wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
        scores = crossing_figures(score_repeats(tracks, unseen, period_frames), least_f1=None)
        row = f"`{name}`, plan of the {('first', 'second')[seen]} half, camera model in {label}"
        record("int8", row, wall_s=wall_s, cpu_s=cpu_s, **scores)
