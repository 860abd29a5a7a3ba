"""One camera of a run, as a scene sees it: in its first view, and on its timeline."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from otif.query.columns import texts
from otif.query.timeline import Timeline, timeline_of
from otif.records.classes import COUNTED_CLASSES, ObjectClass, find_standard_name, select_classes
from otif.records.clocks import as_clock
from otif.records.cores import usable_cores
from otif.records.errors import OtifError, UsageError
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.records.scene import Scene, zone_named
from otif.records.toml_file import suggestion
from otif.records.view import moved
from otif.store.manifest import Input, Manifest
from otif.store.run import read_tracks
from otif.store.tables import points_in

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_MAX_THREADS = 4
_EDGE_PX = 2
_MAX_LISTED_CLASSES = 10


@dataclass(frozen=True)
class Batch:
    """Whole tracks."""

    points: TrackPoints
    """Boxes are in the first view, and times on the timeline. Frames are those of each point's file."""
    inputs: NDArray[np.int32]
    as_seen: NDArray[np.float32]
    frame_size: Size

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return self.points.starts

    def users_at(self, rows: NDArray) -> NDArray[np.int64]:
        """Which of the batch's tracks each row belongs to."""
        return np.searchsorted(self.starts, rows, side="right") - 1

    def measurable(self, rows: NDArray | slice) -> NDArray[np.bool_]:
        """Detected, and not cut by the picture's edge, where a box is smaller and slower than its object."""
        left, top, right, bottom = self.as_seen[rows].T
        width, height = self.frame_size
        inside = (
            (left > _EDGE_PX) & (top > _EDGE_PX) & (right < width - _EDGE_PX) & (bottom < height - _EDGE_PX)
        )
        return inside & ~self.points.inferred[rows]


@dataclass(frozen=True)
class Camera:
    run: Path
    classes: tuple[str, ...]
    scene: Scene
    timeline: Timeline

    @cached_property
    def frame_size(self) -> Size:
        return max(entry.frame_size for entry in self.timeline.inputs.values() if entry.frame_size)

    @cached_property
    def remembered(self) -> dict:
        """What a pass over the tracks found. A report asks for the same crossings eight times."""
        return {}

    @cached_property
    def object_classes(self) -> list[ObjectClass]:
        """What each of `classes` counts as in this scene."""
        return self.scene.resolve_classes(self.classes)

    @cached_property
    def motor_vehicle_mask(self) -> NDArray[np.bool_]:
        """Indexed by label."""
        return np.array([each.is_motor_vehicle for each in self.object_classes], bool)

    @cached_property
    def _logged_warnings(self) -> set[str]:
        return set()

    def describe_unknown_classes(self) -> str | None:
        """Return a warning that names the classes that are in neither the class table nor the scene's aliases."""
        if not (names := [repr(each.name) for each in self.object_classes if not each.is_known]):
            return None
        listed = ", ".join(names[:_MAX_LISTED_CLASSES]) + " and more" * (len(names) > _MAX_LISTED_CLASSES)
        return (
            f"Unknown classes count as motor vehicles that are not heavy, and not on crosswalks: {listed}. "
            "Map each under [class_aliases] in the scene."
        )

    def warn_about_unknown_classes(self) -> None:
        """Log `describe_unknown_classes` once, for a query whose result depends on what the classes mean."""
        if (warning := self.describe_unknown_classes()) and warning not in self._logged_warnings:
            self._logged_warnings.add(warning)
            log.warning("%s", warning)

    def table(self, columns: dict[str, pa.Array | NDArray]) -> pa.Table:
        rows = len(next(iter(columns.values())))
        return pa.table({"camera": pa.repeat(self.timeline.camera, rows), **columns})

    def files(self, inputs: NDArray) -> pa.Array:
        known = self.timeline.inputs
        return texts([known[n].path if n in known else None for n in range(max(known) + 1)], inputs)

    def scan(self, measure: Callable[[Batch], Result]) -> Iterator[Result]:
        """In the order of the tracks, on a few threads and in bounded memory; at least one result."""
        threads = min(usable_cores(), _MAX_THREADS)
        pending: deque[Future[Result]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for table in read_tracks(self.run, inputs=self.timeline.inputs):
                pending.append(pool.submit(lambda table: measure(self._batch(table)), table))
                if len(pending) > threads:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)

    def _batch(self, table: pa.Table) -> Batch:
        inputs, own = table["input"].to_numpy(), self.timeline.inputs
        present = range(inputs.min(), inputs.max() + 1) if len(inputs) else range(0)
        if not all(number in own for number in present):
            rows = np.flatnonzero(np.isin(inputs, list(own)))
            table, inputs = table.take(rows), inputs[rows]
        points = points_in(table, self.classes)
        time_s, views = points.time_s + self.timeline.offsets_s.take(inputs), self.timeline.views
        boxes = (
            moved(points.boxes, time_s, views.from_s, views.to_first_view)
            if len(views.from_s)
            else points.boxes
        )
        return Batch(replace(points, boxes=boxes, time_s=time_s), inputs, points.boxes, self.frame_size)


