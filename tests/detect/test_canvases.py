import numpy as np
import pytest

from otif._core.packing import Chase
from otif.detect import canvases
from otif.detect.canvases import PackedCanvases
from otif.records.setting import Packing
from tests.detect.blocks import FRAME, BlockDetector, BlockProxy, found_rows, moving, span_of, true_rows

PACKING = Packing(canvas=(320, 256), anchor_gap=10)


def lanes(seed, count):
    """Blocks of several sizes that cross the frame at their own speed, in lanes close enough to share views."""
    rng = np.random.default_rng(seed)
    blocks = []
    for lane in range(8):
        size, speed = rng.integers((20, 14), (70, 36)), rng.uniform(8, 30) * rng.choice([-1, 1])
        start = -size[0] if speed > 0 else FRAME.width
        blocks.append(moving(rng.integers(-20, count - 10), count, (start, 20 + 42 * lane), (speed, 0), size))
    return [{sample: box for sample, box in block.items() if sample >= 0} for block in blocks]


def assert_all_found_once(blocks, count, packing=PACKING, proxy=None, batch=4):
    """Gives the detector's work as a share of whole frames'."""
    detector = BlockDetector(batch)
    found = PackedCanvases(detector, packing, proxy).find(span_of(blocks, count, batch))
    assert found_rows(found) == true_rows(blocks, count)
    assert np.array_equal(found.frames, np.arange(count) * 6)
    assert (np.diff(found.frame) >= 0).all()
    return detector.cost_in_frames() / count


@pytest.mark.parametrize("seed", range(4))
def test_traffic_is_found_whole_and_once_for_a_part_of_the_work(seed):
    assert assert_all_found_once(lanes(seed, 60), 60) < 0.4


@pytest.mark.parametrize("batch", [1, 7])
def test_a_span_may_be_longer_than_what_is_held(monkeypatch, batch):
    monkeypatch.setattr(canvases, "_HELD_BYTES", 0)
    assert_all_found_once(lanes(9, 70), 70, batch=batch)


def test_a_new_object_is_followed_back_to_its_first_frame():
    assert_all_found_once([moving(1, 15, (300, 200), (7, 3)), moving(22, 25, (50, 50), (4, 0))], 25)


def test_an_object_that_outruns_its_region_is_looked_for_more_widely():
    assert_all_found_once([moving(0, 14, (5, 100), (44, 0))], 14)


def test_a_swerve_into_a_seam_gets_a_second_look():
    block = moving(0, 4, (100, 100), (10, 0), (60, 40)) | moving(4, 20, (130, 140), (0, 12), (60, 40))
    assert_all_found_once([block], 20, Packing(canvas=(128, 96), anchor_gap=100))


def test_a_chain_goes_on_past_a_frame_where_the_object_is_hidden():
    block = moving(0, 12, (100, 100), (10, 0))
    del block[4]
    assert_all_found_once([block], 15, PACKING.but(anchor_gap=100))


def test_a_proxy_finds_what_comes_and_goes_between_anchors():
    blocks = [moving(3, 6, (300, 200), (7, 3)), *lanes(1, 30)[:2]]
    assert assert_all_found_once(blocks, 30, PACKING.but(anchor_gap=100), BlockProxy()) < 0.3


def test_an_object_larger_than_a_canvas_is_seen_in_whole_frames():
    assert assert_all_found_once([moving(0, 12, (20, 20), (5, 0), (400, 200))], 12) == 1


def test_a_crowd_costs_no_more_than_whole_frames():
    crowd = [moving(0, 12, (x, y), (2, 0)) for x in range(0, 600, 70) for y in range(0, 380, 60)]
    assert assert_all_found_once(crowd, 12) == 1


def test_empty_frames_cost_only_their_anchors():
    assert assert_all_found_once([], 25) == 4 / 25


def test_a_span_without_frames_has_no_detections():
    assert len(PackedCanvases(BlockDetector(), PACKING).find([]).frames) == 0


def test_one_span_does_not_depend_on_the_one_before():
    finder = PackedCanvases(BlockDetector(), PACKING)
    finder.find(span_of(lanes(0, 20), 20))
    assert not len(finder.find(span_of([], 5)))


def test_a_report_with_an_unknown_label_is_refused():
    chase = Chase(FRAME, (320, 256), np.zeros(1, np.int32), 0.5)
    with pytest.raises(ValueError, match="no family"):
        chase.report([0], [[0, 0, 9, 9]], [1], [1])


def test_a_chain_passes_through_a_frame_that_another_view_has_shown():
    """The block is too faint to start a chain of its own from the view that the proxy asked for."""
    chase = Chase(FRAME, (320, 256), np.zeros(1, np.int32), 0.5)
    cells = np.zeros((5, 12, 20), bool)
    cells[2, 2:7, 2:7] = True
    chase.add(np.arange(5) * 0.2, np.arange(5) == 0, cells)
    while len(patches := chase.plan(5, 1)[1]):
        corners = np.array([100, 100]) - patches[:, 1:3] + patches[:, 6:]
        boxes = np.hstack([corners, corners + 30])
        chase.report(patches[:, 5], boxes, np.full(len(boxes), 0.6), np.zeros(len(boxes), np.int32))
    frames, boxes, _, _ = chase.release(5)
    assert frames.tolist() == [0, 1, 2, 3, 4]
    assert (boxes == [100, 100, 130, 130]).all()


@pytest.mark.parametrize("frame", [FRAME, (33, 700), (5, 3)])
def test_a_detector_that_answers_at_random_causes_bounded_work(frame):
    rng = np.random.default_rng(0)
    chase = Chase(frame, (320, 256), np.arange(2, dtype=np.int32), 0.5)
    chase.add(np.cumsum(rng.choice([0, 0.2, 0.2, 30], 40)), np.arange(40) % 10 == 0, None)
    looked_px = 0
    while len(patches := chase.plan(40, 4)[1]):
        assert (patches[:, 1:3] + patches[:, 3:5] <= frame).all()
        looked_px += patches[:, 3:5].prod(axis=1).sum()
        assert looked_px <= 3 * 40 * np.prod(frame)
        near = patches[rng.integers(len(patches), size=20)]
        centres, halves = near[:, 6:] + rng.random((20, 2)) * near[:, 3:5], rng.uniform(0, 40, (20, 2))
        boxes = np.hstack([centres - halves, centres + halves])
        chase.report(near[:, 5], boxes, rng.random(20), rng.integers(2, size=20))
    boxes = chase.release(40)[1]
    assert ((boxes >= 0) & (boxes <= frame * 2)).all()
