"""A whole `otif extract` process beside ffmpeg, and its score on video that repeats half of a clip."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

import otif
from bench.process import run_ffmpeg, run_otif
from bench.targets import at_least
from otif.evaluate.tally import Tally
from otif.records.intervals import total_s
from otif.store.tables import points_in
from otif.video.probe import probe
from tests.footage import camera, score_crossings

LEAST_F1 = 0.97
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


def beside_ffmpeg(benchmark, videos, run, *options, ffmpeg_files=None, limit_s=900):
    """The run and its figures. With `ffmpeg_files`, ffmpeg decodes only so many, and its time is scaled up."""
    files, options = sorted(videos.iterdir()) if videos.is_dir() else [videos], (*options, "--device", "cpu")
    run_otif("extract", files[0], "--until", 1, "-o", run.with_name("warm"), *options)
    os.sync()  # Else new files are still being written out.
    ffmpeg_s = run_ffmpeg(*files[:ffmpeg_files]).wall_s * len(files) / len(files[:ffmpeg_files])
    arguments = ("extract", videos, "-o", run, *options)
    process = benchmark.pedantic(run_otif, arguments, {"limit_s": limit_s}, rounds=1)
    tracks = otif.open(run)
    audits = [audit for entry in tracks.manifest.inputs for audit in entry.audits]
    return tracks, {
        "video_s": tracks.manifest.covered_s,
        "otif_s": process.wall_s,
        "ffmpeg_s": ffmpeg_s,
        "of_ffmpeg": process.wall_s / ffmpeg_s,
        "peak_gb": process.peak_gb,
        # Two spans are under way at all times.
        "audit_share": sum(audit.elapsed_s for audit in audits) / (2 * process.wall_s),
        "redone_s": redone_s(tracks),
    }


def redone_s(tracks):
    return sum(total_s(audit.redone_s) for entry in tracks.manifest.inputs for audit in entry.audits)


def crossing_figures(tally, least_f1=LEAST_F1):
    f1 = at_least(tally.f1, least_f1) if least_f1 else tally.f1
    return {"f1": f1, "true": tally.matched + tally.missed, **vars(tally)}


def score_repeats(tracks, half, period_frames, busy_frames=None):
    """The run's files are read as one video, at any size, in which each repeat is scored as the half itself."""
    inputs, table = tracks.manifest.inputs, tracks.table()
    points, number = points_in(table, tracks.classes), table["input"].to_numpy()
    firsts = np.cumsum([0, *(entry.frame_count for entry in inputs)])
    points = replace(
        points,
        frame=points.frame + firsts[number],
        time_s=points.time_s + np.array([entry.offset_s for entry in inputs])[number],
        boxes=points.boxes * (probe(camera(half.name)).size.width / inputs[0].frame_size.width),
    )
    points, tally = points.take(np.lexsort((points.frame, points.track))), Tally()
    for start in range(0, firsts[-1], period_frames):
        part = points.take((start <= points.frame) & (points.frame < start + period_frames))
        part = replace(part, frame=part.frame - start + half.frames.start)
        scored = half.frames[: min(busy_frames or period_frames, firsts[-1] - start)]
        tally += score_crossings(half.name, part, tracks.classes, scored)
    return tally
