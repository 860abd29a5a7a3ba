"""The ladder of resolutions that the search steps down."""

import math
from collections.abc import Iterator

from otif.detect.model import DetectorModel
from otif.records.frames import Size

STEP = 0.3
"""The share of the time, and so of the pixels, that a step of the search is meant to save."""
_MAX_AREA_PX = 1280 * 736
_MIN_AREA_PX = 256 * 160


def resolution_ladder(model: DetectorModel, frame_size: Size) -> Iterator[Size]:
    """From the camera's own size, or the default if that is larger, downwards and through the default."""
    default = model.default_resolution(frame_size)
    if model.recipe.input_size:
        yield default
        return
    top_px = min(math.prod(frame_size), _MAX_AREA_PX)
    if not model.recipe.resolution:
        top = model.scaled(frame_size, math.sqrt(top_px / math.prod(frame_size)))
        yield from _steps_down(model, top, math.prod(default) / (1 - STEP / 2))
    yield from _steps_down(model, default, min(_MIN_AREA_PX, math.prod(default)))


def _steps_down(model: DetectorModel, size: Size, least_px: float) -> Iterator[Size]:
    scale = 1.0
    while math.prod(size) * scale**2 >= least_px:
        yield model.scaled(size, scale)
        scale *= math.sqrt(1 - STEP)
