"""Each detector with no plan beside the peer, scored against the data sets' own labels, with CPU time.

OTIF_BENCH_BASELINE may name the `otif` command of version 0.1.0, whose CPU time is then the target's reference.
"""

import os
import runpy
import sys
from collections import Counter
from functools import partial
from statistics import mean

import pytest

from bench.process import OTIF, run_process
from bench.targets import at_least, at_most
from tests.footage import data_path

PEER, BASELINE, DEFAULT = "Peer: YOLO11n, ByteTrack", "`dfine-s.onnx`, otif 0.1.0", "`dfine-s.onnx`"
PEER_STRIDE = 3


def list_scored_videos():
    sequences = data_path("sequences")
    return sorted([*sequences.glob("detrac-*/video.*"), *sequences.glob("jamcam-*/video.*")])


def run_extraction(command, detector, video, output_directory):
    run = output_directory / video.parent.name
    options = ("--detector", detector, "--plan", "none", "--device", "cpu")
    return run, run_process(*command, "extract", video, "-o", run, *options)


def run_peer(video, output_directory):
    table = output_directory / f"{video.parent.name}.csv"
    return table, run_process(sys.executable, data_path("../tools/peer_yolo.py"), video, table, PEER_STRIDE)


def list_methods(recipe_directory):
    """Return a function for each label that takes a video and an output directory."""
    models = data_path("models")
    float_recipe = recipe_directory / "float32.toml"
    float_recipe.write_text(f"onnx = '{models / 'dfine-s.onnx'}'\nint8 = false\n")
    detectors = {
        DEFAULT: models / "dfine-s.onnx",
        "`dfine-s.onnx`, `int8 = false`": float_recipe,
        **{f"`{name}`": models / name for name in ("dfine-n.onnx", "yolo11n.onnx", "yolox-nano.onnx")},
        "`detr-resnet-50`": "detr-resnet-50",
    }
    methods = {label: partial(run_extraction, OTIF, detector) for label, detector in detectors.items()}
    if baseline := os.environ.get("OTIF_BENCH_BASELINE"):
        methods[BASELINE] = partial(run_extraction, [baseline], detectors[DEFAULT])
    return {PEER: run_peer, **methods}


def run_methods(methods, videos, tmp_path_factory):
    """Alternate between `methods` on each video, so that a drift in the processor's speed affects all alike."""
    outputs = {label: [] for label in methods}
    for video in videos:
        for label, method in methods.items():
            outputs[label].append(method(video, tmp_path_factory.mktemp("output")))
    return outputs


def score_outputs(videos, outputs):
    scorer = runpy.run_path(str(data_path("../tools/score_tracks.py")))
    scores = [
        scorer["score_sequence"](video.parent, path) for video, (path, _) in zip(videos, outputs, strict=True)
    ]
    counts = sum((sequence_counts for sequence_counts, _ in scores), Counter())
    return {
        "f1": scorer["compute_f1"](counts),
        "extra": counts["extra"],
        "missed": counts["missed"],
        "hota": mean(metrics["HOTA"] for _, metrics in scores),
        "cpu_s": sum(process.cpu_s for _, process in outputs),
    }


def test_scored_set(benchmark, record, tmp_path, tmp_path_factory):
    pytest.importorskip("trackers")
    methods, videos = list_methods(tmp_path), list_scored_videos()
    run_methods(methods, videos[1:2], tmp_path_factory)  # Exports the models and compiles their engines.
    outputs = benchmark.pedantic(run_methods, (methods, videos, tmp_path_factory), rounds=1)
    rows = {label: score_outputs(videos, outputs[label]) for label in methods}
    rows[DEFAULT] |= {"f1": at_least(rows[DEFAULT]["f1"], 0.975), "hota": at_least(rows[DEFAULT]["hota"], 71)}
    if BASELINE in rows:
        rows[DEFAULT]["of_baseline"] = at_most(rows[DEFAULT]["cpu_s"] / rows[BASELINE]["cpu_s"], 0.7)
    for label, row in rows.items():
        record("detectors", label, **row, of_peer=row["cpu_s"] / rows[PEER]["cpu_s"])
