"""What each method adds, and each preset, on the second half of a clip. All is trained on the first.

OTIF_BENCH_CAMERA names the clip's folder, by default the roundabout. Counted crossings are optional.
"""

import os
from functools import cache

import numpy as np

from bench.extraction import crossing_figures, needs_ffmpeg
from bench.halves import halves
from bench.passes import timed_pass
from bench.process import run_ffmpeg
from bench.targets import at_least
from bench.tuned import Tuning, tuned, tuned_in_pairs
from otif.api.inputs import make_rig
from otif.evaluate.tracks import hota
from otif.pipeline.clip import Clip
from otif.pipeline.loop import run_loop
from otif.query.interpolate import every_frame
from otif.records.sampling import Sampling
from otif.records.setting import Packing, Setting
from otif.tuning.budget import Budget
from otif.tuning.labels import labelled_pictures, pictures_of
from otif.tuning.proxies import for_canvases, score_proxies, with_windows
from otif.tuning.runner import Runner
from otif.tuning.sample import draw_sample
from otif.tuning.training import Trainer
from otif.video.probe import probe
from tests.footage import camera, score_crossings

NAME = os.environ.get("OTIF_BENCH_CAMERA", "roundabout")
PRESETS = ("otif", "pack-and-detect", "resolution-and-rate", "skip-empty-frames")
MIN_RECALL = 0.95
LEAST_TRAVEL_OF_WIDTH = 0.1


@cache
def default_plan():
    return tuned(Tuning.on(halves(NAME)[0])).plan


def timed(rig, setting):
    """The loop with warm engines, after a second's practice."""
    unseen, video = halves(NAME)[1], probe(camera(NAME))
    list(run_loop(rig, setting, [Clip(video, 0, 1)]))
    run = timed_pass(rig, setting, Clip(video, unseen.from_s, unseen.until_s))
    figures = {"video_s": unseen.until_s - unseen.from_s, "wall_s": run.wall_s, "cpu_s": run.cpu_s}
    return run.tracks, figures | {"setting": setting.summary()}


@cache
def detector_only():
    setting = Setting(resolution=default_plan().setting.resolution, sampling=Sampling(gap_frames=1))
    return timed(make_rig(setting, None, "cpu", None), setting)


@cache
def planned():
    plan = default_plan()
    return timed(make_rig(plan.setting, None, "cpu", plan), plan.setting)


def travelling(points):
    """Parked cars would make up most of the boxes, and are easy at any setting."""
    corners, starts = points.boxes[:, :2], points.starts
    extents = np.maximum.reduceat(corners, starts[:-1]) - np.minimum.reduceat(corners, starts[:-1])
    is_kept = np.hypot(*extents.T) > LEAST_TRAVEL_OF_WIDTH * default_plan().frame_size.width
    return every_frame(points.take(np.repeat(is_kept, np.diff(starts))))


def scored(points, figures):
    figures = figures | {"hota": 100 * hota(travelling(points), travelling(detector_only()[0]))}
    if not camera(NAME).with_name("crossings.json").exists():
        return figures
    return figures | crossing_figures(score_crossings(NAME, points, frames=halves(NAME)[1].frames), None)


def test_the_papers_methods_in_turn(record):
    seen, video, plan = halves(NAME)[0], probe(camera(NAME)), default_plan()
    rig, sample = make_rig(Setting(), None, "cpu", None), draw_sample([Clip(video, 0, seen.until_s)], 30)
    plain = Setting(resolution=plan.setting.resolution)
    trainer = Trainer(rig, sample.training, plain, Budget(600), None)

    def measure(label, setting):
        record("methods", label, **scored(*timed(rig, setting)))
        return setting

    record("methods", "Detector only", **scored(*detector_only()))
    measure("+ rate", plain.but(sampling=Sampling(gap_s=0.4)))
    assert trainer.has_tracker
    setting = measure("+ recurrent tracker", plain.but(sampling=Sampling(gap_s=0.8), tracker="recurrent"))
    if trainer.has_paths:  # Traffic that does not repeat has none.
        setting = measure("+ refinement", setting.but(refine=True))

    assert trainer.has_proxies
    reference = Runner(rig, sample.validation).run(plain).tracks
    held_out = labelled_pictures(sample.validation, reference, rig.threshold(plain), plain.resolution, 100)
    proxies = score_proxies(rig, video.size, held_out)
    others = pictures_of(sample.training, proxies[0].proxy.resolution, 200)
    measure(
        "+ proxy and windows", with_windows(rig, setting, proxies, held_out, others, MIN_RECALL) or setting
    )
    proxy = for_canvases(proxies, held_out, MIN_RECALL)
    measure("+ packing, for windows", setting.but(packing=Packing(), proxy=proxy))


def test_the_plan(record):
    plan = default_plan()
    exact = plan.setting.but(sampling=Sampling(gap_s=plan.setting.sampling.gap_s))
    record("methods", "The plan, decoding all", **scored(*timed(make_rig(exact, None, "cpu", plan), exact)))
    record("methods", "The plan", **scored(*planned()))


@needs_ffmpeg
def test_decoding_alone(record):
    record("decoding", "ffmpeg", video_s=halves(NAME)[1].until_s, wall_s=run_ffmpeg(camera(NAME)).wall_s)


def test_presets(record):
    held = ("--resolution", default_plan().setting.resolution)
    tunings = [Tuning.on(halves(NAME)[0], name, *held * (name != "resolution-and-rate")) for name in PRESETS]
    for name, preset in zip(PRESETS, tuned_in_pairs(tunings), strict=True):
        plan = preset.plan
        # The paper's rule, with no allowance for the size of the sample: the fastest within 5% of the best.
        best = max(trial.accuracy for trial in plan.curve)
        plan = plan.choose(max(n for n, trial in enumerate(plan.curve) if trial.accuracy >= best - 0.05))
        figures = scored(*timed(make_rig(plan.setting, None, "cpu", plan), plan.setting))
        record(
            "presets", f"`{name}`", **figures, of_plan=at_least(figures["wall_s"] / planned()[1]["wall_s"], 1)
        )
