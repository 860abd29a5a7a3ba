"""The commands that show a run."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import otif
from otif.cli.asking import Lines, Start, Timezone, asked, scene_from
from otif.cli.options import Run
from otif.cli.output import show_table, video_progress
from otif.records.errors import UsageError

SceneFile = Annotated[
    Path | None,
    Option("--scene", metavar="FILE", help="By default scene.toml in the run, or else a proposal."),
]
Camera = Annotated[str | None, Option(metavar="NAME", help="Needed if the run has several.")]
Port = Annotated[int, Option(metavar="N", help="On 127.0.0.1; by default a free one.", show_default=False)]
Browser = Annotated[bool, Option(help="Open the page, or only print its address.")]


def scene(
    run: Run,
    file: Annotated[
        Path | None, Option("--scene", "-o", metavar="FILE", help="By default scene.toml in the run.")
    ] = None,
    propose: Annotated[
        bool, Option("--propose", help="Write proposed lines and movements, with no page.")
    ] = False,
    camera: Camera = None,
    port: Port = 0,
    browser: Browser = True,
) -> None:
    """Draw lines, movements and zones over the tracks, on a local page."""
    if not file:
        _check_local(run, "name a file with -o")
    with asked(run) as tracks:
        from otif.api import pages

        file = file or Path(run, pages.SCENE_FILE)
        if propose:
            proposed = pages.propose_scene(tracks, file, camera=camera)
    if not propose:
        pages.edit_scene(tracks, file, camera=camera, port=port).show(browser)
        return
    typer.echo(f"Proposed {len(proposed.lines)} lines and {len(proposed.movements)} movements.", err=True)
    typer.echo(file)


def review(
    run: Run,
    scene: SceneFile = None,
    intervals: Annotated[int, Option(metavar="N", help="How many to count in all.")] = 8,
    seconds: Annotated[float, Option(metavar="S", help="The length of each interval.")] = 60,
    camera: Camera = None,
    port: Port = 0,
    browser: Browser = True,
) -> None:
    """Count a few random intervals by hand, so that the report can give the true error."""
    from otif.api import pages

    _check_local(run, "copy it here first")
    page = pages.review(
        otif.open(run), scene, intervals=intervals, interval_s=seconds, camera=camera, port=port
    )
    page.show(browser)


def report(
    run: Run,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE", help="By default report.html in the run.")
    ] = None,
    scene: SceneFile = None,
    lines: Lines = None,
    every: Annotated[str | None, Option(metavar="15min", help="The length of a bin.")] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="By default the camera's name.")] = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="A remark to show at the top.")] = None,
    camera: Camera = None,
    start: Start = None,
    timezone: Timezone = None,
) -> None:
    """Write the study as one HTML file that works offline."""
    options = {"every": every, "title": title, "note": note}
    options |= {"camera": camera, "start": start, "time_zone": timezone}
    if not out:
        _check_local(run, "name a file with -o")
    with asked(run, needs_scipy=True) as tracks:
        typer.echo(tracks.report(out, scene_from(scene, lines), **options))


def render(
    run: Run,
    out: Annotated[Path, Option("--out", "-o", metavar="FILE.mp4", help="The video to write.")],
    scene: SceneFile = None,
    lines: Lines = None,
    from_s: Annotated[
        float, Option("--from", metavar="SECONDS", help="Start this long after the first frame.")
    ] = 0,
    until: Annotated[float | None, Option(metavar="SECONDS", help="Stop this long after it.")] = None,
    size: Annotated[int, Option(metavar="PIXELS", help="The most pixels for the longer side.")] = 1280,
    camera: Camera = None,
    start: Start = None,
    timezone: Timezone = None,
) -> None:
    """Write the video with boxes, lines and running counts."""
    options = {"from_s": from_s, "until_s": until, "camera": camera, "start": start, "time_zone": timezone}
    with video_progress() as progress:
        otif.open(run).render(out, scene_from(scene, lines), longest_px=size, progress=progress, **options)
    typer.echo(out)


def demo(
    out: Annotated[Path, Option("--out", "-o", metavar="FOLDER", help="The folder to write.")] = Path(
        "otif-demo"
    ),
) -> None:
    """Draw a simulated junction, and take it all the way to a report. Needs no download."""
    from otif.api.demo import run_demo

    with video_progress() as progress:
        counts = run_demo(out, progress)
    show_table(counts)


def _check_local(run: str, advice: str) -> None:
    from otif.video.files import is_address

    if is_address(run):
        raise UsageError(f"Nothing is written into a run in object storage; {advice}.")


COMMANDS = (scene, review, report, render, demo)
