"""What the commands that read a run share: their options, the run and the scene."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import otif
from otif.cli.startup import quick_start

if TYPE_CHECKING:
    from otif.records.scene import Scene


class Sorting(StrEnum):
    class_ = "class"
    group = "group"


Lines = Annotated[
    list[str] | None,
    Option(
        "--line",
        metavar="NAME=x1,y1,x2,y2",
        help="A count line, by its ends in the video's pixels; repeatable.",
    ),
]
SceneFile = Annotated[
    Path | None, Option("--scene", metavar="FILE", help="By default scene.toml in the run.")
]
Every = Annotated[str | None, Option(metavar="15min", help="Count in bins of this length, on the clock.")]
By = Annotated[Sorting, Option(help="By class, or by the scene's groups, such as light and heavy.")]
Camera = Annotated[str | None, Option(metavar="NAME", help="By default each camera has rows of its own.")]
Start = Annotated[
    str | None,
    Option(metavar="2025-03-30T07:00", help="The clock at the first frame; by default the files'."),
]
Timezone = Annotated[
    str | None, Option(metavar="Europe/Berlin", help="The time zone; by default the scene's, or the run's.")
]


@contextmanager
def asked(run: str, needs_scipy: bool = False) -> Iterator["otif.Tracks"]:
    """For a short job. Its answer must not hide that some video was not seen."""
    with quick_start(needs_scipy):
        from otif.store.manifest import describe_problems

        tracks = otif.open(run)
        for message in describe_problems(tracks.manifest.inputs):
            typer.echo(f"This answer may be short: {message}", err=True)
        yield tracks


def scene_from(file: Path | None, lines: list[str] | None) -> "Scene | None":
    """`--line` takes the place of the file's lines, and so of its movements."""
    from otif.api.tracks import as_scene

    if not (file or lines):
        return None
    scene = as_scene(file)
    return scene.but(lines=as_scene(lines).lines, crosswalks=(), movements=()) if lines else scene
