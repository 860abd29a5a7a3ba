"""Speed against accuracy, as one SVG."""

import altair as alt

from bench.results import rows_of
from bench.targets import value_of
from otif.report.charts import MUTED, svg

_LOOPS = {
    "otif": "otif, no plan",
    "every_frame": "Plain loop, every frame",
    "hand_tuned": "Plain loop, hand-tuned",
}
_SPEED_TICKS = [step * 10**power for power in range(4) for step in (1, 2, 5)]
_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross")


def speed_accuracy(results: dict) -> str:
    """Empty if nothing that it shows has been measured."""

    def rows(benchmark, table):
        return rows_of(results[benchmark], table) if benchmark in results else []

    totals, hours = (
        [row for row in rows("end_to_end", "no-plan") if "of_hand_tuned" in row],
        rows("headline", "hours"),
    )
    loops = [
        *(
            (label, r["video_s"] / r[f"{key}_s"], r[f"{key}_f1"])
            for r in totals
            for key, label in _LOOPS.items()
        ),
        *((f"otif with a plan: {r['label']}", r["video_s"] / r["otif_s"], r["f1"]) for r in hours),
    ]
    methods = [
        (prefix + row["label"], row["video_s"] / row["wall_s"], row["hota"] / 100)
        for table, prefix in (("methods", ""), ("presets", "Preset "))
        for row in rows("ablation", table)
    ]
    panels = [
        (
            "Plain loops and otif on six clips, and otif with a plan on four hours",
            "Crossing F1",
            loops,
            [row["video_s"] / row["ffmpeg_s"] for row in (*totals, *hours)],
        ),
        (
            "Each method and the papers' presets, on half of one clip",
            "HOTA against the detector on every frame",
            methods,
            [row["video_s"] / row["wall_s"] for row in rows("ablation", "decoding")],
        ),
    ]
    if not (drawn := [_panel(*panel) for panel in panels if panel[2]]):
        return ""
    return svg(
        alt.vconcat(*drawn, spacing=30).resolve_scale(x="shared", color="independent", shape="independent")
    )


def _panel(title: str, measure: str, points: list[tuple], ffmpeg_speeds: list[float]) -> alt.LayerChart:
    values = [
        {"label": label.replace("`", ""), "speed": x, "accuracy": value_of(y)} for label, x, y in points
    ]
    labels, speeds = [value["label"] for value in values], [x for _, x, _ in points] + ffmpeg_speeds
    speed = (
        alt.X("speed:Q", title="Speed, in multiples of real time")
        .scale(type="log", domain=[min(speeds) / 1.3, max(speeds) * 1.3], nice=False)
        .axis(values=_SPEED_TICKS)
    )
    least = min(0.9, *(value["accuracy"] - 0.02 for value in values))
    legend = alt.Legend(orient="right", labelLimit=400)
    layers = [
        alt.Chart(alt.Data(values=values))
        .mark_point(size=110, filled=True, opacity=0.85)
        .encode(
            speed,
            alt.Y("accuracy:Q", title=measure).scale(domain=[least, 1]).axis(tickCount=5),
            alt.Color("label:N", legend=legend).scale(domain=labels, scheme="tableau10"),
            alt.Shape("label:N", legend=legend).scale(
                domain=labels, range=[_SHAPES[number // 3 % len(_SHAPES)] for number in range(len(labels))]
            ),
        )
    ]
    if ffmpeg_speeds:
        ffmpeg = alt.Chart(alt.Data(values=[{"speed": x} for x in sorted(ffmpeg_speeds)])).encode(speed)
        leftmost = alt.Chart(alt.Data(values=[{"speed": min(ffmpeg_speeds)}])).encode(speed)
        layers += [
            ffmpeg.mark_rule(color=MUTED, strokeDash=[5, 4]),
            leftmost.mark_text(text="ffmpeg, only decoding", color=MUTED, align="right", dx=-6, y=160),
        ]
    return alt.LayerChart(layer=layers, title=alt.Title(title, anchor="start"), width=520, height=240)
