"""The run folder: a manifest, the tracks, the plans, and the detections that the tracks were made from."""

import hashlib
import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from otif.records.errors import OtifError
from otif.records.points import TrackPoints
from otif.store.files import PARTIAL_SUFFIX
from otif.store.folder import Folder, RemoteFolder, as_folder
from otif.store.manifest import MANIFEST, KeptPlan, Manifest
from otif.store.tables import TRACKS, tracks_table

if TYPE_CHECKING:
    from otif.store.plan import Plan

log = logging.getLogger(__name__)

TRACKS_FILE = "tracks.parquet"
SCENE_FILE = "scene.toml"
DETECTIONS_FOLDER = "detections"
INDEXES_FOLDER = "indexes"
_PLANS_FOLDER = "plans"
_GROWING = "growing.json"
_REVIEW = "review.json"
_ROWS_PER_GROUP = 1 << 16


class Claim:
    """A run that this process alone may write."""

    def __init__(self, folder: Folder, earlier: Manifest | None, is_finished: bool) -> None:
        self.folder = folder
        self.earlier = earlier
        """What the last writer noted, if its work is carried on."""
        self._is_finished = is_finished

    def note(self, manifest: Manifest) -> None:
        """Keeps what was decided, for the next writer. A finished run stays readable while it grows."""
        manifest.save(self.folder, _GROWING if self._is_finished else MANIFEST)

    def keep(self, plan: "Plan") -> KeptPlan:
        content = [plan.findings.model_dump_json().encode(), *plan.models.values()]
        name = f"{_PLANS_FOLDER}/{hashlib.sha256(b''.join(content)).hexdigest()[:16]}.plan"
        with self.folder.replacing(name) as partial:
            plan.save(partial)
        return KeptPlan(file=name, setting=plan.setting)

    @contextmanager
    def write_tracks(self, noted: Manifest) -> Iterator["TrackWriter"]:
        with write_tracks(self.folder, noted.job.classes) as writer:
            yield writer
            if self._is_finished:  # The old manifest does not describe the new tracks.
                writer.flush()
                noted.save(self.folder)

    def finish(self, manifest: Manifest) -> None:
        manifest.save(self.folder)
        self.folder.remove(_GROWING)
        for name in set(self.folder.names(_PLANS_FOLDER)) - {plan.file for plan in manifest.plans.values()}:
            self.folder.remove(name)


@contextmanager
def claim_run(
    run: Folder | str | PathLike[str], started: Manifest, overwrite: bool, keeps_plans: bool = True
) -> Iterator[Claim]:
    """A run that is there is carried on if it is of the same job; with `overwrite`, only if it is unfinished.

    Without `keeps_plans`, a run in which a camera has a plan is of another job.
    """
    folder = as_folder(run)
    check_run_directory(folder)
    with folder.locked():
        stored, earlier = read_manifests(folder)
        has_work = TRACKS_FILE in folder.names() or folder.names(DETECTIONS_FOLDER)
        if stored and earlier and (has_work or earlier.plans):
            obstacle = find_resume_conflict(stored, earlier, started, keeps_plans)
            if obstacle and not overwrite:
                raise OtifError(
                    f"{folder} {obstacle}; choose another folder, or replace it with --overwrite."
                )
            if not (overwrite and (obstacle or stored.complete)):
                yield Claim(folder, earlier, stored.complete)
                return
        if earlier:  # In this order, what a kill leaves is still a part of the old run.
            earlier.but(complete=False).save(folder)
            for name in (_GROWING, TRACKS_FILE, _REVIEW, *folder.names(DETECTIONS_FOLDER)):
                folder.remove(name)
            if SCENE_FILE in folder.names() and _file_names(earlier).isdisjoint(_file_names(started)):
                _set_scene_aside(folder)
        started.save(folder)
        yield Claim(folder, None, False)


def check_run_directory(directory: Folder) -> None:
    """Raise `OtifError` unless `directory` is a run, empty or absent."""
    if MANIFEST not in (names := directory.names()) and not all(map(_is_litter, names)):
        raise OtifError(f"{directory} holds other files and is not a run; choose a new or empty folder.")


def read_manifests(folder: Folder) -> tuple[Manifest | None, Manifest | None]:
    """The one that readers see, and the last writer's. They differ while a finished run grows."""
    if MANIFEST not in (names := folder.names()):
        return None, None
    stored = Manifest.load(folder)
    return stored, Manifest.load(folder, _GROWING) if stored.complete and _GROWING in names else stored


def _file_names(manifest: Manifest) -> set[str]:
    return {PureWindowsPath(entry.path).name for entry in manifest.inputs}  # It splits at either slash.


