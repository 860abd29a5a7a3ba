"""Scores a run against what people labelled or counted."""

import math
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otif.api.tracks import SceneLike, Tracks, Viewpoint
from otif.evaluate.tracks import hota, idf1
from otif.evaluate.truth_counts import compare_counts
from otif.evaluate.truth_tracks import comparable, labelled_frames
from otif.query.sight import in_sight
from otif.records.classes import class_name, select_classes
from otif.records.errors import OtifError, UsageError
from otif.records.intervals import Interval
from otif.records.line import Line
from otif.store.export_files import points_by_input
from otif.store.truth import TrueCounts, TrueTracks, read_truth


def evaluate(
    tracks: Tracks,
    truth: str | PathLike[str],
    scene: SceneLike = None,
    *,
    input: int | str | None = None,
    classes: Sequence[str] | None = None,
    **viewpoint: Unpack[Viewpoint],
) -> pa.Table:
    """Against true tracks, one row with HOTA and IDF1. Against true counts, each beside the run's.

    True tracks are of one video, which `input` gives by number or file name; `classes` are those that were
    labelled, where the truth does not name them. True counts need the scene.
    """
    read = read_truth(truth)
    if isinstance(read, TrueTracks):
        return _against_tracks(tracks, read, _input_number(tracks, input), classes or tracks.classes)
    if input is not None or classes:
        raise UsageError(f"{truth} holds counts; --input and --classes go with true tracks.")
    return _against_counts(tracks, read, scene, viewpoint)


def _input_number(tracks: Tracks, given: int | str | None) -> int:
    numbers = [
        number
        for number, entry in enumerate(tracks.manifest.inputs)
        if entry.frame_size
        and (given is None or str(given) in (str(number), Path(entry.path).name, entry.path))
    ]
    if len(numbers) != 1:
        raise UsageError(
            "True tracks are of one of the run's videos; give its number or file name as --input."
        )
    return numbers[0]


def _against_tracks(tracks: Tracks, truth: TrueTracks, number: int, classes: Sequence[str]) -> pa.Table:
    entry, job = tracks.manifest.inputs[number], tracks.manifest.job
    assert entry.frame_size
    kept: list[str] = []
    for name in map(class_name, classes.split(",") if isinstance(classes, str) else classes):
        if not (matches := select_classes(name, tracks.classes)):
            raise UsageError(f"The run has no class {name!r}, but {', '.join(tracks.classes)}.")
        kept += matches
    # An imported run ends with its last box, but the other tool saw all the video.
    imported = job.setting is None and not job.detector_digest
    if truth.points.frame.max() > 1.02 * entry.frame_count + 1 and not imported:
        raise OtifError(
            f"{truth.path} goes on to frame {truth.frames.stop}, but the video has {entry.frame_count}."
        )
    frames = labelled_frames(truth, entry.frame_size, truth.frames.stop if imported else entry.frame_count)
    times_s = (frames + 0.5) * entry.duration_s / entry.frame_count
    frames = frames[(times_s >= job.from_s) & (times_s < (job.until_s or math.inf))]
    points = next(points for n, points in points_by_input(tracks.path, tracks.manifest) if n == number)
    points = points.take(np.isin(tracks.classes, kept)[points.labels])
    # Another tool that gave a box on every frame meant the holes in its tracks.
    is_dense = imported and np.median(np.diff(points.frame, prepend=0)) == 1
    found, true = comparable(points, tracks.classes, truth, frames, fill=not is_dense)
    if not len(true):
        raise OtifError(f"{truth.path} has no box of the run's classes in the time that was extracted.")
    scores = {"hota": round(hota(found, true), 4), "idf1": round(idf1(found, true), 4)}
    sizes = {"true_tracks": len(true.starts) - 1, "tracks": len(found.starts) - 1, "frames": len(frames)}
    return pa.Table.from_pylist([scores | sizes])


def _against_counts(tracks: Tracks, truth: TrueCounts, scene: SceneLike, viewpoint: Viewpoint) -> pa.Table:
    drawn = tracks.scene(scene, viewpoint.get("camera"))
    if not drawn.count_lines:
        raise UsageError(f"{truth.path} holds counts; give their lines with --scene or --line.")
    timelines = tracks.timelines(drawn, **viewpoint)
    if len(timelines) > 1:
        raise UsageError(f"Choose the --camera that was counted: {', '.join(t.camera for t in timelines)}.")
    (timeline,) = timelines
    if len({row.camera for row in truth.rows}) > 1:
        truth = replace(truth, rows=tuple(row for row in truth.rows if row.camera == timeline.camera))
    events = tracks.events(drawn, **viewpoint).filter(pc.field("covered"))

    def covered_s(*lines: Line) -> tuple[Interval, ...]:
        return in_sight(timeline, *lines).covered_s

    times_s = truth.times_s(timeline.zero, timeline.seconds_at)
    compared = compare_counts(events, truth, tracks.classes, drawn, times_s, covered_s, timeline.extent_s)
    if not len(compared.drop_null()):
        raise OtifError(f"No row of {truth.path} is for a time that the run's video covers in full.")
    return compared
