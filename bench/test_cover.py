"""Covering and the choice of window sizes on a 40x23 grid."""

import numpy as np
import pytest

from bench.targets import at_most
from otif._core.windows import choose_sizes, cover
from tests.detect.cell_scenes import (
    FRAME,
    all_sizes,
    cover_seconds,
    exhaustive_greedy,
    modelled_seconds,
    optimal_seconds,
    small_cases,
    traffic_cells,
)

SIZES = np.array([FRAME, (128, 128), (384, 256)], np.int32)
FRAME_COUNT = 1000


@pytest.fixture(scope="module")
def over_optimum():
    cases = [case for case in small_cases(300, seed=1) if case[0].any()]
    return np.mean([cover_seconds(cells, *rest) / optimal_seconds(cells[0], *rest) for cells, *rest in cases])


def timed_cover(benchmark, cells):
    _, owner = benchmark.pedantic(cover, (cells, *FRAME, SIZES, modelled_seconds(SIZES)), rounds=20)
    assert np.array_equal(owner >= 0, cells)
    return {"time": at_most(1e6 * benchmark.stats.stats.median / len(cells), 20), "unit": "µs a frame"}


@pytest.mark.parametrize(("objects", "specks"), [(5, 0), (15, 5), (30, 10)])
def test_cover(benchmark, record, over_optimum, objects, specks):
    figures = timed_cover(benchmark, traffic_cells(FRAME_COUNT, objects, specks))
    record("kernels", f"Covering {objects} objects", **figures, cost=at_most(over_optimum, 1.02))


def test_cover_a_lattice(benchmark, record):
    cells = np.zeros((FRAME_COUNT, 23, 40), bool)
    cells[:, ::2, ::2] = True
    record("kernels", f"Covering a lattice of {cells[0].sum()} cells", **timed_cover(benchmark, cells))


def test_choose_sizes(benchmark, record):
    cells, sizes = traffic_cells(10_000, objects=5), all_sizes()
    seconds = modelled_seconds(sizes)
    chosen = benchmark.pedantic(choose_sizes, (cells, *FRAME, sizes, seconds, 3), rounds=5)
    rival = exhaustive_greedy(cells, FRAME, sizes, seconds, 3)
    ours_s, rival_s = (cover_seconds(cells, FRAME, sizes[rows], seconds[rows]) for rows in (chosen, rival))
    record(
        "kernels",
        f"Choosing W from {len(cells):,} frames and {len(sizes)} sizes",
        time=at_most(1e3 * benchmark.stats.stats.median, 300),
        unit="ms",
        cost=at_most(ours_s / rival_s, 1.01),
    )
