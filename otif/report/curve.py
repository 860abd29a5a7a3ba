"""A plan's speed-accuracy curve as a chart."""

from pathlib import Path

import altair as alt
import vl_convert

from otif.records.errors import UsageError
from otif.report.charts import ACCENT, INK, MUTED, WARNING, styled, svg
from otif.store.files import replacing
from otif.store.plan import Findings


def write_curve(findings: Findings, path: Path) -> None:
    """Writes an SVG or a PNG file, by the name's ending."""
    chart, kind = curve_chart(findings), path.suffix.lower()
    if kind not in (".svg", ".png"):
        raise UsageError(f"A chart is written as .svg or .png, not as {path.name}.")
    content = svg(chart).encode() if kind == ".svg" else vl_convert.vegalite_to_png(styled(chart), scale=2)
    with replacing(path) as partial:
        partial.write_bytes(content)


def curve_chart(findings: Findings) -> alt.LayerChart:
    rows = [
        {
            "speed": 1 / trial.cost,
            "accuracy": trial.accuracy,
            "chosen": point == findings.chosen,
            "point": point,
        }
        for point, trial in enumerate(findings.curve)
    ]
    speeds = [1 / trial.cost for trial in findings.curve]
    floor = max(trial.accuracy for trial in findings.curve) - findings.max_loss
    points = alt.Chart(alt.Data(values=rows)).encode(
        alt.X("speed:Q", title="Speed, in multiples of real time").scale(
            type="log", domain=[min(speeds) / 1.3, max(speeds) * 1.3], nice=False
        ),
        alt.Y("accuracy:Q", title="Agreement with the detector")
        .scale(zero=False)
        .axis(format=".0%", tickCount=6),
    )
    limit = alt.Chart(alt.Data(values=[{"accuracy": max(floor, 0)}])).encode(y="accuracy:Q")
    chosen = points.transform_filter("datum.chosen")
    return alt.LayerChart(
        layer=[
            limit.mark_rule(color=WARNING, strokeDash=[5, 4]),
            limit.mark_text(
                text=f"{findings.max_loss:.0%} below the best", color=WARNING, align="left", x=6, dy=-8
            ),
            points.mark_line(color=ACCENT, point={"color": ACCENT, "size": 45}),
            points.mark_text(dy=-14, color=MUTED).encode(text="point:O"),
            chosen.mark_point(size=260, color=INK),
            chosen.mark_text(text="chosen", dy=20, color=INK, fontWeight="bold"),
        ],
        width=640,
        height=240,
    )
