"""Each true count beside the count that the tracks give."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from otif.query.movements import NO_MOVEMENT
from otif.query.sight import lines_of
from otif.records.classes import (
    MOTOR_VEHICLE,
    TRUCK_SIZES,
    TWO_WHEELERS,
    ObjectClass,
    apply_alias,
    find_standard_name,
)
from otif.records.intervals import Interval, total_s, without
from otif.records.scene import Line, Scene
from otif.records.toml_file import suggestion
from otif.store.truth_counts import TURNS, TrueCount, TrueCounts
from otif.store.truth_rows import fault
from otif.store.truth_times import Daytime

UNSEEN_S, UNSEEN_SHARE = 2.0, 0.02
"""A row is scored if no more of its time is without video than the larger of these."""

_TWO_WHEELER = "two-wheeler"
_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("name", "class", "direction")),
        *((name, pa.float64()) for name in ("start_s", "end_s")),
        *((name, pa.int64()) for name in ("true", "count", "error")),
    ]
)


def compare_counts(
    events: pa.Table,
    truth: TrueCounts,
    classes: Sequence[str],
    scene: Scene,
    times_s: Sequence[Interval],
    covered_s: Callable[..., tuple[Interval, ...]],
    whole_s: Interval,
) -> pa.Table:
    """A row for each of the truth's; `count` and `error` are null where video is missing.

    `times_s` are those of the rows, and `covered_s` gives the time in which some lines were seen.
    A row without times stands for `whole_s`, and a movement without a class for its vehicles.
    """
    names = _names(scene)
    groups = {group.lower(): group for group in scene.groups}
    sized_classes = [
        each.with_truck_size(size) for each in scene.resolve_classes(classes) for size in TRUCK_SIZES
    ]

    @cache
    def moments_s(column: str, name: str, kind: str, direction: str) -> np.ndarray:
        chosen = pc.field(column) == name
        if kind in groups and kind not in classes:
            chosen &= pc.field("group") == groups[kind]
        elif kind:
            chosen &= _make_class_filter(
                _match_classes(kind, kinds_by_location[column, name], sized_classes, scene)
            )
        elif column == "movement":
            chosen &= _make_class_filter(each for each in sized_classes if each.is_motor_vehicle)
        if direction:
            chosen &= pc.field("direction") == direction
        return np.sort(events.filter(chosen)["timeline_s"].to_numpy())

    @cache
    def seen_s(column: str, name: str) -> tuple[Interval, ...]:
        lines: list[Line] = [line for line in scene.count_lines if line.name == name]
        if column == "movement":
            lines = [line for way in scene.movements if way.name == name for line in lines_of(scene, way)]
        return covered_s(*lines)

    @cache
    def is_countable(kind: str) -> bool:
        if not kind or kind in groups or _get_superclasses(kind):
            return True
        return bool(_match_classes(kind, [kind], sized_classes, scene))

    def place_of(row: TrueCount) -> tuple[str, str]:
        if not is_countable(row.kind):
            known = [*classes, *groups, MOTOR_VEHICLE, _TWO_WHEELER]
            advice = suggestion(row.kind, known) or f"; there are {', '.join(known)}"
            raise fault(
                truth.path, row.line_number, f"no class or group is named {row.kind!r}{advice}".rstrip(".")
            )
        if place := names.get(row.name) or names.get(_loose(row.name)):
            return place
        advice = suggestion(row.name, [name for _, name in names.values()])
        raise fault(truth.path, row.line_number, f"no line or movement is named {row.name!r}{advice}")

    kinds_by_location: dict[tuple[str, str], set[str]] = defaultdict(set)
    for row in truth.rows:
        kinds_by_location[place_of(row)].add(row.kind)
    rows = []
    for row, time_s in zip(truth.rows, times_s, strict=True):
        from_s, until_s = time_s
        # Seconds were read off the video, so a last bin that is longer than the video ends with it.
        if not isinstance(row.start, Daytime | tuple) and from_s < whole_s[1] < until_s:
            until_s = whole_s[1]
        from_s = whole_s[0] if row.start is None else from_s
        column, name = place_of(row)
        first, stop = np.searchsorted(moments_s(column, name, row.kind, row.direction), (from_s, until_s))
        unseen_s = total_s(without([(from_s, until_s)], seen_s(column, name)))
        length_s = min(until_s - from_s, 1e9)
        seen = unseen_s <= max(min(UNSEEN_S, length_s / 4), UNSEEN_SHARE * length_s)
        counted = (stop - first, stop - first - row.count) if seen else (None, None)
        values = (name, row.kind or "all", row.direction or "both", from_s, until_s, row.count, *counted)
        rows.append(dict(zip(_SCHEMA.names, values, strict=True)))
    return pa.Table.from_pylist(rows, _SCHEMA)


def _get_superclasses(kind: str) -> tuple[str, ...]:
    """Return the classes that `kind` totals if it is `vehicle` or `two-wheeler`, and otherwise none."""
    if kind.removesuffix("s") == _TWO_WHEELER:
        return TWO_WHEELERS
    return (MOTOR_VEHICLE,) if find_standard_name(kind) == MOTOR_VEHICLE else ()


def _match_classes(
    kind: str, counted_kinds: Iterable[str], classes: Sequence[ObjectClass], scene: Scene
) -> list[ObjectClass]:
    """Return those of `classes` that `kind` includes and no more specific one of `counted_kinds` does."""
    if superclasses := _get_superclasses(kind):
        return [each for each in classes if each.is_any_of(*superclasses)]
    run_names = {each.name for each in classes}
    targets = {
        name: name if name in run_names else apply_alias(name, scene.class_aliases)
        for name in sorted(counted_kinds)
    }
    return [each for each in classes if each.find_closest_name(targets.values()) == targets[kind]]


def _make_class_filter(classes: Iterable[ObjectClass]) -> pc.Expression:
    """Return the filter for events of `classes`, in which a truck is either light or heavy."""
    expression = pc.scalar(False)
    for each in dict.fromkeys(classes):
        expression |= (pc.field("class") == each.name) & (pc.field("heavy") == each.is_heavy)
    return expression


def _names(scene: Scene) -> dict[str, tuple[str, str]]:
    """The column of the events and the name there, under each spelling. NBL and 'NB left' are one movement."""
    places = [("line", line.name) for line in scene.count_lines] + [
        ("movement", m.name) for m in scene.movements
    ]
    places.append(("movement", NO_MOVEMENT))
    turns = {
        _loose(f"{way.approach}{word}"): ("movement", way.name)
        for way in scene.movements
        for word, turn in TURNS.items()
        if way.approach and way.turn == turn
    }
    return turns | {_loose(place[1]): place for place in places} | {place[1]: place for place in places}


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())
