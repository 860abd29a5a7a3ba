"""The page on which a scene is drawn."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import get_args
from zoneinfo import available_timezones

import numpy as np
from flask import Flask, render_template, request
from pydantic import ValidationError

from otif.query.crossings import scene_crossings
from otif.query.movements import assign_movements
from otif.records.errors import OtifError, UsageError
from otif.records.record import cause_of
from otif.records.scene import Scene
from otif.records.scene_parts import ARMS, HEADINGS, Turn
from otif.report.colours import COLOURS, NO_COLOUR
from otif.report.picture import picture_of
from otif.report.proposal import HEADING, propose
from otif.report.scene_file import update_scene_file
from otif.report.server import new_app
from otif.report.study import Study


def editor_app(study: Study, path: Path) -> Flask:
    """A new file starts from a proposal."""
    app, picture = new_app(), picture_of(study)
    points, classes, size = study.sample.points, study.camera.classes, study.camera.frame_size

    def revision() -> str:
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else ""

    @app.get("/")
    def page() -> str:
        scene = Scene.load(path) if path.exists() else study.scene.but(frame_size=size)
        if not path.exists():
            with suppress(OtifError):
                scene = propose(points, classes, size, scene)
        given = {
            "scene": scene.model_dump(mode="json"),
            "revision": revision(),
            "size": size,
            "colours": COLOURS,
            "no_colour": NO_COLOUR,
            "approaches": HEADINGS,
            "arms": ARMS,
            "turns": get_args(get_args(Turn)[0]),
        }
        zones = sorted(available_timezones())
        return render_template(
            "scene.html", study=study, subject=path, picture=picture, given=given, time_zones=zones
        )

    @app.post("/count")
    def count() -> dict:
        scene = _checked(request.json)
        found = scene_crossings(points, scene, classes)
        made, none = assign_movements(found, scene), len(scene.movements)
        *movements, unassigned = np.bincount(made[made >= 0], minlength=none + 1).tolist()
        lines = np.bincount(found.line, minlength=len(scene.count_lines)).tolist()
        fits = (made >= 0) & (made < none)
        of_track = dict(zip(found.track[fits].tolist(), made[fits].tolist(), strict=True))
        return {
            "lines": lines[: len(scene.lines)],
            "crosswalks": lines[len(scene.lines) :],
            "movements": movements,
            "unassigned": unassigned,
            "trails": [of_track.get(track, -1) for track in picture.tracks],
        }

    @app.post("/propose")
    def proposal() -> dict:
        return propose(points, classes, size, _checked(request.json)).model_dump(mode="json")

    @app.post("/save")
    def save() -> dict:
        scene = _checked(request.json.get("scene"))
        if request.json.get("revision") != revision():
            raise OtifError(f"{path} was changed elsewhere; reload this page to go on from there.")
        update_scene_file(path, scene, HEADING)
        return {"revision": revision()}

    return app


def _checked(fields: object) -> Scene:
    try:
        return Scene.model_validate(fields)
    except ValidationError as error:
        raise UsageError(f"Cannot be saved yet ({cause_of(error).rstrip('.')}).") from None
