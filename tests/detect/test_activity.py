import numpy as np
import pytest

from otif._core import activity

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("count", [1, 2, 7, 12])
def test_the_median_is_numpys(count):
    pictures = RANDOM.integers(0, 256, (count, 37, 41, 3), np.uint8)
    assert np.array_equal(activity.median(list(pictures)), np.sort(pictures, axis=0)[count // 2])


def test_a_thumbnail_has_the_middle_of_each_whole_block():
    pictures = RANDOM.integers(0, 256, (2, 22, 35, 3), np.uint8)
    blocks = pictures[:, :20, :32].reshape(2, 5, 4, 8, 4, 3)[:, :, 1:3, :, 1:3]
    assert np.abs(activity.thumbnails(pictures) - blocks.mean(axis=(2, 4))).max() <= 0.5


def test_an_object_is_a_change_but_light_and_restless_leaves_are_not():
    background = RANDOM.integers(90, 130, (40, 60, 3), np.uint8)
    pictures = np.repeat(background[None], 9, axis=0)
    pictures[:, :10, :10] = background[:10, :10] + RANDOM.choice([-30, 30], (9, 10, 10, 1))
    pictures[3] //= 2
    pictures[5, 20:26, 30:40] = 220
    picture, boxes, strengths = activity.changes(pictures, background)
    assert (picture.tolist(), boxes.tolist()) == ([5], [[30, 20, 40, 26]])
    assert strengths[0] > 1
