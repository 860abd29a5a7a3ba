"""Objects to paste into training pictures: the sample's own, and made-up ones for all that it lacks."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch.nn import functional

NO_CLASS = -100
"""PyTorch's losses pass over this label."""
_CHANGE_LEVELS = 14
_LEAST_CHANGED_SHARE = 0.3
_MADE_UP_SIDES_OF_USUAL = (0.35, 2.5)
_UPRIGHT_SHARE = 0.45


@dataclass(frozen=True)
class CutOut:
    rgba: NDArray[np.uint8]
    label: int


def cut_out(pixels: NDArray[np.uint8], behind: NDArray[np.uint8], label: int) -> CutOut | None:
    """With what differs from the background as its outline."""
    differs = np.abs(pixels - behind.astype(np.int16)).max(axis=2) > _CHANGE_LEVELS
    if not differs.size or differs.mean() < _LEAST_CHANGED_SHARE:
        return None
    outline = ndimage.binary_fill_holes(ndimage.uniform_filter(differs.astype(np.float32), 3) > 0.4)
    return CutOut(np.dstack([pixels, ndimage.uniform_filter(outline.astype(np.uint8) * 255, 2)]), label)


def made_up(usual_side_px: float, random: np.random.Generator) -> CutOut:
    """A patchy, rounded shape: small and upright like a walker, or of any size and slant like a vehicle."""
    least, most = np.log(_MADE_UP_SIDES_OF_USUAL)
    is_upright = random.random() < _UPRIGHT_SHARE
    side_px = usual_side_px * np.exp(random.uniform(least, 0 if is_upright else most))
    stretch = np.sqrt(random.uniform(0.3, 0.8) if is_upright else np.exp(random.uniform(-0.5, 1.1)))
    width, height = max(round(side_px * stretch), 5), max(round(side_px / stretch), 5)
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    slant, roundness = random.uniform(-0.5, 0.5) * (not is_upright), random.uniform(2, 6)
    reach = np.abs(x) ** roundness + np.abs((y - slant * x) / (1 - 0.7 * abs(slant))) ** roundness
    paint = random.uniform(20, 235) + random.normal(0, 40, 3) * random.random()
    patches = paint + random.normal(0, 35, (*random.integers(2, 7, 2), 1))
    colours = resized(patches.clip(0, 255).astype(np.uint8), width, height)
    return CutOut(np.dstack([colours, (255 * (3.5 - 3 * reach).clip(0, 1)).astype(np.uint8)]), NO_CLASS)


def resized(pixels: NDArray[np.uint8], width: int, height: int) -> NDArray[np.uint8]:
    planes = torch.from_numpy(np.ascontiguousarray(pixels)).permute(2, 0, 1)[None]
    return (
        functional.interpolate(planes, (height, width), mode="bilinear")[0]
        .permute(1, 2, 0)
        .contiguous()
        .numpy()
    )
