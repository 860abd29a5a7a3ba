"""The command that makes a plan."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import otif
from otif.cli.options import Classes, Device, From, Threshold, Until, Videos
from otif.cli.output import show_table


def tune(
    videos: Videos,
    out: Annotated[Path, Option("--out", "-o", metavar="PLAN", help="The file to write.")],
    classes: Classes = None,
    from_s: From = 0.0,
    until: Until = None,
    max_loss: Annotated[
        float, Option(metavar="SHARE", help="The accuracy that may be traded for speed.")
    ] = 0.05,
    budget: Annotated[
        float | None, Option(metavar="SECONDS", help="The most time to take; by default 4 to 13 minutes.")
    ] = None,
    scene: Annotated[
        Path | None, Option(metavar="FILE", help="Also score the crossings of this scene's lines.")
    ] = None,
    truth: Annotated[
        Path | None, Option(metavar="FILE", help="Score by these true tracks or counts.")
    ] = None,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="The curve's chart, .svg or .png; by default beside the plan."),
    ] = None,
    resolution: Annotated[str | None, Option(metavar="WxH", help="Hold frames at this size.")] = None,
    preset: Annotated[
        str,
        Option(
            metavar="NAME",
            help="The methods to search: all, otif, pack-and-detect, resolution-and-rate or skip-empty-frames.",
        ),
    ] = "all",
    retime: Annotated[
        Path | None,
        Option(
            metavar="PLAN",
            help="Keep this plan's models, and only measure its settings again on this machine.",
        ),
    ] = None,
    detector: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|FILE",
            help="A recipe's name, or an .onnx or .toml file; by default dfine-small. "
            "Repeat it to choose among several; the first is the reference.",
        ),
    ] = None,
    threshold: Threshold = None,
    device: Device = "auto",
) -> None:
    """Train on a sample of one camera's video, and write a plan for `extract`."""
    from otif.api.summaries import curve_table
    from otif.report.curve import write_curve
    from otif.store.plan import check_plan_can_be_saved

    check_plan_can_be_saved(out)
    if plot and plot.suffix.lower() not in (".svg", ".png"):
        raise otif.UsageError(f"The chart is written as .svg or .png, not as {plot.name}.")
    plan = otif.tune(
        videos,
        classes=classes,
        from_s=from_s,
        until_s=until,
        max_loss=max_loss,
        budget_s=budget,
        scene=scene,
        truth=truth,
        resolution=resolution,
        preset=preset,
        retime=retime,
        detector=detector,
        threshold=threshold,
        device=device,
    )
    plan.save(out)
    show_table(curve_table(plan))
    write_curve(plan.findings, plot or out.with_name(out.name + ".svg"))
    if plan.findings.unreadable_inputs:
        raise typer.Exit(1)


COMMANDS = (tune,)
