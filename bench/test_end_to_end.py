"""`--plan none` on every clip with counted crossings, beside three baselines.

Each time is one pass from the file to the tracks, and includes loading the cached engine.
"""

import time
from functools import partial

import otif
from bench import plain_loop
from bench.extraction import LEAST_F1, needs_ffmpeg
from bench.process import run_ffmpeg
from bench.targets import at_least, at_most
from otif.evaluate.tally import Tally
from otif.video.probe import probe
from tests.footage import COUNTED_CAMERAS, camera, score_crossings

pytestmark = needs_ffmpeg


def with_no_plan(name, **options):
    tracks = otif.extract(camera(name), plan="none", device="cpu", **options)
    return score_crossings(name, tracks.points(), tracks.classes)


def test_against_plain_loops(record):
    total_s, total = {}, {}
    for name in COUNTED_CAMERAS:
        with_no_plan(name, until_s=0.1)  # Exports and compiles, the first time.
        scale, stride, buffer = plain_loop.hand_tuned(name)
        methods = {
            "otif": with_no_plan,
            "every_frame": plain_loop.run,
            "hand_tuned": partial(plain_loop.run, scale=scale, stride=stride, buffer=buffer),
        }
        video = probe(camera(name))
        seconds, f1 = {"video_s": video.stated_duration_s, "ffmpeg_s": run_ffmpeg(camera(name)).wall_s}, {}
        for method, run in methods.items():
            started_s = time.perf_counter()
            tally = run(name)
            seconds[f"{method}_s"], f1[f"{method}_f1"] = time.perf_counter() - started_s, tally.f1
            total[f"{method}_f1"] = total.get(f"{method}_f1", Tally()) + tally
        total_s = {key: total_s.get(key, 0) + value for key, value in seconds.items()}
        record("no-plan", f"`{name}`, {video.size}", **seconds, **f1, hand_tuned=[scale, stride, buffer])

    f1 = {key: tally.f1 for key, tally in total.items()}
    record(
        "no-plan",
        "**All**",
        **total_s,
        **f1 | {"otif_f1": at_least(f1["otif_f1"], LEAST_F1)},
        of_every_frame=at_most(total_s["otif_s"] / total_s["every_frame_s"], 0.25),
        of_hand_tuned=total_s["otif_s"] / total_s["hand_tuned_s"],
    )
