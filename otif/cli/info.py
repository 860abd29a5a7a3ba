"""The command that describes a run or a plan."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

import otif
from otif.cli.output import clock, show_table


def info(place: Annotated[str, Argument(metavar="RUN|PLAN", help="A run's folder, or a plan.")]) -> None:
    """Show what a run or a plan holds, and how it was made."""
    from otif.api.summaries import curve_table, input_table
    from otif.store.folder import as_folder
    from otif.store.manifest import Manifest

    if Path(place).is_file():
        plan = otif.Plan.load(place)
        findings = plan.findings
        _show(camera=plan.frame_size, classes=", ".join(findings.classes), detector=", ".join(plan.detectors))
        _show(timed_on=", ".join(findings.machine.values()), evidence=f"{findings.events} moving objects")
        show_table(curve_table(plan))
        return
    manifest = Manifest.load(as_folder(place))
    job = manifest.job
    _show(
        tracks=manifest.track_count if manifest.complete else "not finished", classes=", ".join(job.classes)
    )
    _show(video=clock(manifest.covered_s))
    if job.setting:
        _show(detector=job.setting.detector)
        if not all(manifest.plan_of(entry) for entry in manifest.inputs if entry.frame_size):
            _show(setting=job.setting.summary())
    for kept in dict.fromkeys(manifest.plans.values()):
        first, *others = (camera for camera, own in manifest.plans.items() if own == kept)
        _show(
            plan=f"{first}{f' and {len(others)} more' * bool(others)}: {kept.setting.summary()} ({kept.file})"
        )
    _show(
        engine=", ".join(manifest.engine.values()),
        format=f"{manifest.version} (otif {manifest.otif_version})",
    )
    show_table(input_table(manifest))


def _show(**facts: object) -> None:
    for name, value in facts.items():
        typer.echo(f"{name.replace('_', ' ') + ':':10}{value}")


COMMANDS = (info,)
