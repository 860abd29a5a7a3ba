"""The list of crossings, from which every count adds up."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from otif.query.camera import Batch, Camera
from otif.query.columns import Rows, rounded, take, texts
from otif.query.crossings import Crossings, scene_crossings
from otif.query.motion import speeds_kmh
from otif.query.movements import NO_MOVEMENT, assign_movements
from otif.query.sight import in_sight
from otif.query.survey import Users, survey
from otif.query.timeline import Timeline
from otif.records.errors import UsageError
from otif.records.ground import fit_ground

DIRECTIONS = ("forward", "backward")


def find_events(camera: Camera, sizes: bool = True, speeds: bool = False) -> tuple[Users, Rows]:
    """In no order. Times are on the timeline. The arrays are shared, so leave them as they are."""
    for (has_sizes, has_speeds), found in camera.remembered.items():
        if has_sizes >= sizes and has_speeds >= speeds:
            return found
    return camera.remembered.setdefault((sizes, speeds), _find_events(camera, sizes, speeds))


def _find_events(camera: Camera, sizes: bool, speeds: bool) -> tuple[Users, Rows]:
    scene, timeline = camera.scene, camera.timeline
    if not scene.count_lines:
        raise UsageError(
            "No line was given; draw some with `otif scene`, or give --scene or --line NAME=x1,y1,x2,y2."
        )
    if scene.movements or scene.crosswalks:
        camera.warn_about_unknown_classes()
    ground = fit_ground(scene.ground) if speeds and scene.ground else None

    def measure(batch: Batch) -> Rows:
        found = scene_crossings(batch.points, scene, camera.classes)
        user, movement = batch.users_at(found.row), assign_movements(found, scene)
        rows = {name: getattr(found, name) for name in ("line", "x", "y", "inferred")}
        rows |= {"user": user, "movement": movement, "direction": (~found.forward).astype(np.int8)}
        # Rounded as the list shows it, so that a crossing lies in the bin that its listed time does.
        rows |= {"timeline_s": found.time_s.round(3), **_in_files(found, batch, timeline)}
        if speeds:
            unknown = np.full(len(user), np.nan)
            rows["speed_kmh"] = speeds_kmh(batch, ground, user, found.time_s) if ground else unknown
        return rows

    users, events = survey(camera, measure, sizes)
    events["covered"] = np.empty(len(events["line"]), np.bool_)
    for number, line in enumerate(scene.count_lines):
        rows = np.flatnonzero(events["line"] == number)
        events["covered"][rows] = in_sight(timeline, line).covers(events["timeline_s"][rows])
    events["inferred"] |= ~timeline.covers(events["timeline_s"], bridged_s=0)
    # A movement rests on its exit as much as on its entry.
    guessed = np.bincount(events["user"], events["inferred"], len(users)) > 0
    events["movement_inferred"] = guessed[events["user"]] & (events["movement"] >= 0)
    return users, events


def _in_files(found: Crossings, batch: Batch, timeline: Timeline) -> Rows:
    """A crossing between the last point in one file and the first in the next lies in either."""
    inputs, frame = batch.inputs[found.row], found.frame.copy()
    for i in np.flatnonzero(inputs != batch.inputs[found.row + 1]):
        row = found.row[i] + (found.time_s[i] >= timeline.offsets_s[batch.inputs[found.row[i] + 1]])
        inputs[i] = batch.inputs[row]
        entry = timeline.inputs[inputs[i]]
        frames = (found.time_s[i] - batch.points.time_s[row]) * entry.frame_count / entry.duration_s
        frame[i] = np.clip(batch.points.frame[row] + round(frames), 0, entry.frame_count - 1)
    return {"input": inputs, "frame": frame}


def moment_columns(camera: Camera, rows: Rows) -> dict[str, pa.Array | NDArray]:
    """When and where in the video, from the columns `timeline_s`, `input` and `frame`."""
    return {
        "frame": rows["frame"].astype(np.int64),
        "time_s": rounded(rows["timeline_s"] - camera.timeline.offsets_s[rows["input"]] + 0.0, 3),
        "timeline_s": rounded(rows["timeline_s"], 3),
        "clock": camera.timeline.clocks(rows["timeline_s"]),
        "input": rows["input"].astype(np.int32),
        "file": camera.files(rows["input"]),
    }


def event_table(camera: Camera) -> pa.Table:
    users, events = find_events(camera, speeds=True)
    events = take(events, np.lexsort((events["user"], events["timeline_s"])))
    scene, user, moment = camera.scene, users.columns(events["user"]), moment_columns(camera, events)
    return camera.table(
        {
            "line": texts([line.name for line in scene.count_lines], events["line"]),
            **{name: user.pop(name) for name in ("track", "class")},
            **{name: moment.pop(name) for name in ("frame", "time_s")},
            "direction": texts(DIRECTIONS, events["direction"]),
            **user,
            "heavy": users.heavy[events["user"]],
            "movement": texts([*(way.name for way in scene.movements), NO_MOVEMENT], events["movement"]),
            "speed_kmh": rounded(events["speed_kmh"], 1),
            "x": rounded(events["x"], 1),
            "y": rounded(events["y"], 1),
            "inferred": events["inferred"],
            "covered": events["covered"],
            **moment,
        }
    )
