"""The proxy's training examples."""

import numpy as np
from numpy.typing import NDArray

from otif._core.windows import mark_cells
from otif.detect.proxy import CELL_PX
from otif.records.boxes import centres
from otif.records.frames import size_of

_CROP_CELLS = 5
_BATCH = 16
_SHARE_AROUND_AN_OBJECT = 0.35
_SHARE_AROUND_OTHER_CHANGE = 0.35
_CHANGE_STEP_PX = 4
_CHANGE_LEVELS = 30
_SHARE_WITH_A_MOVED_OBJECT = 0.4
_LIGHT_SPREAD = 0.08


class Crops:
    """Random crops with objects copied in, so that the proxy learns objects and not where the sample had them."""

    def __init__(
        self,
        pictures: NDArray,
        background: NDArray,
        picture_of_box: NDArray,
        boxes: NDArray,
        random: np.random.Generator,
    ) -> None:
        self._pictures, self._background, self._random = pictures, background, random
        self._picture_of_box, self._boxes = picture_of_box, boxes
        self._boxes_of = [boxes[picture_of_box == number] for number in range(len(pictures))]
        self._limits = np.array(size_of(pictures))
        self._sides = np.minimum(self._limits, _CROP_CELLS * CELL_PX)
        # Objects that the background lacks are the ones that travel; parked ones would outnumber them.
        self._moving = np.cumsum([1e-3 + self._contrast(row) ** 2 for row in range(len(boxes))])
        self._other_changes = np.vstack([self._changes_in(number) for number in range(len(pictures))])

    def draw(self) -> tuple[NDArray, NDArray, NDArray]:
        """Pixels, the background behind them, and their cells."""
        pixels, backgrounds, boxes = zip(*(self._crop() for _ in range(_BATCH)), strict=True)
        crop_of_box = np.repeat(np.arange(_BATCH), [len(part) for part in boxes])
        cells = mark_cells(crop_of_box, np.concatenate(boxes), _BATCH, *self._sides, *self._sides // CELL_PX)
        gains = np.exp(self._random.normal(0, _LIGHT_SPREAD, (_BATCH, 1, 1, 1))).astype(np.float32)
        return np.minimum(np.stack(pixels) * gains, 255), np.stack(backgrounds), cells

    def _region(self, row: int) -> tuple[slice, slice]:
        left, top, right, bottom = self._boxes[row].round().astype(int).clip(0)
        return slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))

    def _contrast(self, row: int) -> float:
        region = self._region(row)
        difference = np.abs(
            self._pictures[self._picture_of_box[row]][region] - self._background[region].astype(int)
        )
        return min(float(difference.mean()), 20) if difference.size else 0.0

    def _changes_in(self, picture: int) -> NDArray:
        """Rows of picture, x and y where something other than a wanted object differs from the background."""
        grid = np.s_[::_CHANGE_STEP_PX, ::_CHANGE_STEP_PX]
        difference = np.abs(self._pictures[picture][grid] - self._background[grid].astype(np.int16))
        changed = difference.max(axis=2) > _CHANGE_LEVELS
        for left, top, right, bottom in (self._boxes_of[picture] // _CHANGE_STEP_PX).astype(int).clip(0):
            changed[top : bottom + 1, left : right + 1] = False
        y, x = np.nonzero(changed)
        return np.column_stack([np.full(len(x), picture), x * _CHANGE_STEP_PX, y * _CHANGE_STEP_PX])

    def _some_object(self) -> int:
        return int(np.searchsorted(self._moving, self._random.random() * self._moving[-1]))

    def _crop(self) -> tuple[NDArray, NDArray, NDArray]:
        random, (width, height), last = self._random, self._sides, self._limits - self._sides
        # Reaching past the edges gives them as many examples as the middle has.
        picture, corner = (
            random.integers(len(self._pictures)),
            random.integers(-self._sides // 2, last + self._sides // 2),
        )
        if (kind := random.random()) < _SHARE_AROUND_AN_OBJECT:
            row = self._some_object()
            picture = self._picture_of_box[row]
            corner = (centres(self._boxes[row]) - random.random(2) * self._sides).astype(int)
        elif kind > 1 - _SHARE_AROUND_OTHER_CHANGE and len(self._other_changes):
            picture, *point = self._other_changes[random.integers(len(self._other_changes))]
            corner = point - random.integers(self._sides)
        x, y = corner = corner.clip(0, last)
        pixels = self._pictures[picture, y : y + height, x : x + width].copy()
        boxes = self._boxes_of[picture] - np.tile(corner, 2)
        if random.random() < _SHARE_WITH_A_MOVED_OBJECT:
            boxes = np.vstack([boxes, self._move_object_into(pixels)])
        return pixels, self._background[y : y + height, x : x + width], boxes

    def _move_object_into(self, pixels: NDArray) -> NDArray:
        random, row = self._random, self._some_object()
        # A mirror and shuffled colours stand in for the headings and paints that the sample lacks.
        patch = self._pictures[self._picture_of_box[row]][self._region(row)]
        patch = patch[:, :: random.choice([-1, 1]), random.permutation(3)]
        x, y = random.integers(self._sides)
        target = pixels[y : y + patch.shape[0], x : x + patch.shape[1]]
        target[:] = patch[: target.shape[0], : target.shape[1]]
        return np.array([x, y, x + target.shape[1], y + target.shape[0]])