def _set_scene_aside(folder: Folder) -> None:
    """Queries would else apply it unasked to what may be another place."""
    scene = folder.read(SCENE_FILE)
    folder.write(name := f"scene-{hashlib.sha256(scene).hexdigest()[:8]}.toml", scene)
    folder.remove(SCENE_FILE)
    log.warning("The %s in %s was drawn for other video; it is now %s.", SCENE_FILE, folder, name)


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name in (MANIFEST + PARTIAL_SUFFIX, "desktop.ini", "Thumbs.db")


def find_resume_conflict(
    stored: Manifest, earlier: Manifest, started: Manifest, keeps_plans: bool
) -> str | None:
    """Return why `started` cannot resume the run with the manifests `stored` and `earlier`, or None if it can."""
    if stored.job != started.job:
        if (old := stored.job.setting) and (new := started.job.setting):
            if old.detector != new.detector:
                return f"holds a run with the detector {old.detector}, not {new.detector}"
            if old.threshold != new.threshold:
                return f"holds a run with another threshold ({old.threshold or 'the default'})"
            if old == new and stored.job.detector_digest != started.job.detector_digest:
                return f"holds a run with another version of the detector {old.detector} or of its recipe"
        return "holds a run with other classes, times or settings"
    errors = {entry.path: entry.error for entry in started.inputs}
    for entry in stored.inputs:
        is_left_out = entry.path not in errors
        if entry.frame_size and (is_left_out or (errors[entry.path] and entry.frames_looked_at)):
            return f"holds tracks of {entry.path}, which is not among the readable inputs"
    return "holds tuned plans" if earlier.plans and not keeps_plans else None


class TrackWriter:
    """Numbers tracks from 1 across all inputs, and keeps each within one row group."""

    def __init__(self, parquet: pq.ParquetWriter, classes: Sequence[str]) -> None:
        self.track_count = 0
        self._parquet, self._classes = parquet, classes
        self._pending: list[pa.Table] = []
        self._pending_rows = 0

    def add(
        self, inputs: int | NDArray, points: TrackPoints, camera: str = "", keep_ids: bool = False
    ) -> None:
        """Whole tracks, with the number of one input for all points or for each."""
        if not len(points):
            return
        count = len(points.starts) - 1
        numbered = points if keep_ids else points.renumbered(self.track_count + 1 + np.arange(count))
        self.track_count += count
        self._pending.append(tracks_table(numbered, inputs, self._classes, camera))
        self._pending_rows += len(points)
        if self._pending_rows >= _ROWS_PER_GROUP:
            self.flush()

    def flush(self) -> None:
        if self._pending:
            table = pa.concat_tables(self._pending).unify_dictionaries()
            self._parquet.write_table(table, row_group_size=self._pending_rows)
        self._pending, self._pending_rows = [], 0


@contextmanager
def write_tracks(run: Path | Folder, classes: Sequence[str]) -> Iterator[TrackWriter]:
    with (
        as_folder(run).replacing(TRACKS_FILE) as partial,
        partial.open("wb") as file,
        pq.ParquetWriter(file, TRACKS, use_dictionary=["camera", "input", "track", "class"]) as parquet,
    ):
        writer = TrackWriter(parquet, classes)
        yield writer
        writer.flush()


def read_tracks(
    run: Path, columns: list[str] | None = None, inputs: Collection[int] | None = None
) -> Iterator[pa.Table]:
    """Tables of whole tracks, in bounded memory; at least one. Those with no point in `inputs` may be left out."""
    try:
        with pq.ParquetFile(run / TRACKS_FILE) as file:
            groups = list(range(file.num_row_groups))
            if inputs is not None:
                column, first, last = TRACKS.names.index("input"), min(inputs), max(inputs)
                ranges = (file.metadata.row_group(group).column(column).statistics for group in groups)
                groups = [n for n, held in enumerate(ranges) if held.min <= last and first <= held.max]
            if not groups:
                yield TRACKS.empty_table().select(columns or TRACKS.names)
            yield from (file.read_row_group(group, columns) for group in groups)
    except (OSError, pa.ArrowInvalid) as error:
        raise OtifError(
            f"{run / TRACKS_FILE} is missing or damaged; run the same extraction again."
        ) from error


def read_plans(run: Path) -> "dict[str, Plan]":
    """By camera, for those that have one."""
    from otif.store.plan import Plan

    kept = Manifest.load(run).plans
    plans = {name: Plan.load(run / name) for name in {plan.file for plan in kept.values()}}
    return {camera: plans[plan.file] for camera, plan in kept.items()}


def fetch_run(uri: str, target: Path) -> None:
    """Copies all that answers are made from."""
    folder = RemoteFolder(uri)
    manifest = Manifest.load(folder)
    if not manifest.complete:
        raise OtifError(f"{folder} is not finished; run the same extraction again to carry on.")
    for name in {
        TRACKS_FILE,
        *{SCENE_FILE}.intersection(folder.names()),
        *(plan.file for plan in manifest.plans.values()),
    }:
        folder.fetch(name, target / name)
    manifest.save(target)
