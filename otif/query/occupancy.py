"""Who was in the picture and in each zone, how many at a time, and for how long."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from otif.query.areas import visits
from otif.query.bins import Bins, Every, bins_of, count_column, coverage_columns
from otif.query.camera import Batch, Camera
from otif.query.columns import Rows, append, ratio, rounded, take, texts
from otif.query.survey import By, Users, survey

PICTURE = "(picture)"

_Visits = tuple[NDArray, NDArray, NDArray]
"""The user, start and end of each."""


def stay_table(camera: Camera) -> pa.Table:
    users, _, stays = _find_stays(camera, sizes=True)
    stays = take(stays, np.lexsort((stays["zone"], stays["user"], stays["from_s"])))
    return camera.table(
        {
            "zone": texts(_zone_names(camera), stays["zone"]),
            **users.columns(stays["user"]),
            "stay_s": rounded(stays["stay_s"], 3),
            "from_s": rounded(stays["from_s"], 3),
            "until_s": rounded(stays["until_s"], 3),
            "clock": camera.timeline.clocks(stays["from_s"]),
        }
    )


def occupancy_table(camera: Camera, every: Every | None, by: By) -> pa.Table:
    bins, zones = bins_of(camera.timeline, every), _zone_names(camera)
    users, found, stays = _find_stays(camera, sizes=by == "group")
    names, of_users = users.sorted_by(by)
    index, zone, name = bins.grid(len(zones), len(names))
    keys = len(zones) * len(names)
    stay_key, visit_key = (rows["zone"] * len(names) + of_users[rows["user"]] for rows in (stays, found))
    cell = bins.index(stays["from_s"]) * keys + stay_key
    counts = np.bincount(cell, minlength=len(index))
    until_s, from_s = (_seen_until_s(bins, found[end], visit_key, keys) for end in ("until_s", "from_s"))
    coverage = bins.coverage[index]
    seen_s = coverage * np.diff(bins.edges_s)[index]
    return camera.table(
        {
            **bins.time_columns(index),
            "zone": texts(zones, zone),
            by: texts(names, name),
            "count": count_column(counts, coverage),
            "mean_visible": rounded(ratio(np.maximum(until_s - from_s, 0), seen_s), 3),
            "mean_stay_s": rounded(ratio(np.bincount(cell, stays["stay_s"], len(index)), counts), 2),
            **coverage_columns(coverage),
        }
    )


def _zone_names(camera: Camera) -> list[str]:
    return [PICTURE, *(zone.name for zone in (*camera.scene.zones, *camera.scene.crosswalks))]


def _find_stays(camera: Camera, sizes: bool) -> tuple[Users, Rows, Rows]:
    """Each visit, and their sum for each user and zone: one who wavers on an edge stays once."""
    scene, timeline = camera.scene, camera.timeline

    def measure(batch: Batch) -> Rows:
        times_s, starts = batch.points.time_s, batch.starts
        tracks = batch.points.boxes, times_s, starts
        whole = np.arange(len(starts) - 1), times_s[starts[:-1]], times_s[starts[1:] - 1]
        hidden = [visits(area, *tracks) for area in scene.ignored]
        rows: Rows = {}
        for number, zone in enumerate((None, *scene.zones, *scene.crosswalks)):
            user, from_s, until_s = _without(visits(zone, *tracks) if zone else whole, hidden)
            append(
                rows, {"zone": np.full(len(user), number), "user": user, "from_s": from_s, "until_s": until_s}
            )
        return rows

    users, found = survey(camera, measure, sizes)
    found["from_s"] = timeline.next_covered_s(found["from_s"])
    found = take(found, found["from_s"] <= found["until_s"])
    seen_s = timeline.seen_before_s(found["until_s"]) - timeline.seen_before_s(found["from_s"])
    key = found["user"] * len(_zone_names(camera)) + found["zone"]
    firsts, lasts = np.flatnonzero(np.diff(key, prepend=-1)), np.flatnonzero(np.diff(key, append=-1))
    sums = {"until_s": found["until_s"][lasts], "stay_s": np.add.reduceat(seen_s, firsts)}
    return users, found, take(found, firsts) | sums


def _without(shown: _Visits, hidden: list[_Visits]) -> _Visits:
    """The parts of the shown visits that lie in no hidden visit of the same user."""
    if not hidden:
        return shown
    away = [np.concatenate(column) for column in zip(*hidden, strict=True)]
    # Of marks at one moment, the hidden enclose the shown; the sort is stable.
    marks = [(away[0], away[1], -2), (shown[0], shown[1], 1), (shown[0], shown[2], -1), (away[0], away[2], 2)]
    user, time_s = (np.concatenate([mark[column] for mark in marks]) for column in (0, 1))
    change = np.concatenate([np.full(len(users), step) for users, _, step in marks])
    order = np.lexsort((time_s, user))
    opening = np.flatnonzero(np.cumsum(change[order]) > 0)
    return user[order[opening]], time_s[order[opening]], time_s[order[opening + 1]]


def _seen_until_s(bins: Bins, times_s: NDArray, key: NDArray, keys: int) -> NDArray[np.float64]:
    """For each bin and key, the bin's covered time before each of the key's moments, summed."""
    edges_s, index = bins.timeline.seen_before_s(bins.edges_s), bins.index(times_s)
    cell, cells = index * keys + key, len(bins) * keys
    within_s = np.bincount(cell, bins.timeline.seen_before_s(times_s) - edges_s[index], cells)
    so_far = np.bincount(cell, minlength=cells).reshape(-1, keys).cumsum(axis=0)
    return within_s + ((so_far[-1] - so_far) * np.diff(edges_s)[:, None]).ravel()
