"""Counts by line and by movement, with a row for every combination."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from otif.query.bins import Bins, Every, bins_of, count_column, coverage_columns
from otif.query.camera import Camera
from otif.query.columns import Rows, ratio, rounded, take, texts
from otif.query.events import DIRECTIONS, find_events
from otif.query.movements import NO_MOVEMENT
from otif.query.sight import in_sight, lines_of
from otif.query.survey import By
from otif.records.errors import UsageError


def count_table(camera: Camera, every: Every | None, by: By) -> pa.Table:
    bins, lines = bins_of(camera.timeline, every), camera.scene.count_lines
    users, events = find_events(camera, sizes=by == "group")
    names, of_users = users.sorted_by(by)
    sizes = len(lines), len(names), len(DIRECTIONS)
    index, line, name, direction = bins.grid(*sizes)
    keys = events["line"], of_users[events["user"]], events["direction"]
    coverage = np.array([bins.seen_on(in_sight(camera.timeline, line)).coverage for line in lines])
    table = camera.table(
        {
            **bins.time_columns(index),
            "line": texts([line.name for line in lines], line),
            by: texts(names, name),
            "direction": texts(DIRECTIONS, direction),
            **_tally(bins, coverage[line, index], events, keys, sizes, events["inferred"]),
        }
    )
    on_foot = {
        own for own, kind in zip(users.name_of_kinds(by), users.kinds, strict=True) if kind.is_crosswalk_user
    }
    return table.filter((line < len(camera.scene.lines)) | np.isin(names, list(on_foot))[name])


def movement_table(camera: Camera, every: Every | None, by: By) -> pa.Table:
    bins, movements = bins_of(camera.timeline, every), camera.scene.movements
    if not movements:
        raise UsageError("The scene has no movements; give it [arms] or [[movements]].")
    users, events = find_events(camera, sizes=by == "group")
    events = take(events, events["movement"] >= 0)
    names, of_users = users.sorted_by(by)
    sizes = len(movements) + 1, len(names)
    index, movement, name = bins.grid(*sizes)
    needed = [*(lines_of(camera.scene, way) for way in movements), []]
    coverage = np.array([bins.seen_on(in_sight(camera.timeline, *both)).coverage for both in needed])
    keys = events["movement"], of_users[events["user"]]
    return camera.table(
        {
            **bins.time_columns(index),
            "movement": texts([*(way.name for way in movements), NO_MOVEMENT], movement),
            "approach": texts([*(way.approach for way in movements), None], movement),
            "turn": texts([*(way.turn for way in movements), None], movement),
            by: texts(names, name),
            **_tally(bins, coverage[movement, index], events, keys, sizes, events["movement_inferred"]),
        }
    )


def quality_table(camera: Camera, by: By) -> pa.Table:
    users, events = find_events(camera, sizes=by == "group")
    names, of_users = users.sorted_by(by)

    def with_an_event(chosen: NDArray | slice) -> NDArray[np.bool_]:
        return np.bincount(events["user"][chosen], minlength=len(users)) > 0

    crossing = with_an_event(slice(None))
    assigned = with_an_event((events["movement"] >= 0) & (events["movement"] < len(camera.scene.movements)))
    kinds: dict[str, NDArray | slice] = {
        "tracks": slice(None),
        "no_line": ~crossing,
        "no_movement": crossing & ~assigned,
        "assigned": assigned,
    }
    kinds["inferred"] = with_an_event(events["inferred"])
    counts = {kind: np.bincount(of_users[chosen], minlength=len(names)) for kind, chosen in kinds.items()}
    return camera.table({by: pa.array(names), **counts})


def _tally(
    bins: Bins,
    coverage: NDArray,
    events: Rows,
    keys: tuple[NDArray, ...],
    sizes: tuple[int, ...],
    inferred: NDArray,
) -> dict[str, pa.Array | NDArray]:
    cell = np.ravel_multi_index((bins.index(events["timeline_s"]), *keys), (len(bins), *sizes))
    covered = events["covered"]
    counts, guessed, uncovered = (
        np.bincount(cell[chosen], minlength=len(coverage))
        for chosen in (covered, covered & inferred, ~covered)
    )
    return {
        "count": count_column(counts, coverage),
        "inferred_share": rounded(ratio(guessed, counts), 3),
        "uncovered": uncovered,
        **coverage_columns(coverage),
    }
