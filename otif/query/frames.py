"""Frames that show at least so many objects.

The candidates are the frames on which one of those objects was detected; the others are placed between their own
points. As in the paper, frames rank by the shortest track among the objects, since false tracks are short.
"""

from bisect import bisect, insort
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from otif.query.areas import holds, outline
from otif.query.camera import Batch, Camera
from otif.query.columns import Rows, rounded, take
from otif.query.events import moment_columns
from otif.query.survey import Users, survey
from otif.records.classes import TRUCK_SIZES, class_name
from otif.records.errors import UsageError
from otif.records.scene_parts import Point, Zone
from otif.runtime.jit import compiled

MAX_TERMS = 31


@dataclass(frozen=True)
class FrameQuery:
    at_least: int | Mapping[str, int]
    zone: Zone | None
    radius: float | None
    centre: Point | None
    limit: int
    spacing_s: float

    def __post_init__(self) -> None:
        if not 0 < len(self.needs) <= MAX_TERMS or not all(1 <= need < 2**31 for need in self.needs):
            raise UsageError(
                f"Ask for 1 object or more, of at most {MAX_TERMS} classes, not {self.at_least}."
            )
        if self.limit < 1 or not self.spacing_s >= 0:
            raise UsageError("The limit is 1 or more, and the spacing 0 s or more.")
        if (self.centre or self.radius is not None) and not (self.radius or 0) > 0:
            raise UsageError("A circle needs a radius above 0 pixels.")
        if self.centre and not (len(self.centre) == 2 and np.isfinite(self.centre).all()):
            raise UsageError(f"A centre is two finite numbers, not {self.centre}.")

    @property
    def needs(self) -> list[int]:
        return list(self.at_least.values()) if isinstance(self.at_least, Mapping) else [self.at_least]


def frame_table(camera: Camera, query: FrameQuery) -> pa.Table:
    names = list(query.at_least) if isinstance(query.at_least, Mapping) else []
    input_type = np.min_scalar_type(len(camera.timeline.offsets_s))

    def measure(batch: Batch) -> Rows:
        points, boxes = batch.points, batch.points.boxes
        rows = {"x": (boxes[:, 0] + boxes[:, 2]) / 2, "y": boxes[:, 3], "timeline_s": points.time_s}
        rows |= {"frame": points.frame.astype(np.int32), "input": batch.inputs.astype(input_type)}
        guessed = np.flatnonzero(points.inferred)
        lengths = np.diff(batch.starts - np.searchsorted(guessed, batch.starts))
        return (take(rows, ~points.inferred) if len(guessed) else rows) | {"length": lengths}

    users, points = survey(camera, measure, sizes=not set(names) <= set(camera.classes) - set(TRUCK_SIZES))
    starts, times_s = np.append(0, np.cumsum(points.pop("length"))), points["timeline_s"]
    terms = _terms(users, names)
    order = np.flatnonzero((terms > 0) & (np.diff(starts) > 0))
    order = order[np.argsort(times_s[starts[order]], kind="stable")]
    areas = [outline(area) for area in (*filter(None, [query.zone]), *camera.scene.ignored)]
    circle = np.array([*(query.centre or (np.nan, np.nan)), query.radius or np.inf], np.float64)
    matches: tuple[NDArray, ...] = (
        np.empty(len(times_s), np.int64),
        np.empty(len(times_s), np.int32),
        np.empty(len(times_s), np.float32),
    )
    found = _sweep(
        (points["x"], points["y"], times_s),
        (starts, order, terms, users.last_s - users.first_s),
        np.array(query.needs, np.int64),
        (
            np.concatenate([np.empty((0, 2)), *areas]),
            np.cumsum([0, *map(len, areas)]),
            bool(query.zone),
            circle,
        ),
        matches,
    )
    covered = np.flatnonzero(camera.timeline.covers(times_s[matches[0][:found]], bridged_s=0))
    row, count, shortest_s = (column[covered] for column in matches)
    chosen = _spaced(times_s[row], count, shortest_s.round(3), query)
    figures = {"count": count[chosen].astype(np.int64), "shortest_track_s": rounded(shortest_s[chosen], 3)}
    return camera.table(figures | moment_columns(camera, take(points, row[chosen])))


def _terms(users: Users, names: list[str]) -> NDArray[np.int64]:
    """For each user, a bit for each of the names that it answers to."""
    kinds = list(zip(users.kinds, users.name_of_kinds("group"), strict=True))
    bits = np.full(len(kinds), int(not names))
    for bit, name in enumerate(names):
        matching = np.array(
            [
                group in (name, class_name(name)) or bool(kind.find_closest_name([name]))
                for kind, group in kinds
            ]
        )
        if not matching.any():
            truck_sizes = [size for size in TRUCK_SIZES if any(kind.is_any_of(size) for kind in users.kinds)]
            known = ", ".join(
                dict.fromkeys([*users.camera.classes, *truck_sizes, *users.name_of_kinds("group")])
            )
            raise UsageError(f"The run has no class or group {name!r}, but {known}.")
        bits |= matching << bit
    return bits[users.kind]


