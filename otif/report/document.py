"""The report: one HTML file with no script, which needs nothing else."""

from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from otif import __version__
from otif.query.bins import FULL_COVERAGE, HOUR_S, bins_of
from otif.query.counts import quality_table
from otif.query.peaks import peak_table
from otif.query.sight import in_sight
from otif.query.speeds import speed_table
from otif.records.intervals import total_s
from otif.report.charts import svg
from otif.report.colours import colour_of
from otif.report.curve import curve_chart
from otif.report.hand_counts import compare, doubts, load_review
from otif.report.picture import picture_of
from otif.report.sheet import thumbnails
from otif.report.study import Study
from otif.report.turning import RADIUS, turning_diagram
from otif.report.volumes import line_volumes, movement_volumes, volume_chart
from otif.store.plan import Findings

_BINS_S = (10, 60, 300, 900)
_LEAST_BINS = 4


def report_html(
    study: Study, plan: Findings | None, every_s: int | None, title: str, notes: list[str]
) -> str:
    """By default bins are 15 minutes, or shorter for under an hour of video."""
    covered_s = total_s(study.timeline.covered_s)
    every_s = every_s or max(
        s
        for s in _BINS_S
        if s == _BINS_S[0] or s * _LEAST_BINS * FULL_COVERAGE <= np.ptp(study.timeline.extent_s)
    )
    picture, sheet, review = picture_of(study), thumbnails(study), load_review(study)
    flow_of = dict(
        zip(study.counted["track"][::-1].tolist(), study.counted["flow"][::-1].tolist(), strict=True)
    )
    lost = {
        line.name: covered_s - total_s(in_sight(study.timeline, line).covered_s)
        for line in study.scene.count_lines
    }
    class_warning = study.camera.describe_unknown_classes()
    done = [interval.time_s for interval in review.intervals if interval.done] if review else []
    return (
        _environment()
        .get_template("report.html")
        .render(
            study=study,
            title=title,
            notes=[*notes, class_warning] if class_warning else notes,
            today=date.today(),
            covered_s=covered_s,
            out_of_sight_s={name: lost_s for name, lost_s in lost.items() if lost_s >= 1},
            picture=picture,
            trail_colours=[colour_of(flow_of.get(track, -1)) for track in picture.tracks],
            sheet=sheet,
            totals=np.bincount(study.counted["flow"], minlength=len(study.flows)),
            quality=quality_table(study.camera, "class").to_pylist(),
            speeds=speed_table(study.camera, "group", 0).to_pylist() if study.scene.ground else [],
            plan=plan,
            curve=plan and Markup(svg(curve_chart(plan))),
            reviewed_s=done,
            errors=compare(study, review) if review and done else [],
            doubts=doubts(study, review) if review else [],
            **_counts(study, every_s),
            **_audit(study),
        )
    )


def _counts(study: Study, every_s: int) -> dict[str, Any]:
    bins, scene = bins_of(study.timeline, every_s), study.scene
    clocks = [study.timeline.clock_at(s + 1e-3) for s in bins.edges_s[:-1]] if study.timeline.zero else []
    has_days = len({clock.date() for clock in clocks}) > 1
    labels = [study.when(start_s, bool(every_s % 60), has_days) for start_s in bins.edges_s[:-1]]
    lines, movements = (
        line_volumes(study, every_s),
        movement_volumes(study, every_s) if scene.movements else None,
    )
    volumes = movements or lines
    unit = "Motor vehicles" if volumes.is_motorised else "Road users"
    motorised = study.camera.motor_vehicle_mask[study.counted["label"]]
    return {
        "every_s": every_s,
        "bins": list(zip(labels, bins.coverage.tolist(), strict=True)),
        "lines": lines,
        "movements": movements,
        "unit": unit,
        "heavy_share": study.counted["heavy"][motorised].mean() if motorised.any() else None,
        "volume_chart": Markup(svg(volume_chart(volumes, bins, labels, f"{unit} in {duration(every_s)}"))),
        "diagram": movements and turning_diagram(scene, movements.main.sum(axis=0)[:-1].tolist()),
        "peaks": peak_table(study.camera, 900 if HOUR_S % every_s or every_s < 900 else every_s).to_pylist(),
    }


def _audit(study: Study) -> dict[str, Any]:
    timeline = study.timeline
    audits = [
        (timeline.offsets_s[n], audit) for n, entry in timeline.inputs.items() for audit in entry.audits
    ]
    objects = sum(audit.objects for _, audit in audits)
    return {
        "audits": audits,
        "audited_objects": objects,
        "agreement": sum(audit.objects * audit.agreement for _, audit in audits) / objects
        if objects
        else None,
        "redone_s": sum(total_s(audit.redone_s) for _, audit in audits),
    }


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    parts = ((minutes // 60, "h"), (minutes % 60, "min"), (rest * (minutes < 60), "s"))
    return " ".join(f"{number} {unit}" for number, unit in parts if number) or "0 s"


def _environment() -> Environment:
    folder = Path(__file__).parent
    loader = FileSystemLoader([folder / "templates", folder / "static"])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals.update(
        FULL_COVERAGE=FULL_COVERAGE, RADIUS=RADIUS, colour_of=colour_of, version=__version__
    )
    environment.filters.update(
        duration=duration,
        total_s=total_s,
        number=lambda value: "" if value is None else f"{value:,}",
        share=lambda value, form=".1%": (
            "" if value is None else format(value, form).replace("-", "\N{MINUS SIGN}")
        ),
        xy=lambda place: f"{place.real:.1f} {place.imag:.1f}",
        file_name=lambda path: Path(path).name,
    )
    return environment