def cameras_of(
    run: Path,
    manifest: Manifest,
    scene: Scene,
    camera: str | None = None,
    start: datetime | str | None = None,
    time_zone: str | None = None,
) -> list[Camera]:
    inputs: dict[str, dict[int, Input]] = {}
    for number, entry in enumerate(manifest.inputs):
        if entry.frame_size:
            inputs.setdefault(entry.camera, {})[number] = entry
    if not inputs:
        raise OtifError(f"{run} holds no video that could be read.")
    listed = ", ".join(map(repr, list(inputs)[:10])) + " and more" * (len(inputs) > 10)
    if (chosen := scene.camera if camera is None else camera) is not None:
        if chosen not in inputs:
            raise UsageError(f"The run has no camera {chosen!r}, but {listed}; choose one with --camera.")
        if scene.camera in inputs and scene.camera != chosen:
            raise UsageError(
                f"The scene is that of {scene.camera!r}; name another for {chosen!r} with --scene."
            )
        inputs = {chosen: inputs[chosen]}
    if start and len(inputs) > 1:
        raise UsageError(f"A start time is that of one camera; choose among {listed} with --camera.")
    zone = zone_named(name) if (name := time_zone or scene.time_zone or manifest.timezone) else None
    clock = as_clock(start) if start else None
    cameras = [
        Camera(run, manifest.job.classes, scene, timeline_of(name, files, clock, zone))
        for name, files in inputs.items()
    ]
    _check_fits(scene, cameras)
    _check_groups(scene, manifest.job.classes)
    return cameras


def _check_groups(scene: Scene, classes: tuple[str, ...]) -> None:
    known = [*classes, *scene.class_aliases, *COUNTED_CLASSES]
    for group, names in scene.groups.items():
        for name in names:
            if not (find_standard_name(name) or select_classes(name, known)):
                raise UsageError(
                    f"Group {group!r} holds the unknown class {name!r}{suggestion(name, known)}."
                )


def _check_fits(scene: Scene, cameras: list[Camera]) -> None:
    """A shape that nothing could touch would give zeros that look like an answer."""
    sizes = {
        entry.frame_size
        for camera in cameras
        for entry in camera.timeline.inputs.values()
        if entry.frame_size
    }
    spelled = " or ".join(map(str, sorted(sizes)))
    if scene.frame_size and sizes != {scene.frame_size}:
        advice = "choose its camera with --camera" if scene.frame_size in sizes else "draw it again"
        raise UsageError(f"The scene was drawn on a {scene.frame_size} picture, not on {spelled}; {advice}.")
    shapes: dict[str, tuple] = {f"Line {line.name!r}": (line.start, line.end) for line in scene.lines}
    shapes |= {
        f"Area {area.name!r}": area.corners for area in (*scene.crosswalks, *scene.zones, *scene.ignored)
    }
    for name, corners in shapes.items():
        low, high = np.min(corners, axis=0), np.max(corners, axis=0)
        if high.max() <= 1 or high.min() < 0 or all((low > size).any() for size in sizes):
            raise UsageError(f"{name} is not on the {spelled} picture; give it in source pixels.")
