"""Arguments that several commands take."""

from typing import Annotated

from typer import Argument, Option

from otif.cli.output import TableFormat

Videos = Annotated[
    list[str], Argument(metavar="VIDEO", help="Files or folders, on a disk or in object storage.")
]
Classes = Annotated[
    str | None, Option(metavar="A,B", help="The classes to track; by default the road users.")
]
From = Annotated[float, Option("--from", metavar="SECONDS", help="Start this far into each file.")]
Until = Annotated[float | None, Option(metavar="SECONDS", help="Stop this far into each file.")]
Detector = Annotated[
    list[str] | None,
    Option(
        metavar="NAME|FILE",
        help="A recipe's name, or an .onnx or .toml file; by default that of the plan or the resumed run, "
        "or else dfine-small.",
    ),
]
"""A list, so that a repeated option is rejected instead of silently overriding the first."""
Threshold = Annotated[
    float | None,
    Option(
        metavar="SCORE",
        help="The minimum score of a detection that starts a track, between 0 and 1; by default the recipe's.",
    ),
]
Resolution = Annotated[str | None, Option(metavar="WxH", help="The size to scale frames to.")]
Device = Annotated[str, Option(metavar="auto|cpu|cuda", help="Where to decode and detect.")]
Run = Annotated[str, Argument(metavar="RUN", help="The folder that `otif extract` wrote.")]
Format = Annotated[TableFormat, Option("--format", help="A table to read, or CSV.")]
Fps = Annotated[
    float | None,
    Option(metavar="RATE", help="The frame rate of files with no timestamps, such as raw H.264."),
]
