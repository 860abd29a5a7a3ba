"""Writes a run's tracks, or the tables of a study, for other programs."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otif.api.tracks import SceneLike, Tracks, Viewpoint
from otif.query.bins import Every, length_s
from otif.query.interpolate import every_frame
from otif.query.survey import By
from otif.query.timeline import Timeline
from otif.records.errors import UsageError
from otif.records.intervals import total_s
from otif.records.scene import Scene
from otif.store.csv_text import csv_text
from otif.store.export import write_long_csv, write_mot
from otif.store.export_files import points_by_input
from otif.store.export_utdf import utdf_text
from otif.store.files import replacing
from otif.store.run import read_tracks
from otif.store.tables import named
from otif.video.files import VIDEO_SUFFIXES

log = logging.getLogger(__name__)

FORMATS = ("csv", "excel", "mot", "utdf")
TABLES = (
    "tracks",
    "files",
    "counts",
    "movements",
    "volumes",
    "peaks",
    "events",
    "quality",
    "zones",
    "speeds",
)
STUDY_BIN = "15min"

_BY_SUFFIX = {".csv": "csv", ".xlsx": "excel", ".utdf": "utdf"}
_MOT_SUFFIXES = ("", ".txt", ".mot")
_NEVER_WRITTEN = (".toml", ".json", ".parquet", ".onnx", ".plan", ".html", ".ini")


def export(
    tracks: Tracks,
    path: str | PathLike[str],
    format: str | None = None,
    scene: SceneLike = None,
    *,
    table: str | None = None,
    every: Every | None = None,
    by: By = "class",
    intersection: int = 1,
    partial: bool = False,
    **viewpoint: Unpack[Viewpoint],
) -> None:
    """Writes one of `FORMATS`, by default the one that `path` is named like.

    csv holds one of `TABLES`, and excel all that the scene allows. With several inputs, mot makes a folder
    of files. `intersection` and `partial` are for utdf: its INTID, and whether to fill bins that lack video.
    The run's own scene stands in for `scene`, except in a csv with neither `table` nor `every`.
    """
    path = Path(path)
    format = (format or _format_of(path, bool(scene))).lower().replace("xlsx", "excel")
    for kind, name, names in (("format", format, FORMATS), ("table", table or "tracks", TABLES)):
        if name not in names:
            raise UsageError(f"Unknown {kind} {name!r}; there are {', '.join(names)}.")
    if table and format not in ("csv", "excel"):
        raise UsageError("--table goes with the formats csv and excel.")
    if every and format == "mot":
        raise UsageError("--every is for counts, and the format mot holds tracks.")
    wants_counts = scene or every or format in ("excel", "utdf") or table not in (None, "tracks")
    drawn = tracks.scene(scene, viewpoint.get("camera")) if wants_counts else Scene()
    if every and not (drawn.count_lines or drawn.zones or table == "zones"):
        raise UsageError("--every is for counts, which need --scene or --line.")
    _check_target(tracks, path, format)
    tables = _Tables(tracks, drawn, every, by, viewpoint)
    if format == "mot":
        _write_mot_files(tracks, path, tables.inputs)
    elif format == "utdf":
        if len(tables.timelines) > 1:
            raise UsageError("A UTDF file is for one junction; choose its --camera.")
        movements = tracks.movements(drawn, every or STUDY_BIN, **viewpoint)
        motor_classes = [each.name for each in drawn.resolve_classes(tracks.classes) if each.is_motor_vehicle]
        movements = movements.filter(pc.is_in(movements["class"], pa.array(motor_classes, pa.string())))
        _write_text(utdf_text(movements, length_s(every or STUDY_BIN), intersection, partial), path)
    elif format == "excel":
        from otif.store.export_excel import write_excel

        write_excel({name: tables.parts(name) for name in ([table] if table else tables.names())}, path)
    elif (name := table or tables.names()[0]) == "tracks":
        write_long_csv(tables.parts(name), path)
        if not table:
            log.info("%s holds the tracks' points. For counts, give --table or --every.", path)
    else:
        _write_text(csv_text(*tables.parts(name)), path)


@dataclass(frozen=True)
class _Tables:
    tracks: Tracks
    scene: Scene
    every: Every | None
    by: By
    viewpoint: Viewpoint

    @cached_property
    def timelines(self) -> list[Timeline]:
        return self.tracks.timelines(self.scene, **self.viewpoint)

    @cached_property
    def inputs(self) -> list[int]:
        return [number for timeline in self.timelines for number in timeline.inputs]

    def names(self) -> list[str]:
        """The tables that the scene allows, the chief one first."""
        scene = self.scene
        clocked = all(timeline.zero for timeline in self.timelines)
        allowed = {
            "movements": scene.movements,
            "volumes": scene.movements,
            "counts": scene.count_lines,
            "peaks": scene.lines and clocked,
            "speeds": scene.lines and scene.ground,
            "zones": scene.zones,
            "events": scene.count_lines,
            "quality": scene.count_lines,
        }
        return [*([name for name, present in allowed.items() if present] or ["tracks"]), "files"]

    def parts(self, name: str) -> Iterable[pa.Table]:
        tracks, scene, every, by, viewpoint = self.tracks, self.scene, self.every, self.by, self.viewpoint
        if name == "tracks":
            return self._points()
        queries = {
            "files": self._files,
            "counts": lambda: tracks.counts(scene, every, by, **viewpoint),
            "movements": lambda: tracks.movements(scene, every, by, **viewpoint),
            "volumes": lambda: tracks.volumes(scene, every, **viewpoint),
            "peaks": lambda: tracks.peak_hours(scene, STUDY_BIN, **viewpoint),
            "events": lambda: tracks.events(scene, **viewpoint),
            "quality": lambda: tracks.quality(scene, by, **viewpoint),
            "zones": lambda: tracks.occupancy(scene, every, by, **viewpoint),
            "speeds": lambda: tracks.speeds(scene, by, **viewpoint),
        }
        return [queries[name]()]

    def _points(self) -> Iterator[pa.Table]:
        files = [entry.path for entry in self.tracks.manifest.inputs]
        for table in read_tracks(self.tracks.path):
            table = table.filter(np.isin(table["input"].to_numpy(), self.inputs))
            for i, field in enumerate(table.schema):
                if pa.types.is_floating(field.type):
                    digits = {"time_s": 4, "score": 3}.get(field.name, 2)
                    table = table.set_column(i, field.name, [table[i].to_numpy().astype(float).round(digits)])
            yield table.append_column("file", named(table["input"].to_numpy(), files))

    def _files(self) -> pa.Table:
        rows = [
            {
                "camera": entry.camera,
                "input": number,
                "file": entry.path,
                "duration_s": round(entry.duration_s, 2),
                **{
                    kind: round(total_s(getattr(entry, kind)), 2)
                    for kind in ("covered_s", "missing_s", "unusable_s")
                },
                "shifts": len(entry.shifts),
                "problem": entry.problem or "",
            }
            for number, entry in enumerate(self.tracks.manifest.inputs)
            if number in self.inputs or not entry.frame_size
        ]
        return pa.Table.from_pylist(rows)


def _format_of(path: Path, has_scene: bool) -> str:
    """Someone who gives a scene wants counts, whatever the file is named."""
    suffix = path.suffix.lower()
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if suffix in _MOT_SUFFIXES and not has_scene:
        return "mot"
    raise UsageError(
        f"The name {path.name} does not tell the format; end it in .csv or .xlsx, or give --format."
    )


def _check_target(tracks: Tracks, path: Path, format: str) -> None:
    """An earlier export is replaced, but never what a run is made of or from."""
    suffixes = {path.suffix.lower(), path.resolve().suffix.lower()}
    if suffixes & {*VIDEO_SUFFIXES, *_NEVER_WRITTEN}:
        kind = "a video" if suffixes & {*VIDEO_SUFFIXES} else "a file of another kind"
        raise UsageError(f"{path} is named like {kind}; choose a name such as tracks.txt or counts.csv.")
    if (format == "excel") != (path.suffix.lower() == ".xlsx") and (path.suffix or format == "excel"):
        raise UsageError(
            f"The format excel, and no other, goes with a name that ends in .xlsx, not {path.name}."
        )
    if str(path.resolve()) in (entry.path for entry in tracks.manifest.inputs):
        raise UsageError(f"{path} is an input of this run; choose another name.")
    if path.is_dir() and format != "mot":
        raise UsageError(f"{path} is a folder; name a file.")


def _write_text(text: str, path: Path) -> None:
    with replacing(path) as partial:
        partial.write_bytes(text.encode())


def _write_mot_files(tracks: Tracks, path: Path, inputs: list[int]) -> None:
    in_folder = len(inputs) > 1 or path.is_dir()
    if in_folder and path.exists() and not path.is_dir():
        raise UsageError(
            f"The run has {len(inputs)} videos, each of which gets a file, so {path} must be a folder."
        )
    for number, points in points_by_input(tracks.path, tracks.manifest):
        if number in inputs:
            name = f"{number}-{Path(tracks.manifest.inputs[number].path).stem}.txt"
            write_mot(every_frame(points), path / name if in_folder else path)
