"""Speeds at the lines, and hard braking."""

import numpy as np
import pyarrow as pa

from otif.query.areas import inside_any
from otif.query.camera import Batch, Camera
from otif.query.columns import Rows, rounded, take, texts
from otif.query.events import DIRECTIONS, find_events, moment_columns
from otif.query.motion import braking
from otif.query.survey import By, survey
from otif.records.errors import UsageError
from otif.records.ground import LEAST_POINTS, Ground, fit_ground
from otif.track.travel import feet


def speed_table(camera: Camera, by: By, min_headway_s: float) -> pa.Table:
    ground, lines = _ground_of(camera), camera.scene.count_lines
    if not min_headway_s >= 0:
        raise UsageError(f"The least headway is 0 s or more, not {min_headway_s}.")
    users, events = find_events(camera, sizes=by == "group", speeds=True)
    names, of_users = users.sorted_by(by)
    user = events["user"]
    counted = events["covered"].copy()
    if min_headway_s:
        is_crosswalk_user = users.make_mask(lambda kind: kind.is_crosswalk_user)
        stream = (events["line"] * 2 + events["direction"]) * 2 + is_crosswalk_user[user]
        order = np.lexsort((events["timeline_s"], stream))
        following = (np.diff(stream[order]) == 0) & (np.diff(events["timeline_s"][order]) < min_headway_s)
        counted[order[1:][following]] = False
    shape = len(lines), len(names), len(DIRECTIONS)
    cell = np.ravel_multi_index((events["line"], of_users[user], events["direction"]), shape)[counted]
    line, name, direction = np.indices(shape).reshape(3, -1)
    speeds_kmh = events["speed_kmh"][counted]
    known = ~np.isnan(speeds_kmh)
    counts, unmeasured = (np.bincount(cell[chosen], minlength=len(line)) for chosen in (known, ~known))
    samples = np.split(speeds_kmh[known][np.argsort(cell[known])], np.cumsum(counts)[:-1])
    figures = [(s.mean(), *np.percentile(s, [50, 85])) if len(s) else (np.nan,) * 3 for s in samples]
    mean, median, p85 = (rounded(column, 1) for column in np.array(figures).T)
    return camera.table(
        {
            "line": texts([line.name for line in lines], line),
            by: texts(names, name),
            "direction": texts(DIRECTIONS, direction),
            "count": counts,
            "mean_kmh": mean,
            "median_kmh": median,
            "p85_kmh": p85,
            "unmeasured": unmeasured,
            "calibration_error_m": rounded(np.full(len(line), ground.error_m, np.float64), 2),
        }
    )


def braking_table(camera: Camera, at_least_ms2: float) -> pa.Table:
    ground = _ground_of(camera)
    if not at_least_ms2 > 0:
        raise UsageError(f"Braking is a deceleration above 0 m/s², not {at_least_ms2}.")

    def measure(batch: Batch) -> Rows:
        found = braking(batch, ground, float(at_least_ms2))
        row = found.pop("row")
        x, y = feet(batch.points.boxes[row]).T
        found |= {"user": batch.users_at(row), "x": x, "y": y, "input": batch.inputs[row]}
        return found | {"frame": batch.points.frame[row], "timeline_s": batch.points.time_s[row]}

    users, found = survey(camera, measure)
    ignored = inside_any(camera.scene.ignored, found["x"], found["y"])
    found = take(found, camera.timeline.covers(found["timeline_s"]) & ~ignored)
    found = take(found, np.argsort(found["timeline_s"], kind="stable"))
    figures = {name: rounded(found[name], 1) for name in ("deceleration_ms2", "from_kmh", "to_kmh", "x", "y")}
    return camera.table({**users.columns(found["user"]), **figures, **moment_columns(camera, found)})


def _ground_of(camera: Camera) -> Ground:
    if not camera.scene.ground:
        raise UsageError(f"Speeds need a scene with {LEAST_POINTS} or more [[ground]] points.")
    return fit_ground(camera.scene.ground)
