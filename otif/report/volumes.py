"""The count tables of `otif count`, laid out as people read them: a row per bin and a column per flow."""

from dataclasses import dataclass
from functools import cached_property

import altair as alt
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from otif.query.bins import FULL_COVERAGE, Bins
from otif.query.counts import count_table, movement_table
from otif.query.events import DIRECTIONS
from otif.query.movements import NO_MOVEMENT
from otif.query.survey import By
from otif.report.charts import ACCENT, RULE
from otif.report.colours import colour_of
from otif.report.study import Study, way_over

_MOST_BARS, _MOST_TICKS = 1600, 8
_WIDTH_PX = 900


@dataclass(frozen=True)
class Volumes:
    names: list[str]
    """Of the movements, with those that fit none last, or of the ways over the lines."""
    colours: list[str]
    classes: list[str]
    motor_vehicle_mask: NDArray[np.bool_]
    """By class."""
    counts: NDArray[np.int64]
    """By bin, name and class."""
    coverage: NDArray[np.float64]
    """By bin and name. It is below the bin's own where a knock has pushed a line out of the picture."""
    groups: dict[str, NDArray[np.int64]]
    """The totals of the scene's class groups."""
    inferred: NDArray[np.float64]
    """How many of each name's total rest on inferred points."""
    uncovered: int
    crosswalks: NDArray[np.bool_]

    @cached_property
    def is_motorised(self) -> bool:
        return bool(self.counts[..., self.motor_vehicle_mask].any())

    @cached_property
    def main(self) -> NDArray[np.int64]:
        """By bin and name: motor vehicles, but everyone on crosswalks and where there are no vehicles."""
        left_out = ~self.motor_vehicle_mask & ~self.crosswalks[:, None] & self.is_motorised
        return (self.counts * ~left_out).sum(axis=2)


def movement_volumes(study: Study, every: int) -> Volumes:
    names = [*(way.name for way in study.scene.movements), NO_MOVEMENT]
    tables = movement_table(study.camera, every, "class"), movement_table(study.camera, None, "group")
    return _volumes(
        study, names, [t.append_column("name", t["movement"]) for t in tables], np.zeros(len(names), bool)
    )


def line_volumes(study: Study, every: int) -> Volumes:
    names = [way_over(line.name, direction) for line in study.scene.count_lines for direction in DIRECTIONS]
    tables = [
        table.append_column(
            "name",
            pa.array(map(way_over, table["line"].to_pylist(), table["direction"].to_pylist()), pa.string()),
        )
        for table in (count_table(study.camera, every, "class"), count_table(study.camera, None, "group"))
    ]
    return _volumes(study, names, tables, np.arange(len(names)) >= len(DIRECTIONS) * len(study.scene.lines))


def _volumes(study: Study, names: list[str], tables: list[pa.Table], crosswalks: NDArray) -> Volumes:
    def summed(table: pa.Table, values: NDArray, by: By, kinds: list[str]) -> NDArray:
        starts_s = table["start_s"].to_numpy() if by == "class" else np.zeros(len(table))
        bins = np.unique(starts_s, return_inverse=True)[1]
        name, kind = (
            pc.index_in(table[key], pa.array(keys)).to_numpy() for key, keys in (("name", names), (by, kinds))
        )
        sums = np.zeros((bins.max(initial=0) + 1, len(names), len(kinds)), values.dtype)
        np.add.at(sums, (bins, name, kind), values)
        return sums

    (binned, grouped), classes = tables, list(study.camera.classes)
    counts, groups = binned["count"].fill_null(0).to_numpy(), grouped["group"].unique().to_pylist()
    of_groups = summed(grouped, grouped["count"].fill_null(0).to_numpy(), "group", groups)[0]
    rows = summed(binned, np.ones(len(binned)), "class", classes).sum(axis=2)
    unseen = summed(binned, 1 - binned["coverage"].to_numpy(), "class", classes).sum(axis=2) / rows.clip(1)
    inferred = counts * binned["inferred_share"].fill_null(0).to_numpy()
    return Volumes(
        names=names,
        colours=[colour_of(study.flows.index(name) if name in study.flows else -1) for name in names],
        classes=classes,
        motor_vehicle_mask=study.camera.motor_vehicle_mask,
        counts=summed(binned, counts, "class", classes),
        coverage=(1 - unseen).round(4),
        groups={name: of_groups[:, i] for i, name in enumerate(groups) if name in study.scene.groups},
        inferred=summed(binned, inferred, "class", classes).sum(axis=(0, 2)),
        uncovered=pc.sum(binned["uncovered"]).as_py() or 0,
        crosswalks=crosswalks,
    )


def volume_chart(volumes: Volumes, bins: Bins, labels: list[str], title: str) -> alt.LayerChart:
    """Stacked bars. A bin with no video is grey, and a partial one is pale."""
    shown = np.flatnonzero(volumes.main.any(axis=0))
    counts, names = volumes.main[:, shown], [volumes.names[i] for i in shown]
    colours, coverage = [volumes.colours[i] for i in shown], volumes.coverage.min(axis=1)
    if counts.size > _MOST_BARS or not names:
        counts, names, colours = counts.sum(axis=1, keepdims=True), ["All"], [ACCENT]
    gap, tops = 0.1 * (len(bins) < 200), counts.cumsum(axis=1).tolist()
    bars = [
        {
            "x": i + gap,
            "x2": i + 1 - gap,
            "y": tops[i][j] - int(counts[i, j]),
            "y2": tops[i][j],
            "name": names[j],
        }
        | {"opacity": 1 if coverage[i] >= FULL_COVERAGE else 0.5}
        for i, j in np.argwhere(counts).tolist()
    ]
    holes = [{"x": i, "x2": i + 1} for i in np.flatnonzero(bins.coverage == 0).tolist()]
    step = next(
        s for s in (1, 2, 4, 8, 12, 24, 48, 96, len(bins) // _MOST_TICKS + 1) if len(bins) <= s * _MOST_TICKS
    )
    ticks = {i: labels[i] for i in range(0, len(bins), step)}
    axis = alt.Axis(values=list(ticks), labelExpr=f"{list(ticks.values())}[datum.value / {step}]", grid=False)
    x = alt.X("x:Q", title=None, axis=axis).scale(domain=[0, len(bins)], nice=False)
    return alt.LayerChart(
        layer=[
            alt.Chart({"values": holes}).mark_rect(color=RULE, aria=False).encode(x, x2="x2:Q"),
            alt.Chart({"values": bars})
            .mark_rect(aria=False)
            .encode(
                x,
                alt.Y("y:Q", title=title).axis(tickCount=int(np.clip(np.max(tops), 1, 5)), format=",d"),
                alt.Color("name:N").scale(domain=names, range=colours).legend(columns=6, symbolLimit=48),
                alt.Opacity("opacity:Q").scale(None),
                x2="x2:Q",
                y2="y2:Q",
            ),
        ],
        width=_WIDTH_PX,
        height=220,
    )
