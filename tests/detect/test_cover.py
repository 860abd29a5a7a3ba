import numpy as np
import pytest

from otif._core.windows import choose_sizes, cover, mark_cells
from tests.detect.cell_scenes import (
    FRAME,
    GRID,
    all_sizes,
    components,
    cover_seconds,
    exhaustive_greedy,
    modelled_seconds,
    optimal_seconds,
    small_cases,
    traffic_cells,
)

SIZES = np.array([FRAME, (128, 128), (384, 256)], np.int32)


def cells_at(*places):
    cells = np.zeros((1, *GRID[::-1]), bool)
    for column, row in places:
        cells[0, row, column] = True
    return cells


def assert_valid_cover(cells, frame, sizes, seconds):
    windows, owner = cover(cells, *frame, sizes, seconds)
    corners, extents = windows[:, 2:], sizes[windows[:, 1]]
    assert (np.diff(windows[:, 0]) >= 0).all()
    assert (corners >= 0).all()
    assert (corners + extents <= frame).all()
    assert np.array_equal(owner >= 0, cells)
    assert np.array_equal(np.unique(owner[cells]), np.arange(len(windows)))

    image, row, column = np.nonzero(cells)
    held_by, places = owner[cells], np.column_stack([column, row])
    cell = np.divide(frame, cells.shape[:0:-1])
    assert np.array_equal(windows[held_by, 0], image)
    assert (corners[held_by] <= places * cell + 1e-6).all()
    assert ((places + 1) * cell <= (corners + extents)[held_by] + 1e-6).all()

    for image_cells, image_owner in zip(cells, owner, strict=True):
        labels = components(image_cells)
        assert len(set(zip(labels[image_cells], image_owner[image_cells], strict=True))) == labels.max()
    whole_s = seconds[(sizes == frame).all(axis=1)].min()
    assert (np.bincount(windows[:, 0], seconds[windows[:, 1]]) <= whole_s).all()


def test_marked_cells_are_those_that_share_area_with_a_box():
    rng = np.random.default_rng(0)
    corners = rng.uniform(-60, 320, (300, 2))
    boxes = np.hstack([corners, corners + rng.uniform(1, 70, (300, 2))]).astype(np.float32)
    image = rng.integers(0, 100, 300)
    xs, ys = np.linspace(0, 301, 14), np.linspace(0, 200, 8)
    expected = np.zeros((100, 7, 13), bool)
    for i, (x1, y1, x2, y2) in zip(image, boxes, strict=True):
        expected[i] |= np.outer((y1 < ys[1:]) & (y2 > ys[:-1]), (x1 < xs[1:]) & (x2 > xs[:-1]))
    assert np.array_equal(mark_cells(image, boxes, 100, 301, 200, 13, 7), expected)


def test_touching_an_edge_or_having_no_area_marks_nothing():
    boxes = np.array([[32, 32, 64, 64], [5, 5, 5, 9], [np.nan, 0, 9, 9], [-np.inf, 0, 0, 9]], np.float32)
    assert np.array_equal(mark_cells(np.zeros(4, np.int64), boxes, 1, *FRAME, *GRID), cells_at((1, 1)))


@pytest.mark.parametrize(("objects", "specks"), [(1, 0), (5, 2), (30, 10), (2, 120)])
@pytest.mark.parametrize("overhead_px", [0, 42_000])
@pytest.mark.parametrize("frame", [FRAME, (1001, 563)])
def test_every_cover_is_valid(objects, specks, overhead_px, frame):
    sizes = np.array([(64, 64), frame, (200, 130), (384, 384)], np.int32)
    assert_valid_cover(traffic_cells(60, objects, specks), frame, sizes, modelled_seconds(sizes, overhead_px))


def test_covers_are_as_fast_as_the_best_placement():
    ratios = []
    for cells, *problem in small_cases(300):
        assert_valid_cover(cells, *problem)
        if cells.any():
            ratios.append(cover_seconds(cells, *problem) / optimal_seconds(cells[0], *problem))
    assert min(ratios) > 1 - 1e-9
    assert np.mean(ratios) < 1.001


