"""Thumbnails of a random sample of the counted road users."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from otif.query.columns import take
from otif.records.boxes import areas
from otif.report.colours import colour_of
from otif.report.picture import data_address
from otif.report.study import Study

_MOST, _MOST_FILES, _ROW = 96, 8, 8
"""Each file must be indexed and each picture decoded, so a day takes no longer than two hours."""
SIZE = (144, 108)
_SURROUND = 1.5


class Thumbnail(NamedTuple):
    time_s: float
    track: int
    kind: str
    picture: str


def thumbnails(study: Study) -> dict[int, list[Thumbnail]]:
    """For each flow, in order of time."""
    counted = take(study.counted, _drawn(study))
    batch = study.select(lambda points: np.isin(points.track, counted["track"]))
    points, boxes = batch.points, batch.as_seen
    # A road user is seen best where it is largest and whole.
    clarity = areas(boxes) * np.where(batch.measurable(slice(None)), points.scores + 1, 1e-3)
    best = {
        int(points.track[first]): first + clarity[first:stop].argmax()
        for first, stop in pairwise(batch.starts)
    }
    rows = np.array([best[track] for track in counted["track"]], int)
    found: dict[int, list[Thumbnail]] = {}
    for number in np.unique(batch.inputs[rows]).tolist():
        frames = np.where(batch.inputs[rows] == number, points.frame[rows], -1)
        for frame, pixels in study.footage.pictures(number, frames[frames >= 0], batch.frame_size):
            for i in np.flatnonzero(frames == frame):
                flow, kind = int(counted["flow"][i]), study.camera.classes[counted["label"][i]]
                picture = data_address(_cropped(pixels, boxes[rows[i]], colour_of(flow)))
                found.setdefault(flow, []).append(
                    Thumbnail(counted["time_s"][i], counted["track"][i], kind, picture)
                )
    return {flow: sorted(found[flow]) for flow in sorted(found)}


def _drawn(study: Study) -> NDArray[np.int64]:
    """Rows of `study.counted`, from a few files, and as many from a rare flow as from a busy one."""
    counted, random = study.counted, np.random.default_rng(0)
    order = random.permutation(len(counted["flow"]))
    files = list(dict.fromkeys(counted["input"][order].tolist()))[:_MOST_FILES]
    order = order[np.isin(counted["input"][order], files)]
    flows = np.unique(counted["flow"][order])
    each = max(1, _MOST // max(1, len(flows)))
    return np.array(
        [
            row
            for flow in flows
            for row in order[counted["flow"][order] == flow][: each // _ROW * _ROW or each]
        ],
        int,
    )


def _cropped(pixels: NDArray[np.uint8], box: NDArray, colour: str) -> Image.Image:
    corners = box.reshape(2, 2)
    scale = max(_SURROUND * np.max(np.ptp(corners, axis=0) / SIZE), 0.3)
    origin = corners.mean(axis=0) - scale * np.array(SIZE) / 2
    origin = origin.clip(0, np.maximum(pixels.shape[1::-1] - scale * np.array(SIZE), 0))
    region = np.rint([*origin, *(origin + scale * np.array(SIZE))]).astype(int).tolist()
    image = Image.fromarray(pixels).crop(region).resize(SIZE, Image.Resampling.LANCZOS)
    ImageDraw.Draw(image).rectangle(((corners - origin) / scale).ravel().tolist(), outline=colour, width=2)
    return image
