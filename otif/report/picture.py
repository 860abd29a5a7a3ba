"""A frame with the tracks over it, in the camera's first view."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from otif.records.frames import Size
from otif.records.view import square
from otif.report.footage import fitted
from otif.report.study import Study
from otif.report.trails import trails_of

_LONGEST_PX = 1600
_MOST_TRAILS = 400
_FILES_TRIED = 3


@dataclass(frozen=True)
class Picture:
    size: Size
    frame: str | None
    """As a data address."""
    tracks: list[int]
    trails: list[str]
    """The points of each track's polyline."""


def picture_of(study: Study) -> Picture:
    trails = trails_of(study.sample.points)
    trails = trails.take(trails.reach_px > np.median(trails.sides, axis=1)).at_most(_MOST_TRAILS)
    polylines = [" ".join(f"{p.real:.0f},{p.imag:.0f}" for p in places) for places in trails.places.tolist()]
    return Picture(study.camera.frame_size, _frame(study), trails.track.tolist(), polylines)


def data_address(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _frame(study: Study) -> str | None:
    """From the middle of the traffic, which is likely to be in daylight."""
    inputs, size = study.timeline.inputs, study.camera.frame_size
    middle = np.median(study.sample.inputs) if len(study.sample.inputs) else 0
    shown = fitted(size, _LONGEST_PX)
    for number in sorted((n for n in inputs if inputs[n].covered_s), key=lambda n: abs(n - middle))[
        :_FILES_TRIED
    ]:
        entry = inputs[number]
        time_s = float(np.mean(max(entry.covered_s, key=np.ptp)))
        for _, pixels in study.footage.pictures(
            number, np.array([int(time_s / entry.duration_s * entry.frame_count)]), shown
        ):
            image = Image.fromarray(pixels)
            if shifts := [shift for shift in entry.shifts if shift.from_s <= time_s]:
                scale = np.diag([*np.divide(shown, size), 1])
                to_seen = scale @ np.linalg.inv(scale @ square(shifts[-1].to_first_view))
                image = image.transform(
                    shown, Image.Transform.AFFINE, to_seen.ravel()[:6].tolist(), Image.Resampling.BILINEAR
                )
            return data_address(image)
    return None
