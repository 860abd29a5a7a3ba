"""The command that finds tracks."""

import sys
from typing import Annotated

import typer
from typer import Option

import otif
from otif.cli.options import Classes, Detector, Device, Fps, From, Resolution, Threshold, Until, Videos
from otif.cli.output import clock, video_progress
from otif.cli.startup import quick_start


def extract(
    videos: Videos,
    out: Annotated[str, Option("--out", "-o", metavar="RUN", help="The folder to write.")],
    plan: Annotated[
        str,
        Option(
            metavar="PLAN|BUNDLE|auto|none",
            help="A plan or a bundle; auto tunes where that saves time, none runs the detector alone.",
        ),
    ] = "auto",
    point: Annotated[
        int | None,
        Option(metavar="N", help="Use this point of the plan's curve, as `otif info PLAN` numbers them."),
    ] = None,
    classes: Classes = None,
    from_s: From = 0.0,
    until: Until = None,
    gap: Annotated[int | None, Option(metavar="FRAMES", help="Look at one frame in this many.")] = None,
    resolution: Resolution = None,
    detector: Detector = None,
    threshold: Threshold = None,
    device: Device = "auto",
    camera: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Name the files' camera; {folder} and {name} stand for each file's folder and name.",
        ),
    ] = None,
    start: Annotated[
        str | None, Option(metavar="2025-03-30T07:00", help="The clock at each camera's first frame.")
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="Europe/Berlin", help="The time zone of the clocks in the files' names.")
    ] = None,
    fps: Fps = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS|local", help="Detect on a Ray cluster.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace another run in that folder.")] = False,
) -> None:
    """Find the tracks in video. The same command carries on an interrupted run."""
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]  # A converter, never used.
    with quick_start():
        from otif.api.bundle import is_bundle
        from otif.api.detector_options import parse_detector
        from otif.api.extract import extract as extract_tracks
        from otif.store.folder import as_folder

    if point is not None and plan in ("auto", "none"):
        raise otif.UsageError("--point picks from a plan's curve, so it needs --plan.")
    if point is not None and is_bundle(plan):
        raise otif.UsageError("--point needs a plan file; a bundle holds the detectors of one point only.")
    with video_progress() as progress:
        tracks = extract_tracks(
            videos,
            out,
            plan=plan if point is None else otif.Plan.load(plan).choose(point),
            classes=classes,
            from_s=from_s,
            until_s=until,
            gap=gap,
            resolution=resolution,
            detector=parse_detector(detector),
            threshold=threshold,
            device=device,
            camera=camera,
            start=start,
            timezone=timezone,
            fps=fps,
            ray=ray,
            overwrite=overwrite,
            progress=progress,
        )
    video_s, elapsed_s = tracks.manifest.covered_s, tracks.manifest.elapsed_s
    typer.echo(
        f"{len(tracks)} tracks from {clock(video_s)} of video in {elapsed_s:.1f} s "
        f"({video_s / elapsed_s:.1f}x real time), saved in {as_folder(out)}"
    )
    if tracks.unreadable:
        raise typer.Exit(1)


COMMANDS = (extract,)
