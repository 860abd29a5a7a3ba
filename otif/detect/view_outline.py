"""A picture reduced to its edges, which stay where they are when the light changes."""

import base64
import zlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from otif._core.outlines import BLOCK, blocks_with_edges
from otif.records.frames import Size
from otif.records.view import Picture

_BLOCKS_ALONG = 12
_LEVELS_PER_UNIT = 4


@dataclass(frozen=True)
class Outline:
    edges: NDArray[np.float32]
    """Each place's difference from its surroundings, in units of the contrast there."""
    brightness: float

    @property
    def blocks(self) -> int:
        """Outlines are compared in square blocks."""
        return self.edges.size // BLOCK**2

    @cached_property
    def richness(self) -> float:
        """The share of blocks that have edges."""
        return blocks_with_edges(self.edges) / self.blocks

    @classmethod
    def of(cls, thumbnail: NDArray[np.uint8], source_size: Size) -> Self:
        width, height = outline_size(source_size)
        grey = _resampled(_resampled(thumbnail[..., 1], height).T, width).T
        brightness = float(grey.mean())
        detail = grey - _blurred(grey)
        noise = 0.35 + 0.003 * brightness
        return cls(detail / np.sqrt(_blurred(detail * detail) + noise**2), brightness)

    @classmethod
    def median(cls, outlines: list[Self]) -> Self:
        """Leaves out what passes through."""
        edges = np.sort(np.stack([outline.edges for outline in outlines], axis=-1))
        middle = edges[..., (len(outlines) - 1) // 2] + edges[..., len(outlines) // 2]
        return cls(middle / 2, sum(outline.brightness for outline in outlines) / len(outlines))

    def packed(self) -> Picture:
        levels = np.rint(self.edges * _LEVELS_PER_UNIT).clip(-8, 8).astype(np.int8)
        packer = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)
        text = base64.b64encode(packer.compress(levels.tobytes()) + packer.flush()).decode()
        return Picture(edges=text, brightness=round(self.brightness, 1))

    @classmethod
    def unpacked(cls, picture: Picture, source_size: Size) -> Self:
        levels = np.frombuffer(zlib.decompress(base64.b64decode(picture.edges)), np.int8)
        edges = levels.reshape(outline_size(source_size)[::-1]) / _LEVELS_PER_UNIT
        return cls(edges.astype(np.float32), picture.brightness)


def outline_size(source_size: Size) -> Size:
    """Whole blocks, whatever size the frames were scaled to."""
    return Size(*(BLOCK * max(round(_BLOCKS_ALONG * side / max(source_size)), 1) for side in source_size))


def _resampled(values: NDArray, count: int) -> NDArray[np.float32]:
    rows, weights = _taps(len(values), count)
    return (np.ascontiguousarray(values)[rows] * weights).sum(axis=0)


@lru_cache(16)
def _taps(length: int, count: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """A tent filter, wide enough that a shift by part of a pixel looks like one."""
    reach = 1.3 * max(length / count, 1)
    middles = (np.arange(count) + 0.5) * length / count - 0.5
    rows = np.ceil(middles - reach) + np.arange(np.ceil(2 * reach))[:, None]
    weights = np.maximum(reach - np.abs(rows - middles), 0)
    return rows.clip(0, length - 1).astype(int), (weights / weights.sum(axis=0)).astype(np.float32)[..., None]


def _blurred(values: NDArray[np.float32]) -> NDArray[np.float32]:
    for _ in range(2):
        padded = np.concatenate([values[1::-1], values, values[:-3:-1]])
        pairs = padded[:-1] + padded[1:]
        values = (pairs[:-3] + pairs[2:-1] + padded[4:]).T
    return values / np.float32(25)
