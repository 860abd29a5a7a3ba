"""The pages, the report and the video that show a run. Each is of one camera."""

import logging
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from otif.api.tracks import SceneLike, Tracks, Viewpoint, as_scene
from otif.query.bins import Every, length_s
from otif.query.camera import cameras_of
from otif.records.errors import UsageError
from otif.records.scene import Scene
from otif.report.footage import fitted
from otif.report.study import Study
from otif.store.files import replacing
from otif.store.run import SCENE_FILE, read_plans

if TYPE_CHECKING:
    from otif.report.server import Page

log = logging.getLogger(__name__)

REPORT_FILE = "report.html"
_PROPOSED = "The lines and movements were proposed from the tracks, with the top of the picture for north."

File = str | PathLike[str]


def propose_scene(tracks: Tracks, path: File | None = None, *, camera: str | None = None) -> Scene:
    """Lines and movements from the tracks. With `path` they are added to that file, which must have no lines."""
    from otif.report.proposal import HEADING
    from otif.report.scene_file import update_scene_file

    study = _study(tracks, _scene_in(Path(path), camera) if path else Scene(), {"camera": camera})
    if study.scene.lines:
        raise UsageError(f"{path} has lines already; choose another file, or propose on the page.")
    scene = _proposed(study)
    if path:
        update_scene_file(Path(path), scene, HEADING)
    return scene


def edit_scene(
    tracks: Tracks, path: File | None = None, *, camera: str | None = None, port: int = 0
) -> "Page":
    """Starts to serve the page on which the scene in `path` is drawn."""
    from otif.report.editor import editor_app
    from otif.report.server import Page

    file = Path(path or tracks.path / SCENE_FILE)
    return Page(editor_app(_study(tracks, _scene_in(file, camera), {"camera": camera}), file), port)


def review(
    tracks: Tracks,
    scene: SceneLike = None,
    *,
    intervals: int = 8,
    interval_s: float = 60,
    seed: int | None = None,
    port: int = 0,
    **viewpoint: Unpack[Viewpoint],
) -> "Page":
    """Starts to serve the page on which random intervals are counted by hand. The counts are kept in the run.

    A review that was begun goes on, with intervals of its own length, and grows to the number asked for.
    """
    from otif.report.hand_counts import drawn_review, save_review
    from otif.report.review import review_app
    from otif.report.server import Page

    study = _with_lines(tracks, scene, viewpoint)[0]
    drawn = drawn_review(study, intervals, interval_s, seed)
    study.footage.check(drawn.intervals[0].time_s[0])
    save_review(study, drawn)
    return Page(review_app(study, drawn), port)


def report(
    tracks: Tracks,
    path: File | None = None,
    scene: SceneLike = None,
    *,
    every: Every | None = None,
    title: str | None = None,
    note: str | None = None,
    **viewpoint: Unpack[Viewpoint],
) -> Path:
    """Writes the study as one HTML file that works offline, and returns its path.

    Args:
        scene: By default the run's `scene.toml`, or else a proposal.
        every: The length of a bin; by default 15 minutes, or less for under an hour of video.
        note: Stands out at the top.
    """
    from otif.report.document import report_html

    file = _named(Path(path or tracks.path / REPORT_FILE), ".html", ".htm")
    study, is_proposed = _with_lines(tracks, scene, viewpoint)
    plan, camera = read_plans(tracks.path).get(study.timeline.camera), study.timeline.camera
    notes = [text for text in (note, is_proposed and _PROPOSED) if text]
    every_s = None if every is None else length_s(every)
    html = report_html(
        study, plan.findings if plan else None, every_s, title or camera or tracks.path.name, notes
    )
    with replacing(file) as partial:
        partial.write_text(html, "utf-8", "backslashreplace")
    return file


def render(
    tracks: Tracks,
    path: File,
    scene: SceneLike = None,
    *,
    from_s: float = 0.0,
    until_s: float | None = None,
    longest_px: int = 1280,
    progress: Callable[[float, float], None] = lambda done_s, total_s: None,
    **viewpoint: Unpack[Viewpoint],
) -> Path:
    """Writes an MP4 of the covered video with boxes, lines and running counts, and returns its path.

    `from_s` and `until_s` count from the camera's first frame, across its files.
    """
    from otif.report.film import shots_with_lines, with_counts, write_film

    file = _named(Path(path), ".mp4")
    if any(file.resolve() == Path(entry.path).resolve() for entry in tracks.manifest.inputs):
        raise UsageError(f"{path} is one of the run's own videos; choose another name.")
    if longest_px < 64:
        raise UsageError(f"The longer side needs 64 pixels or more, not {longest_px}.")
    study = _with_lines(tracks, scene, viewpoint)[0]
    first_s, last_s = study.timeline.extent_s
    from_s, until_s = max(from_s, first_s), min(np.inf if until_s is None else until_s, last_s)
    size = fitted(study.camera.frame_size, longest_px)
    shots = with_counts(shots_with_lines(study, from_s, until_s, size), study, from_s, until_s, size)
    write_film(
        shots, file, size, study.fps, "superfast", lambda time_s: progress(time_s - from_s, until_s - from_s)
    )
    return file


def _named(path: Path, *endings: str) -> Path:
    """Keeps a slip of the hand from replacing a scene or a video."""
    if path.suffix.lower() not in endings:
        raise UsageError(f"The file's name must end in {endings[0]}, and {path.name} does not.")
    return path


def _scene_in(path: Path, camera: str | None) -> Scene:
    scene = Scene.load(path) if _named(path, ".toml").exists() else Scene()
    if camera and scene.camera not in (None, camera):
        raise UsageError(
            f"{path} is the scene of {scene.camera!r}; name another for {camera!r} with --scene."
        )
    return scene


def _study(tracks: Tracks, scene: Scene, viewpoint: Viewpoint) -> Study:
    cameras = cameras_of(tracks.path, tracks.manifest, scene, **viewpoint)
    if len(cameras) > 1:
        names = ", ".join(repr(camera.timeline.camera) for camera in cameras[:10])
        raise UsageError(f"The run has {len(cameras)} cameras; choose one with --camera, such as {names}.")
    if len({entry.camera for entry in tracks.manifest.inputs if entry.frame_size}) > 1 and not scene.camera:
        scene = scene.but(camera=cameras[0].timeline.camera)
    return Study(replace(cameras[0], scene=scene), tracks.manifest)


def _with_lines(tracks: Tracks, given: SceneLike, viewpoint: Viewpoint) -> tuple[Study, bool]:
    """Also tells whether they had to be proposed."""
    study = _study(
        tracks,
        _scene_in(tracks.path / SCENE_FILE, viewpoint.get("camera")) if given is None else as_scene(given),
        viewpoint,
    )
    if study.scene.count_lines:
        return study, False
    proposed = _proposed(study)
    log.info("%s `otif scene` shows and changes them.", _PROPOSED)
    return Study(replace(study.camera, scene=proposed), tracks.manifest), True


def _proposed(study: Study) -> Scene:
    from otif.report.proposal import propose

    return propose(study.sample.points, study.camera.classes, study.camera.frame_size, study.scene)
