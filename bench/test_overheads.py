"""Start-up, Python's share of an extraction, and the same extraction on less of this processor."""

import os
import shutil
import sys
from collections import Counter
from statistics import median

import pytest

import otif
from bench import SCALE
from bench.extraction import crossing_figures, score_repeats
from bench.halves import halves
from bench.long_clips import repeated
from bench.process import OTIF, run_process
from bench.targets import at_most, exactly
from bench.tuned import Tuning, tuned
from otif.records.line import Line
from tests.footage import camera, true_crossings

NAME = "roundabout"
ROUNDS, SAMPLES_A_SECOND = 5, 100

_UNTIL_THE_FIRST_FRAMES = """
import os, sys, otif
otif.extract(sys.argv[1], sys.argv[2], plan=sys.argv[3], device="cpu", overwrite=True,
             progress=lambda done_s, whole_s: done_s and os._exit(0))
"""


@pytest.fixture(scope="module")
def plan():
    return tuned(Tuning.on(halves(NAME)[0])).path


def extraction(video, plan, run, *options):
    return (*OTIF, "extract", video, "--plan", plan, "--device", "cpu", "-o", run, *options)


def unseen_video(folder, length_s):
    repeated(camera(NAME), halves(NAME)[1].frames, folder / "video.mp4", length_s * SCALE)
    return folder / "video.mp4"


def test_start_up(record, plan, tmp_path):
    video, run = unseen_video(tmp_path, 300), tmp_path / "run"

    def seconds(*command):
        times_s = []
        for _ in range(1 + ROUNDS):
            shutil.rmtree(run, ignore_errors=True)
            times_s.append(run_process(*command).wall_s)
        return median(times_s[1:])

    record("start-up", "`otif --help`", wall_s=at_most(seconds(*OTIF, "--help"), 0.3))
    whole_s = seconds(*extraction(video, plan, run, "--until", 0.01))
    first_s = seconds(sys.executable, "-c", _UNTIL_THE_FIRST_FRAMES, video, run, plan)
    record("start-up", "Until the first frames are detected, from a plan", wall_s=at_most(first_s, 1.5))
    record("start-up", "`otif extract` of one frame, with its audit, to the end", wall_s=whole_s)


@pytest.mark.skipif(not shutil.which("py-spy"), reason="needs py-spy")
def test_pythons_share(record, plan, tmp_path):
    """py-spy's own work would count as CPU time, so that is taken from a second run."""
    video, samples = unseen_video(tmp_path, 1200), tmp_path / "samples.txt"
    cpu_s = run_process(*extraction(video, plan, tmp_path / "plain")).cpu_s
    spy = f"py-spy record --gil --idle --nonblocking --format raw --rate {SAMPLES_A_SECOND} --output".split()
    run_process(
        "sh", "-c", '"$@" || true', "sh", *spy, samples, "--", *extraction(video, plan, tmp_path / "spied")
    )
    held_s = sum(int(line.rpartition(" ")[2]) for line in samples.read_text().splitlines()) / SAMPLES_A_SECOND
    video_s = otif.open(tmp_path / "spied").manifest.covered_s
    record(
        "python", f"`{NAME}`", video_s=video_s, cpu_s=cpu_s, held_s=held_s, share=at_most(held_s / cpu_s, 0.1)
    )


def test_less_of_the_processor(record, plan, tmp_path):
    video, unseen = unseen_video(tmp_path, 300), halves(NAME)[1]
    lines = [Line(line["name"], tuple(line["start"]), tuple(line["end"])) for line in true_crossings(NAME)]
    prefixes = {
        "As it is": (),
        "One core": ("taskset", "-c", min(os.sched_getaffinity(0))),
        "No bf16, AVX2 at most": ("env", "OV_CPU_MAX_ISA=AVX2", "ONEDNN_MAX_CPU_ISA=AVX2"),
    }
    counts = []
    for number, (label, prefix) in enumerate(prefixes.items()):
        run_process(*prefix, *extraction(video, plan, tmp_path / f"warm-{number}", "--until", 1))
        process = run_process(*prefix, *extraction(video, plan, run := tmp_path / f"run-{number}"))
        tracks = otif.open(run)
        events = tracks.events(lines).to_pylist()
        counts.append(Counter((event["line"], event["class"], event["direction"]) for event in events))
        record(
            "processor",
            label,
            precision=tracks.manifest.engine["precision"],
            video_s=tracks.manifest.covered_s,
            otif_s=process.wall_s,
            cpu_s=process.cpu_s,
            counted=len(events),
            differing=exactly((counts[-1] - counts[0]).total() + (counts[0] - counts[-1]).total(), 0),
            **crossing_figures(score_repeats(tracks, unseen, len(unseen.frames))),
        )
