"""How a camera looked when it was tuned, and how far a picture is from that."""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from otif._core import activity

_PICTURES = 5
_LAYOUT = (18, 32)
"""Rows and columns. Coarse enough for traffic and a swaying pole not to count."""
_FAMILIAR_LIKENESS, _FOREIGN_LIKENESS = 0.8, 0.55
_FAMILIAR_LIGHT, _FOREIGN_LIGHT = 1.5, 2.0
"""Ratios of brightness or of contrast."""
_FAMILIAR_GRAIN = 2.0
_LEAST_GRAIN = 0.005


@dataclass(frozen=True)
class Looks:
    """A row for each stretch of some seconds."""

    layouts: NDArray[np.float32]
    """Light and shade, with mean 0 and length 1."""
    levels: NDArray[np.float32]
    """Brightness, contrast, and the grain that noise and rain add."""

    @classmethod
    def of(cls, stretches: list[NDArray[np.uint8]]) -> Self:
        """Takes thumbnails."""
        layouts, levels = zip(*map(_look, stretches), strict=True)
        return cls(np.array(layouts, np.float32), np.array(levels, np.float32))

    def compare(self, other: Self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """For each of the other's stretches: whether it is like none of these, and whether it is far from all."""
        likeness = other.layouts @ self.layouts.T
        ratios = other.levels[:, None] / self.levels
        light = np.maximum(ratios[..., :2], 1 / ratios[..., :2]).max(axis=2)
        # Traffic adds to the grain too, so that alone condemns no stretch.
        is_familiar = (
            (light < _FAMILIAR_LIGHT) & (ratios[..., 2] < _FAMILIAR_GRAIN) & (likeness >= _FAMILIAR_LIKENESS)
        )
        is_known = (light < _FOREIGN_LIGHT) & (likeness >= _FOREIGN_LIKENESS)
        return ~is_familiar.any(axis=1), ~is_known.any(axis=1)

    def shows_another_place(self, other: Self) -> NDArray[np.bool_]:
        """For each of the other's stretches, in whatever light."""
        return (other.layouts @ self.layouts.T).max(axis=1) < _FOREIGN_LIKENESS

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, layouts=self.layouts, levels=self.levels)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        with np.load(io.BytesIO(stored)) as arrays:
            return cls(arrays["layouts"], arrays["levels"])


def _look(thumbnails: NDArray[np.uint8]) -> tuple[NDArray, tuple[float, float, float]]:
    green = np.ascontiguousarray(thumbnails[:: -(-len(thumbnails) // _PICTURES), :, :, 1])
    usual = activity.median(list(green)).astype(np.float32)
    layout: NDArray = usual
    for axis, count in enumerate(_LAYOUT):
        edges = np.linspace(0, usual.shape[axis], count + 1).astype(int)
        layout = np.add.reduceat(layout, edges[:-1], axis) / np.expand_dims(np.diff(edges).clip(1), 1 - axis)
    brightness, layout = layout.mean() + 1, (layout - layout.mean()).ravel()
    grain = np.abs(green - usual).clip(max=brightness / 8).mean() / brightness
    contrast = (layout.std() + 1) / brightness
    return layout / (np.linalg.norm(layout) + 1e-6), (brightness, contrast, grain + _LEAST_GRAIN)
