"""Grids of cells, and slow but sure answers about them, for the tests and benchmarks of covering."""

from functools import cache
from itertools import product

import numpy as np
from scipy import ndimage

from otif._core.windows import cover, mark_cells

CELL_PX = 32
FRAME = (1280, 736)
GRID = (40, 23)


def all_sizes(frame=FRAME):
    """Every multiple of a cell, the whole frame last."""
    return np.array(list(product(*(range(CELL_PX, side + 1, CELL_PX) for side in frame))), np.int32)


def modelled_seconds(sizes, overhead_px=42_000):
    return (overhead_px + np.prod(sizes, axis=1)) * 2e-7


def traffic_cells(frame_count, objects, specks=0.0, seed=0):
    """Objects on three roads, nearer ones larger, about `objects` at a time, and false single cells."""
    rng = np.random.default_rng(seed)
    busy = 1 + 0.5 * np.sin(np.arange(frame_count) / 100)
    image = np.repeat(np.arange(frame_count), rng.poisson(objects * busy))
    starts, ends = rng.uniform(0, FRAME, (2, 3, 2))
    road = rng.integers(0, 3, len(image))
    centres = starts[road] + rng.random((len(image), 1)) * (ends - starts)[road]
    centres += rng.normal(0, 40, centres.shape)
    halves = (8 + np.abs(centres[:, 1:]) / 25) * rng.lognormal(0, 0.3, centres.shape)
    cells = mark_cells(image, np.hstack([centres - halves, centres + halves]), frame_count, *FRAME, *GRID)
    return cells | (rng.random(cells.shape, np.float32) < specks / cells[0].size)


def small_cases(count, seed=0):
    """(cells, frame, sizes, seconds) on small grids, with uneven cells and times out of order."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        grid = rng.integers(7, 13, 2)
        frame = tuple(rng.integers(grid * 20, grid * 40))
        sizes = np.vstack([rng.integers(45, np.multiply(frame, 0.75), (3, 2)), frame]).astype(np.int32)
        seconds = modelled_seconds(sizes, rng.uniform(0, 3000)) * rng.uniform(0.7, 1.3, len(sizes))
        yield rng.random((1, *grid[::-1])) < rng.uniform(0.02, 0.14), frame, sizes, seconds


def cover_seconds(cells, frame, sizes, seconds):
    return seconds[cover(cells, *frame, sizes, seconds)[0][:, 1]].sum()


def components(image_cells):
    """The number of each positive cell's component, from 1."""
    return ndimage.label(image_cells, np.ones((3, 3)))[0]


def optimal_seconds(image_cells, frame, sizes, seconds):
    """Tries every size at every pixel, and every set of such windows that holds each component whole."""
    cell = np.divide(frame, image_cells.shape[::-1])
    spans = [(x.start, y.start, x.stop, y.stop) for y, x in ndimage.find_objects(components(image_cells))]
    bounds = np.round(np.reshape(spans, (-1, 4)) * np.tile(cell, 2), 6)
    bits = 1 << np.arange(len(bounds))

    def held_along(axis, length):
        starts = np.arange(frame[axis] - length + 1)[:, None]
        return set(((starts <= bounds[:, axis]) & (bounds[:, axis + 2] <= starts + length)) @ bits)

    windows = {
        (int(across & down), time)
        for (width, height), time in zip(sizes, seconds, strict=True)
        for across, down in product(held_along(0, width), held_along(1, height))
    }

    @cache
    def least(left):
        one = left & -left
        return min((time + least(left & ~held) for held, time in windows if held & one), default=0.0)

    return least(int(bits.sum()))


def exhaustive_greedy(cells, frame, candidates, seconds, count):
    """Covers every frame with every candidate in each round. The whole frame is the last candidate."""
    chosen = [len(candidates) - 1]
    while len(chosen) < count:
        trials = ([*chosen, added] for added in range(len(candidates)))
        chosen = min(trials, key=lambda rows: cover_seconds(cells, frame, candidates[rows], seconds[rows]))
    return chosen