def _spaced(times_s: NDArray, count: NDArray, shortest_s: NDArray, query: FrameQuery) -> NDArray[np.int64]:
    """The best frames that keep their distance. Ties go to the fuller frame, then to the earlier."""
    firsts = np.flatnonzero(np.diff(count, prepend=-1) | (np.diff(shortest_s, prepend=-1) != 0))
    stops, apart_s = np.append(firsts[1:], len(count)), max(query.spacing_s - 1e-6, 1e-6)
    chosen: list[int] = []
    taken_s = [-np.inf, np.inf]
    for stretch in np.lexsort((-count[firsts], -shortest_s[firsts])).tolist():
        match = firsts[stretch]
        while match < stops[stretch]:
            time_s = float(times_s[match])
            after = bisect(taken_s, time_s)
            near_s = [
                other_s for other_s in taken_s[after - 1 : after + 1] if abs(other_s - time_s) < apart_s
            ]
            if near_s:
                match = max(match + 1, np.searchsorted(times_s, near_s[-1] + apart_s))
                continue
            chosen.append(match)
            if len(chosen) == query.limit:
                return np.array(chosen, np.int64)
            insort(taken_s, time_s)
    return np.array(chosen, np.int64)


@compiled
def _sweep(points: tuple, tracks: tuple, needs: NDArray, region: tuple, matches: tuple) -> int:
    """Walks through time with the tracks in view. Notes a point's row, a count and a score for each match."""
    xs, ys, times_s = points
    starts, order, terms, durations_s = tracks
    corners, area_starts, has_zone, circle = region
    rows, counts, scores = matches
    fixed, roaming = not np.isnan(circle[0]), np.isnan(circle[0]) and circle[2] < np.inf
    # For each track in view, its number and its first point from now on; then the same for those that count.
    in_view, next_rows = np.empty(len(order), np.int64), np.empty(len(order), np.int64)
    bits, at_x, at_y = np.empty(len(order), np.int64), np.empty(len(order)), np.empty(len(order))
    viewed = begun = found = 0
    row = -1
    while viewed or begun < len(order):
        if begun < len(order) and (row < 0 or times_s[starts[order[begun]]] < times_s[row]):
            row = starts[order[begun]]
        now_row, now_s = row, times_s[row]
        while begun < len(order) and times_s[starts[order[begun]]] <= now_s:
            in_view[viewed], next_rows[viewed] = order[begun], starts[order[begun]]
            viewed, begun = viewed + 1, begun + 1
        kept = counted = 0
        row, next_s, shortest_s = -1, np.inf, np.inf
        for i in range(viewed):
            track, at = in_view[i], next_rows[i]
            x, y = np.float64(xs[at]), np.float64(ys[at])
            if times_s[at] > now_s:
                back = (times_s[at] - now_s) / (times_s[at] - times_s[at - 1])
                x, y = x + back * (xs[at - 1] - x), y + back * (ys[at - 1] - y)
            else:
                at += 1
            if at < starts[track + 1]:
                in_view[kept], next_rows[kept], kept = track, at, kept + 1
                if times_s[at] < next_s:
                    row, next_s = at, times_s[at]
            wanted = not fixed or (x - circle[0]) ** 2 + (y - circle[1]) ** 2 <= circle[2] ** 2
            for area in range(len(area_starts) - 1):
                must_hold = has_zone and area == 0
                wanted = (
                    wanted and holds(corners, area_starts[area], area_starts[area + 1], x, y) == must_hold
                )
            if wanted:
                bits[counted], at_x[counted], at_y[counted], counted = terms[track], x, y, counted + 1
                shortest_s = min(shortest_s, durations_s[track])
        viewed = kept
        most = counted if counted and _enough(bits, at_x, at_y, counted, 0, np.inf, needs) else 0
        if most and roaming:
            most = 0
            for centre in range(counted):
                near = 0
                for i in range(counted):
                    near += (at_x[i] - at_x[centre]) ** 2 + (at_y[i] - at_y[centre]) ** 2 <= circle[2] ** 2
                if (
                    near > most
                    and near >= needs[0]
                    and _enough(bits, at_x, at_y, counted, centre, circle[2], needs)
                ):
                    most = near
        if most:
            rows[found], counts[found], scores[found], found = now_row, most, shortest_s, found + 1
    return found


@compiled
def _enough(
    bits: NDArray, x: NDArray, y: NDArray, count: int, centre: int, radius: float, needs: NDArray
) -> bool:
    for term in range(len(needs)):
        near = 0
        for i in range(count):
            near += (bits[i] >> term) & ((x[i] - x[centre]) ** 2 + (y[i] - y[centre]) ** 2 <= radius**2)
        if near < needs[term]:
            return False
    return True
