from itertools import combinations

import numpy as np
import pytest

from otif._core.packing import lay_out, map_back
from otif.detect.pack_and_detect import PackAndDetect
from otif.records.setting import PACK_AND_DETECT
from tests.detect.blocks import FRAME, BlockDetector, found_rows, moving, span_of, true_rows

CANVAS = (320, 192)
# From tall to short.
UPRIGHT = np.array(
    [[20, 20, 40, 80], [200, 30, 225, 80], [30, 200, 50, 240], [220, 210, 240, 240]], np.float32
)


def laid_out(boxes):
    """In the paper's sizes."""
    return lay_out(np.array(boxes, np.float32).reshape(-1, 4), (300, 300), (150, 150))


def rects(patches, corner):
    return np.hstack([patches[:, corner], patches[:, corner] + patches[:, 3:5]])


def holder(patches, box):
    shown = rects(patches, [1, 2])
    (row,) = np.flatnonzero((shown[:, :2] <= box[:2]).all(axis=1) & (box[2:] <= shown[:, 2:]).all(axis=1))
    return patches[row]


def test_one_box_gets_the_whole_canvas_around_it():
    assert laid_out([140, 130, 160, 170]).tolist() == [[0, 75, 75, 150, 150, 0, 0, 0]]
    assert laid_out([280, 0, 300, 40]).tolist() == [[0, 150, 0, 150, 150, 0, 0, 0]]


@pytest.mark.parametrize(
    "places",
    [
        [(0, 0), (1, 0)],
        [(0, 0), (1, 0), (1, 1)],
        [(0, 0), (1, 0), (0, 1), (1, 1)],
    ],
)
@pytest.mark.parametrize("in_rows", [False, True])
def test_boxes_take_their_places_by_rank(places, in_rows):
    axes = [1, 0] if in_rows else [0, 1]
    boxes = UPRIGHT[: len(places), [*axes, *np.add(axes, 2)]]
    patches = laid_out(boxes[::-1])
    assert [tuple(np.sign(holder(patches, box)[6:])[axes]) for box in boxes] == places
    assert patches[:, 3:5].prod(axis=1).sum() == 150 * 150


def test_merging_repeats_until_no_regions_overlap():
    # The third box meets neither of the others, only their bounding box.
    boxes = np.array([[60, 10, 70, 20], [10, 10, 30, 60], [20, 50, 80, 70]], np.float32)
    assert len(laid_out(boxes)) == 1


@pytest.mark.parametrize(
    "boxes",
    [
        [[50 * i, 0, 50 * i + 10, 20] for i in range(5)],
        [[0, 0, 20, 151]],
        [[0, 0, 80, 100], [100, 0, 171, 100]],
    ],
)
def test_too_many_or_too_large_boxes_fall_back(boxes):
    assert laid_out(boxes) is None


def test_patches_hold_every_box_and_overlap_nowhere():
    rng = np.random.default_rng(0)
    packed = 0
    for _ in range(500):
        corners = rng.uniform(0, 240, (rng.integers(1, 7), 2))
        boxes = np.hstack([corners, corners + rng.uniform(5, 60, corners.shape)]).astype(np.float32)
        if (patches := laid_out(boxes)) is None:
            continue
        packed += 1
        for box in boxes:
            holder(patches, box)
        for placed, side in ((rects(patches, [1, 2]), 300), (rects(patches, [6, 7]), 150)):
            assert 0 <= placed.min() <= placed.max() <= side
            for a, b in combinations(placed, 2):
                assert (np.minimum(a[2:], b[2:]) <= np.maximum(a[:2], b[:2])).any()
    assert packed > 250


def test_a_box_goes_back_through_the_patch_with_its_centre():
    patches = np.array([[0, 100, 50, 60, 80, 0, 0, 0], [0, 10, 200, 40, 40, 0, 60, 0]], np.int32)
    boxes = np.array([[5, 6, 20, 30], [70, 50, 90, 70], [55, 10, 95, 45]], np.float32)
    rows, moved = map_back(patches, boxes)
    assert rows.tolist() == [0, 2]
    assert moved.tolist() == [[105, 56, 120, 80], [10, 210, 45, 240]]


def test_only_anchors_are_seen_whole_and_new_objects_wait_for_one():
    old, new = moving(0, 12, (50, 50), (6, 1)), moving(7, 12, (550, 330), (-5, 0))
    detector = BlockDetector()
    found = PackAndDetect(detector, PACK_AND_DETECT).find(span_of([old, new], 12))
    assert detector.pictures == [CANVAS if i % 5 else FRAME for i in range(12)]
    assert found_rows(found) == true_rows([old, {i: new[i] for i in (10, 11)}], 12)


def test_frames_after_an_empty_one_are_skipped():
    detector = BlockDetector()
    found = PackAndDetect(detector, PACK_AND_DETECT).find(span_of([], 7))
    assert detector.pictures == [FRAME, FRAME]
    assert len(found.frames) == 7


def test_a_crowd_is_seen_whole():
    blocks = [moving(0, 4, (100 * i, 50), (3, 0)) for i in range(5)]
    detector = BlockDetector()
    found = PackAndDetect(detector, PACK_AND_DETECT).find(span_of(blocks, 4))
    assert detector.pictures == [FRAME] * 4
    assert found_rows(found) == true_rows(blocks, 4)
