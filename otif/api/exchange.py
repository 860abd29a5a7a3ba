"""Makes a run of another tool's tracks."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from os import PathLike
from pathlib import Path

import numpy as np

from otif import __version__
from otif.api.inputs import as_size
from otif.api.tracks import Tracks, open
from otif.records.boxes import centres
from otif.records.clocks import as_clock
from otif.records.errors import OtifError, UsageError
from otif.records.frames import Size
from otif.store.import_mot import MotTracks, read_mot
from otif.store.manifest import Input, Job, Manifest
from otif.store.run import claim_run

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 1 << 17


def import_tracks(
    path: str | PathLike[str],
    out: str | PathLike[str],
    format: str = "mot",
    *,
    fps: float | None = None,
    size: str | tuple[int, int] | None = None,
    classes: Sequence[str] | None = None,
    start: datetime | str | None = None,
    overwrite: bool = False,
) -> Tracks:
    """Reads MOTChallenge text. `fps` and `size` are by default those of a seqinfo.ini beside it.

    `classes` names the numbers in the eighth field, from 1 or as in `["2=car", "7=truck"]`; a lone name is
    given to every track. `start` is the clock at the first frame.
    """
    if format != "mot":
        raise UsageError(f"Unknown format {format!r}; the one format to import is mot.")
    if fps is not None and not 0 < fps < math.inf:
        raise UsageError(f"The frame rate must be above 0, not {fps}.")
    path, clock = Path(path), as_clock(start)
    frame_size = None if size is None else as_size(size)
    read = read_mot(path, classes.split(",") if isinstance(classes, str) else classes)
    fps, frame_size = fps or read.fps, frame_size or read.size
    if not (fps and 0 < fps < math.inf and frame_size):
        raise UsageError(f"{path} does not tell the video's rate and size; give --fps and --size.")
    _check_fits(read, frame_size)
    if len(read.ignored):
        log.warning(
            "%d rows of %s are marked as not to be scored; they are left out.", len(read.ignored), path
        )

    duration_s = read.frames.stop / fps
    entry = Input(
        path=str(path.resolve()),
        camera=path.stem,
        clock=clock,
        frame_size=frame_size,
        frame_count=read.frames.stop,
        duration_s=duration_s,
        covered_s=((0, duration_s),),
    )
    job = Job(classes=read.classes, setting=None)
    manifest = Manifest(
        otif_version=__version__, complete=False, job=job, engine={"imported": format}, inputs=(entry,)
    )
    points = replace(read.points, time_s=read.points.frame / fps)
    starts = points.starts
    cuts = np.unique([*starts[np.searchsorted(starts, range(0, len(points), _ROWS_AT_ONCE))], len(points)])
    with claim_run(out, manifest, overwrite) as claim:
        with claim.write_tracks(manifest) as writer:
            for first, stop in pairwise(cuts):
                writer.add(0, points.take(slice(first, stop)), entry.camera, keep_ids=True)
        claim.finish(manifest.but(complete=True, track_count=len(starts) - 1))
    return open(out)


def _check_fits(read: MotTracks, size: Size) -> None:
    """Lines are drawn in the picture, so boxes on another scale would give wrong counts."""
    boxes = read.points.boxes[:: len(read.points) // 10_000 + 1]
    outside = (centres(boxes) > size).any(axis=1)
    if len(boxes) and outside.mean() > 0.25:
        raise OtifError(
            f"{outside.mean():.0%} of the boxes in {read.path} lie outside a {size} picture; "
            "check --size, and that each box is given as left, top, width and height."
        )
