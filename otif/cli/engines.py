"""`otif engines` and `otif bundle`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from otif.cli.options import Resolution, Threshold

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@app.callback()
def _describe_group() -> None:
    """Compile engines ahead of time."""


@app.command()
def build(
    plan: Annotated[Path, Argument(metavar="PLAN|BUNDLE", help="What `otif tune` or `otif bundle` wrote.")],
    runtime: Annotated[
        str, Option(metavar="tensorrt|tensorrt-rtx|pytorch|openvino", help="What will run the engines.")
    ],
    out: Annotated[
        Path,
        Option(
            "--out", "-o", metavar="DIR", help="The folder to write; set OTIF_CACHE to it to use the engines."
        ),
    ],
    frame_size: Annotated[
        list[str] | None,
        Option(
            metavar="WxH",
            help="For a bundle with no plan: a frame size of the video, repeatable; by default 16:9 and 4:3.",
        ),
    ] = None,
) -> None:
    """Compile the engines of a plan's chosen setting, or of a bundle."""
    from otif.api.engines import build_engines

    for size, engine in build_engines(plan, runtime, out, frame_size or ()):
        typer.echo(f"{size}  {engine}")


def bundle(
    out: Annotated[
        Path,
        Option(
            "--out", "-o", metavar="DIR", help="The folder to write; give it to otif.Extractor as the plan."
        ),
    ],
    plan: Annotated[
        Path | None,
        Argument(metavar="PLAN", help="What `otif tune` wrote; omit it to bundle a detector alone."),
    ] = None,
    detector: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|FILE",
            help="With no plan, the detector; by default dfine-small. "
            "With a plan, where its detector file has moved to.",
        ),
    ] = None,
    threshold: Threshold = None,
    resolution: Resolution = None,
) -> None:
    """Put a detector, or a plan and every model that it needs, in one folder for a service that runs offline."""
    from otif.api.bundle import write_bundle
    from otif.api.detector_options import parse_detector

    write_bundle(plan, out, parse_detector(detector), threshold=threshold, resolution=resolution)
    typer.echo(out)


COMMANDS = (bundle,)
