"""A finished run, and the questions that it answers.

Each query imports its module when it runs, since Numba is slow to import.
"""

import logging
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, Unpack

import pyarrow as pa
from pydantic import ValidationError

from otif.query.bins import Every
from otif.query.camera import Camera, cameras_of
from otif.query.columns import stacked
from otif.query.survey import By
from otif.query.timeline import Timeline
from otif.records.errors import OtifError, UsageError
from otif.records.line import Line
from otif.records.points import TrackPoints
from otif.records.record import cause_of
from otif.records.scene import Scene, Zone
from otif.records.scene_parts import Point
from otif.store import run as stored
from otif.store.manifest import Manifest
from otif.store.tables import points_in
from otif.video.files import is_address

log = logging.getLogger(__name__)


SceneLike = Scene | PathLike[str] | Line | str | Iterable[Line | str] | None
"""A scene, its file, or just lines, which may be written `NAME=x1,y1,x2,y2`. None is the run's own scene."""


class Viewpoint(TypedDict, total=False):
    """What every query takes."""

    camera: str | None
    """By default the scene's, or else each camera in turn. Cameras are never added together."""
    start: datetime | str | None
    """The clock at the camera's first frame, in place of what its files say."""
    time_zone: str | None
    """By default the scene's, or else the run's."""


class Scratch:
    """A temporary folder that lasts as long as this object."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="otif-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


class Tracks:
    """Made by `otif.extract` and `otif.open`. Results are Arrow tables."""

    def __init__(self, path: Path, scratch: Scratch | None = None) -> None:
        self.path = path.absolute()
        self.manifest = Manifest.load(path)
        self._scratch = scratch
        if not self.manifest.complete:
            raise OtifError(f"{path} is not finished; run the same extraction again to carry on.")

    def __len__(self) -> int:
        return self.manifest.track_count

    def __repr__(self) -> str:
        return f"<otif.Tracks: {len(self)} tracks in {self.path}>"

    @property
    def classes(self) -> tuple[str, ...]:
        return self.manifest.job.classes

    @property
    def unreadable(self) -> dict[str, str]:
        """The inputs that could not be read, each with the reason."""
        return {entry.path: entry.error for entry in self.manifest.inputs if entry.error}

    def table(self) -> pa.Table:
        """A row for each point of each track."""
        return pa.concat_tables(stored.read_tracks(self.path)).unify_dictionaries()

    def points(self, input_number: int = 0) -> TrackPoints:
        """The points that lie in one input, as NumPy arrays."""
        tables = stored.read_tracks(self.path)
        parts = (points_in(t, self.classes).take(t["input"].to_numpy() == input_number) for t in tables)
        return TrackPoints.concatenate(list(parts))

    def scene(self, given: SceneLike = None, camera: str | None = None) -> Scene:
        """The given one, or else the `scene.toml` in the run, unless it is for just some of what is asked about."""
        path = self.path / stored.SCENE_FILE
        if given is not None or not path.exists():
            return as_scene(given)
        own = Scene.load(path)
        asked = {camera} if camera else {entry.camera for entry in self.manifest.inputs if entry.frame_size}
        if own.camera and asked != {own.camera}:
            log.info("%s is used only with --camera %r.", path, own.camera)
            return Scene()
        return own

    def timelines(self, scene: SceneLike = None, **viewpoint: Unpack[Viewpoint]) -> list[Timeline]:
        """For each camera, where its files lie in time and what of them was seen."""
        return [camera.timeline for camera in self._cameras(scene, viewpoint)]

    def events(self, scene: SceneLike = None, **viewpoint: Unpack[Viewpoint]) -> pa.Table:
        """A row each time that the bottom centre of a box crosses a line, in order of time."""
        from otif.query.events import event_table

        return self._ask(scene, viewpoint, event_table)

    def counts(
        self,
        scene: SceneLike = None,
        every: Every | None = None,
        by: By = "class",
        **viewpoint: Unpack[Viewpoint],
    ) -> pa.Table:
        """Crossings for each line, class and direction, in all or in bins such as `every="15min"`."""
        from otif.query.counts import count_table

        return self._ask(scene, viewpoint, count_table, every, by)

    def movements(
        self,
        scene: SceneLike = None,
        every: Every | None = None,
        by: By = "class",
        **viewpoint: Unpack[Viewpoint],
    ) -> pa.Table:
        """Turning counts. A road user counts once, when it crosses its entry line."""
        from otif.query.counts import movement_table

        return self._ask(scene, viewpoint, movement_table, every, by)

    def volumes(
        self, scene: SceneLike = None, every: Every | None = None, **viewpoint: Unpack[Viewpoint]
    ) -> pa.Table:
        """The turning counts of motor vehicles, with a row for each bin and a column for each movement."""
        from otif.query.volumes import volume_table

        return self._ask(scene, viewpoint, volume_table, every)

    def peak_hours(
        self, scene: SceneLike = None, every: Every = "15min", **viewpoint: Unpack[Viewpoint]
    ) -> pa.Table:
        """The busiest full hour of each morning and afternoon, its factor and its share of heavy vehicles."""
        from otif.query.peaks import peak_table

        return self._ask(scene, viewpoint, peak_table, every)

    def quality(self, scene: SceneLike = None, by: By = "class", **viewpoint: Unpack[Viewpoint]) -> pa.Table:
        """How many tracks cross no line, make no movement, or are assigned to one."""
        from otif.query.counts import quality_table

        return self._ask(scene, viewpoint, quality_table, by)

    def occupancy(
        self,
        scene: SceneLike = None,
        every: Every | None = None,
        by: By = "class",
        **viewpoint: Unpack[Viewpoint],
    ) -> pa.Table:
        """Distinct road users, the mean number at a time and the mean stay, in the picture and in each zone."""
        from otif.query.occupancy import occupancy_table

        return self._ask(scene, viewpoint, occupancy_table, every, by)

    def stays(self, scene: SceneLike = None, **viewpoint: Unpack[Viewpoint]) -> pa.Table:
        """Each track's time in the picture and in each zone."""
        from otif.query.occupancy import stay_table

        return self._ask(scene, viewpoint, stay_table)

    def speeds(
        self,
        scene: SceneLike = None,
        by: By = "class",
        min_headway_s: float = 0,
        **viewpoint: Unpack[Viewpoint],
    ) -> pa.Table:
        """Speeds at each line. `min_headway_s` leaves out those who follow another more closely."""
        from otif.query.speeds import speed_table

        return self._ask(scene, viewpoint, speed_table, by, min_headway_s)

    def braking(
        self, scene: SceneLike = None, at_least_ms2: float = 3.4, **viewpoint: Unpack[Viewpoint]
    ) -> pa.Table:
        """A row each time that a road user slows by `at_least_ms2` metres a second each second."""
        from otif.query.speeds import braking_table

        return self._ask(scene, viewpoint, braking_table, at_least_ms2)

    def find(
        self,
        at_least: int | Mapping[str, int],
        scene: SceneLike = None,
        *,
        zone: str | Iterable[Point] | None = None,
        radius: float | None = None,
        centre: Point | None = None,
        limit: int = 25,
        spacing_s: float = 5.0,
        pictures: str | PathLike[str] | None = None,
        **viewpoint: Unpack[Viewpoint],
    ) -> pa.Table:
        """Each camera's best frames with so many objects, such as `10` or `{"bus": 3, "car": 3}`.

        `zone` is a name in the scene, or corners. With `radius`, in pixels, the objects lie that close to
        `centre`, or without one to any one of them. `pictures` is a folder in which to save the frames.
        """
        from otif.query.frames import FrameQuery, frame_table

        scene = self.scene(scene, viewpoint.get("camera"))
        query = FrameQuery(at_least, _as_zone(zone, scene), radius, centre, limit, spacing_s)
        if query.zone and not isinstance(zone, str):  # So that it is checked against the picture.
            scene = scene.but(zones=[query.zone], crosswalks=())
        found = self._ask(scene, viewpoint, frame_table, query)
        if pictures is None:
            return found
        from otif.query.pictures import save_pictures

        return save_pictures(found, self.manifest.inputs, Path(pictures))

    def export(self, path: str | PathLike[str], *arguments: Any, **options: Any) -> Any:
        """Writes tracks or counts for other programs; see `otif.api.export.export`."""
        from otif.api.export import export

        return export(self, path, *arguments, **options)

    def evaluate(self, truth: str | PathLike[str], *arguments: Any, **options: Any) -> Any:
        """Scores the run against true tracks or counts; see `otif.api.evaluate.evaluate`."""
        from otif.api.evaluate import evaluate

        return evaluate(self, truth, *arguments, **options)

    def report(self, path: str | PathLike[str] | None = None, scene: SceneLike = None, **options: Any) -> Any:
        """Writes the study as one HTML file; see `otif.api.pages.report`."""
        from otif.api.pages import report

        return report(self, path, scene, **options)

    def render(self, path: str | PathLike[str], scene: SceneLike = None, **options: Any) -> Any:
        """Writes the video with boxes, lines and running counts; see `otif.api.pages.render`."""
        from otif.api.pages import render

        return render(self, path, scene, **options)

    def _cameras(self, scene: SceneLike, viewpoint: Viewpoint) -> list[Camera]:
        return cameras_of(self.path, self.manifest, self.scene(scene, viewpoint.get("camera")), **viewpoint)

    def _ask(
        self, scene: SceneLike, viewpoint: Viewpoint, query: Callable[..., pa.Table], *arguments: Any
    ) -> pa.Table:
        return stacked([query(camera, *arguments) for camera in self._cameras(scene, viewpoint)])


