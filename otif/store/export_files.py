"""A run's tracks, file by file. A track that runs on into the next file is cut at the join."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from otif.records.points import TrackPoints
from otif.store.manifest import Input, Manifest
from otif.store.run import read_tracks
from otif.store.tables import points_in


def points_by_input(run: Path, manifest: Manifest) -> Iterator[tuple[int, TrackPoints]]:
    """Every readable input once, as soon as its last point has been read."""
    last_group = {number: 0 for number, entry in enumerate(manifest.inputs) if entry.frame_size}
    for group, table in enumerate(read_tracks(run, ["input"])):
        last_group |= dict.fromkeys(table["input"].unique().to_pylist(), group)
    parts: dict[int, list[TrackPoints]] = defaultdict(list)
    for group, table in enumerate(read_tracks(run)):
        points = points_in(table, manifest.job.classes)
        points, inputs = _with_joins(points, table["input"].to_numpy(), manifest.inputs)
        for number in np.unique(inputs).tolist():
            parts[number].append(points.take(inputs == number))
        for number in (number for number, last in last_group.items() if last == group):
            yield number, TrackPoints.concatenate(parts.pop(number, []))


def _with_joins(
    points: TrackPoints, inputs: NDArray, entries: Sequence[Input]
) -> tuple[TrackPoints, NDArray]:
    """Adds a point on the last frame before each join and on the first after it."""
    added, places = [], []
    for row in np.flatnonzero((np.diff(inputs) != 0) & (np.diff(points.track) == 0)).tolist():
        before, after = entries[inputs[row]], entries[inputs[row + 1]]
        ends_s = points.time_s[row : row + 2] + np.array([before.offset_s, after.offset_s])
        first_read = (
            round(after.covered_s[0][0] * after.frame_count / after.duration_s) if after.covered_s else 0
        )
        for near, entry, frame in ((row, before, before.frame_count - 1), (row + 1, after, first_read)):
            if (frame > points.frame[near]) if near == row else (frame < points.frame[near]):
                time_s = (
                    points.time_s[near] + (frame - points.frame[near]) * entry.duration_s / entry.frame_count
                )
                box = [
                    np.interp(time_s + entry.offset_s, ends_s, side) for side in points.boxes[row : row + 2].T
                ]
                point = points.take(np.array([near]))
                point.frame[0], point.time_s[0], point.boxes[0] = frame, time_s, box
                added.append((near, point))
                places.append(row + 0.5)
    order = np.argsort([*range(len(points)), *places], kind="stable") if added else slice(None)
    inputs = np.append(inputs, inputs[[near for near, _ in added]])
    return TrackPoints.concatenate([points, *(point for _, point in added)]).take(order), inputs[order]
