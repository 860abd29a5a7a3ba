"""The commands that trade tracks and counts with other programs."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import otif
from otif.cli.asking import By, Camera, Every, Lines, SceneFile, Sorting, Start, Timezone, asked, scene_from
from otif.cli.options import Format, Run
from otif.cli.output import TableFormat, show_table
from otif.cli.startup import quick_start


def export(
    run: Run,
    out: Annotated[Path, Option("--out", "-o", metavar="FILE", help="For mot of several videos, a folder.")],
    format: Annotated[
        str | None, Option(metavar="csv|excel|mot|utdf", help="By default by the file's name.")
    ] = None,
    lines: Lines = None,
    scene: SceneFile = None,
    table: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Which: tracks, files, counts, movements, volumes, peaks, events, quality, zones or speeds.",
        ),
    ] = None,
    every: Every = None,
    by: By = Sorting.class_,
    intersection: Annotated[int, Option(metavar="N", min=0, help="The junction's INTID in UTDF.")] = 1,
    partial: Annotated[
        bool, Option("--partial", help="In UTDF, also fill bins that lack some video.")
    ] = False,
    camera: Camera = None,
    start: Start = None,
    timezone: Timezone = None,
) -> None:
    """Write the tracks, or with a scene the study's tables, for another program."""
    options = {"table": table, "every": every, "by": by.value, "intersection": intersection}
    options |= {"partial": partial, "camera": camera, "start": start, "time_zone": timezone}
    with asked(run) as tracks:
        tracks.export(out, format, scene_from(scene, lines), **options)


def import_(
    file: Annotated[Path, Argument(metavar="FILE", help="Another tool's tracks.")],
    out: Annotated[Path, Option("--out", "-o", metavar="RUN", help="The folder to write.")],
    format: Annotated[str, Option(metavar="mot", help="MOTChallenge text.")] = "mot",
    fps: Annotated[
        float | None, Option(metavar="F", help="The frame rate; by default from seqinfo.ini.")
    ] = None,
    size: Annotated[
        str | None, Option(metavar="WxH", help="The frame size; by default from seqinfo.ini.")
    ] = None,
    classes: Annotated[
        str | None, Option(metavar="A,B", help="For the class numbers from 1, or as in 2=car,7=truck.")
    ] = None,
    start: Annotated[str | None, Option(metavar="2025-03-30T07:00", help="The clock at frame 1.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace another run in the folder.")] = False,
) -> None:
    """Make a run of another tool's tracks, to query it like any other."""
    with quick_start():
        tracks = otif.import_tracks(
            file, out, format, fps=fps, size=size, classes=classes, start=start, overwrite=overwrite
        )
    typer.echo(f"{len(tracks)} tracks ({', '.join(tracks.classes)}) in {out}")


def evaluate(
    run: Run,
    truth: Annotated[Path, Option(metavar="FILE", help="MOTChallenge tracks, or a table of counts.")],
    lines: Lines = None,
    scene: SceneFile = None,
    input: Annotated[str | None, Option(metavar="N|NAME", help="The video that true tracks are of.")] = None,
    classes: Annotated[
        str | None, Option(metavar="A,B", help="The run's classes that were labelled.")
    ] = None,
    camera: Camera = None,
    start: Start = None,
    timezone: Timezone = None,
    format: Format = TableFormat.table,
) -> None:
    """Score a run against true tracks or true counts."""
    options = {"input": input, "classes": classes, "camera": camera, "start": start, "time_zone": timezone}
    with asked(run, needs_scipy=True) as tracks:
        table = tracks.evaluate(truth, scene_from(scene, lines), **options)
    show_table(table, format)
    if "error" in table.column_names:
        from otif.evaluate.truth import TruthScore

        total, unscored = TruthScore.of_counts(table), table["error"].null_count
        typer.echo(
            f"Accuracy {total.score:.1%}: {total.wrong:.0f} too many or too few, of {total.objects}."
            + f" {unscored} rows lack video and are not scored." * bool(unscored),
            err=True,
        )


COMMANDS = (export, import_, evaluate)