def open(run: str | PathLike[str]) -> Tracks:
    """Opens the folder that `extract` wrote. One in object storage is copied to a temporary folder."""
    if not is_address(run):
        return Tracks(Path(run))
    scratch = Scratch()
    stored.fetch_run(str(run), scratch.path)
    return Tracks(scratch.path, scratch)


def as_scene(given: SceneLike) -> Scene:
    if given is None or isinstance(given, Scene):
        return given or Scene()
    if isinstance(given, PathLike) or (isinstance(given, str) and given.lower().endswith(".toml")):
        return Scene.load(given)
    lines = [given] if isinstance(given, Line | str) else given
    try:
        return Scene(lines=tuple(Line.parse(line) if isinstance(line, str) else line for line in lines))
    except ValidationError as error:
        raise UsageError(f"Cannot use these lines ({cause_of(error)}).") from None


def _as_zone(given: str | Iterable[Point] | None, scene: Scene) -> Zone | None:
    if given is None:
        return None
    if not isinstance(given, str):
        try:
            return Zone(name="polygon", corners=tuple(given))
        except ValidationError as error:
            raise UsageError(f"Cannot use this polygon ({cause_of(error)}).") from None
    zones = {zone.name: zone for zone in (*scene.zones, *scene.crosswalks)}
    if given not in zones:
        raise UsageError(
            f"The scene has no zone {given!r}, but {', '.join(map(repr, zones)) or 'none at all'}."
        )
    return zones[given]