def test_a_window_that_pays_only_for_a_group_is_found():
    seconds = np.array([100, 1, 3.5])
    windows, _ = cover(cells_at((0, 0), (11, 0), (0, 7), (11, 7), (39, 22)), *FRAME, SIZES, seconds)
    assert windows.tolist() == [[0, 2, 0, 0], [0, 1, 1152, 608]]


def test_a_window_is_centred_on_its_cluster():
    windows, _ = cover(cells_at((10, 10), (11, 11)), *FRAME, SIZES, modelled_seconds(SIZES))
    assert windows.tolist() == [[0, 1, 288, 288]]


def test_a_larger_size_is_used_where_it_is_faster():
    assert cover(cells_at((5, 5)), *FRAME, SIZES, np.array([9.0, 3, 2]))[0][:, 1].tolist() == [2]
    assert cover(cells_at((5, 5)), *FRAME, SIZES, np.array([1.0, 3, 2]))[0][:, 1].tolist() == [0]


def test_a_lattice_of_hundreds_of_cells_is_tiled():
    cells = cells_at()
    cells[0, ::2, ::2] = True
    seconds = np.array([1000, 1, 1000.0])
    assert_valid_cover(cells, FRAME, SIZES, seconds)
    assert cover_seconds(cells, FRAME, SIZES, seconds) <= 1.1 * cells.sum() / 4


@pytest.mark.parametrize("frame_count", [0, 3])
def test_empty_frames_need_no_window_and_no_further_size(frame_count):
    cells = np.zeros((frame_count, 23, 40), bool)
    windows, owner = cover(cells, *FRAME, SIZES, modelled_seconds(SIZES))
    assert windows.shape == (0, 4)
    assert (owner == -1).all()
    assert choose_sizes(cells, *FRAME, SIZES, modelled_seconds(SIZES), 3).tolist() == [0]


@pytest.mark.parametrize(
    ("sizes", "seconds", "message"),
    [
        ([(128, 128)], [1], "include the whole frame"),
        ([FRAME, (128, 800)], [2, 1], "fit the frame"),
        ([FRAME, (0, 32)], [2, 1], "positive"),
        ([FRAME], [2, 1], "one time"),
        ([FRAME], [np.nan], "finite"),
    ],
)
def test_bad_sizes_are_refused(sizes, seconds, message):
    with pytest.raises(ValueError, match=message):
        cover(cells_at(), *FRAME, sizes, seconds)
    with pytest.raises(ValueError, match=message):
        choose_sizes(cells_at(), *FRAME, sizes, seconds, 3)


def test_a_box_on_a_missing_image_is_refused():
    with pytest.raises(ValueError, match="out of range"):
        mark_cells(np.array([2]), np.ones((1, 4), np.float32), 2, *FRAME, *GRID)


def test_choosing_stops_when_no_size_saves_time():
    sizes = all_sizes()
    chosen = choose_sizes(cells_at((3, 3), (4, 3)), *FRAME, sizes, modelled_seconds(sizes), 3)
    assert sizes[chosen].tolist() == [list(FRAME), [64, 32]]


@pytest.mark.parametrize(("objects", "jitter"), [(2, 0), (8, 0), (8, 0.1), (20, 0)])
def test_chosen_sizes_match_an_exhaustive_greedy_search(objects, jitter):
    cells, sizes = traffic_cells(300, objects, seed=objects), all_sizes()
    seconds = modelled_seconds(sizes) * np.random.default_rng(0).lognormal(0, jitter, len(sizes))
    chosen = choose_sizes(cells, *FRAME, sizes, seconds, 3)
    best = exhaustive_greedy(cells, FRAME, sizes, seconds, 3)
    ours_s, best_s = (cover_seconds(cells, FRAME, sizes[rows], seconds[rows]) for rows in (chosen, best))
    assert tuple(sizes[chosen[0]]) == FRAME
    assert ours_s <= 1.005 * best_s
