"""The commands that ask questions of a run."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from otif.cli.asking import By, Camera, Every, Lines, SceneFile, Sorting, Start, Timezone, asked, scene_from
from otif.cli.options import Format, Run
from otif.cli.output import TableFormat, show_table
from otif.records.errors import UsageError


class Counted(StrEnum):
    lines = "lines"
    movements = "movements"
    volumes = "volumes"
    peaks = "peaks"
    zones = "zones"
    quality = "quality"


class Listed(StrEnum):
    crossings = "crossings"
    stays = "stays"
    braking = "braking"


def count(
    run: Run,
    lines: Lines = None,
    scene: SceneFile = None,
    of: Annotated[
        Counted,
        Option(
            help="What to count. Volumes are motor vehicles, with a column for each movement. Zones need no scene."
        ),
    ] = Counted.lines,
    every: Every = None,
    by: By = Sorting.class_,
    camera: Camera = None,
    start: Start = None,
    timezone: Timezone = None,
    format: Format = TableFormat.table,
) -> None:
    """Count crossings, turning movements, peak hours or who is in zones."""
    if of is Counted.quality and every:
        raise UsageError("Quality is given for the whole run, so it takes no --every.")
    with asked(run) as tracks:
        drawn = tracks.scene(scene_from(scene, lines), camera)
        options = _given(camera=camera, start=start, time_zone=timezone, every=every)
        if of is Counted.peaks:
            table = tracks.peak_hours(drawn, **options)
            if not len(table):
                typer.echo("There is no peak hour, since no whole hour of bins is fully covered.", err=True)
        elif of is Counted.volumes:
            table = tracks.volumes(drawn, **options)
        else:
            queries = {"lines": "counts", "zones": "occupancy"}
            table = getattr(tracks, queries.get(of, of))(drawn, by=by.value, **options)
        show_table(table, format)
    if of is Counted.lines and drawn.movements:
        typer.echo(
            "These are counts by line; --of volumes or --of movements gives the turning counts.", err=True
        )


def events(
    run: Run,
    lines: Lines = None,
    scene: SceneFile = None,
    of: Annotated[Listed, Option(help="What to list. Stays are times in zones.")] = Listed.crossings,
    at_least: Annotated[
        float | None,
        Option(metavar="M/S2", help="The least deceleration that is hard braking; by default 3.4."),
    ] = None,
    camera: Camera = None,
    start: Start = None,
    timezone: Timezone = None,
    format: Format = TableFormat.table,
) -> None:
    """List each crossing of a line, stay in a zone, or hard braking."""
    if at_least is not None and of is not Listed.braking:
        raise UsageError("--at-least goes with --of braking.")
    options = _given(camera=camera, start=start, time_zone=timezone, at_least_ms2=at_least)
    with asked(run) as tracks:
        query = getattr(tracks, "events" if of is Listed.crossings else of)
        show_table(query(scene_from(scene, lines), **options), format)


def speeds(
    run: Run,
    lines: Lines = None,
    scene: SceneFile = None,
    by: By = Sorting.class_,
    min_headway: Annotated[float, Option(metavar="SECONDS", help="Leave out those who follow closer.")] = 0,
    camera: Camera = None,
    format: Format = TableFormat.table,
) -> None:
    """Give the mean, median and 85th percentile of the speeds at each line."""
    with asked(run) as tracks:
        options = _given(by=by.value, min_headway_s=min_headway, camera=camera)
        show_table(tracks.speeds(scene_from(scene, lines), **options), format)


def find(
    run: Run,
    at_least: Annotated[list[str], Argument(metavar="N|CLASS=N", help="As in 10, or bus=3 car=3.")],
    scene: SceneFile = None,
    zone: Annotated[str | None, Option(metavar="NAME", help="Count only in this zone of the scene.")] = None,
    polygon: Annotated[
        str | None, Option(metavar="x1,y1,x2,y2,...", help="Count only in this polygon.")
    ] = None,
    radius: Annotated[
        float | None, Option(metavar="PIXELS", help="Count only those this close to one of them.")
    ] = None,
    centre: Annotated[str | None, Option(metavar="x,y", help="Measure the radius from here instead.")] = None,
    limit: Annotated[int, Option(metavar="N", help="The most frames from each camera.")] = 25,
    spacing: Annotated[float, Option(metavar="SECONDS", help="The least time between two of them.")] = 5.0,
    pictures: Annotated[Path | None, Option(metavar="FOLDER", help="Save the frames here.")] = None,
    camera: Camera = None,
    start: Start = None,
    timezone: Timezone = None,
    format: Format = TableFormat.table,
) -> None:
    """Find frames with at least a given number of objects."""
    if zone and polygon:
        raise UsageError("Give --zone or --polygon, not both.")
    options = _given(zone=_places(polygon) if polygon else zone, radius=radius, pictures=pictures)
    options |= _given(limit=limit, spacing_s=spacing, camera=camera, start=start, time_zone=timezone)
    if centre:
        options["centre"] = sum(_places(centre), ())
    with asked(run) as tracks:
        show_table(tracks.find(_needs(at_least), scene, **options), format)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _places(text: str) -> list[tuple[float, float]]:
    try:
        numbers = [float(number) for number in text.split(",")]
        return list(zip(numbers[::2], numbers[1::2], strict=True))
    except ValueError:
        raise UsageError(f"Places are written x,y,x,y and so on, not {text!r}.") from None


def _needs(words: list[str]) -> int | dict[str, int]:
    terms = [term.rpartition("=") for word in words for term in word.split(",")]
    needs = {name.strip(): int(number) for name, _, number in terms if number.strip().isdecimal()}
    if len(needs) < len(terms) or ("" in needs and len(needs) > 1):
        raise UsageError(
            f"Ask for one number, or one for each class as in bus=3 car=3, not {' '.join(words)!r}."
        )
    return needs.get("", needs)


COMMANDS = (count, events, speeds, find)
