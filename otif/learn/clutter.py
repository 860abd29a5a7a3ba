"""Pictures of nothing, with edges at all scales, which stir a detector's layers about as much as a street does."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from otif.records.frames import Size

_SHAPES = 600
_TINT_LEVELS = 25
_LENS_BLUR_PX = 0.6


def clutter(count: int, size: Size) -> NDArray[np.uint8]:
    """Always the same ones."""
    random, pictures = np.random.default_rng(0), []
    for _ in range(count):
        picture = Image.new("RGB", size, "grey")
        pen = ImageDraw.Draw(picture)
        for reach_px in np.geomspace(max(size) / 2, 2, _SHAPES):
            corners = random.uniform(0, size) + reach_px * random.uniform(-1, 1, (4, 2))
            colour = (random.uniform(0, 255) + random.normal(0, _TINT_LEVELS, 3)).clip(0, 255)
            pen.polygon(corners.ravel().tolist(), tuple(colour.astype(int).tolist()))
        pictures.append(np.asarray(picture.filter(ImageFilter.GaussianBlur(_LENS_BLUR_PX))))
    return np.stack(pictures)
