"""Frames of moving blocks, and a detector that reports exactly the part of each block that it is shown."""

import numpy as np
from scipy import ndimage

from otif._core.windows import mark_cells
from otif.detect.model import DetectorModel
from otif.records.detections import Detections
from otif.records.frames import Frames, Size, size_of
from otif.records.recipe import Recipe
from otif.runtime.host import HostPixels

FRAME = Size(640, 384)
GAP_S = 0.2
SOURCE_FRAMES_PER_SAMPLE = 6
_MARK = 255


class Sealed:
    """Pixels that allow no more than those on a GPU do."""

    def __init__(self, array):
        self.array, self.shape = array, array.shape

    def __getitem__(self, images):
        assert isinstance(images, slice)
        return Sealed(self.array[images])


class SealedRuntime:
    def __init__(self, batch):
        self.batch = batch

    def blank(self, count, size):
        return Sealed(HostPixels().blank(count, size))

    def paste(self, source, target, patches):
        for pixels, image, corner in ((source, 0, slice(1, 3)), (target, 5, slice(6, 8))):
            assert (patches >= 0).all()
            assert (patches[:, image] < pixels.shape[0]).all()
            assert (patches[:, corner] + patches[:, 3:5] <= size_of(pixels)).all()
        HostPixels().paste(source.array, target.array, patches)


class BlockDetector:
    """A block's colour is (its number, its frame's, `_MARK`), so blocks that touch stay apart."""

    model = DetectorModel(Recipe(onnx="blocks.onnx"), ("car",), None, "blocks", None)
    families = np.zeros(1, np.int32)
    threshold = 0.5

    def __init__(self, batch=4):
        self.runtime = SealedRuntime(batch)
        self.pictures = []

    def detect(self, pixels):
        assert 0 < pixels.shape[0] <= self.runtime.batch
        self.pictures += [size_of(pixels)] * pixels.shape[0]
        rows = [(image, *box) for image, picture in enumerate(pixels.array) for box in _blocks_in(picture)]
        rows = np.reshape(rows, (-1, 5))
        return Detections(
            frame=rows[:, 0].astype(np.int64),
            boxes=rows[:, 1:].astype(np.float32),
            scores=np.ones(len(rows), np.float32),
            labels=np.zeros(len(rows), np.int32),
        )

    def without_duplicates(self, found):
        """Suppresses nothing, so that every double shows."""
        return found

    def cost_in_frames(self):
        return np.prod(self.pictures, axis=1).sum() / np.prod(FRAME)


def _blocks_in(picture):
    clumps = ndimage.label(picture[..., 2] == _MARK)[0]
    for clump, (rows, columns) in enumerate(ndimage.find_objects(clumps), 1):
        colours = np.where(
            clumps[rows, columns] == clump, picture[rows, columns, :2] @ np.array([256, 1]), -1
        )
        for colour in np.unique(colours[colours >= 0]):
            for y, x in ndimage.find_objects(ndimage.label(colours == colour)[0]):
                yield np.add([x.start, y.start, x.stop, y.stop], [columns.start, rows.start] * 2)


class BlockProxy:
    def cells(self, pixels):
        found = BlockDetector(pixels.shape[0]).detect(pixels)
        return mark_cells(found.frame, found.boxes, pixels.shape[0], *FRAME, 20, 12)


def moving(first, stop, corner, step, size=(30, 20)):
    """One block as {sample: its visible box}. `step` is in pixels a sample."""
    corners = np.rint(corner + np.arange(stop - first)[:, None] * step)
    boxes = np.hstack([corners, corners + size]).clip(0, FRAME * 2).astype(int).tolist()
    return {first + i: tuple(box) for i, box in enumerate(boxes) if box[0] < box[2] and box[1] < box[3]}


def span_of(blocks, count, batch=4):
    for start in range(0, count, batch):
        samples = np.arange(start, min(start + batch, count))
        pixels = np.zeros((len(samples), FRAME.height, FRAME.width, 3), np.uint8)
        for picture, sample in zip(pixels, samples, strict=True):
            for number, block in enumerate(blocks):
                x1, y1, x2, y2 = block.get(sample, (0, 0, 0, 0))
                picture[y1:y2, x1:x2] = number, sample % 256, _MARK
        yield Frames(samples * SOURCE_FRAMES_PER_SAMPLE, samples * GAP_S, Sealed(pixels))


def true_rows(blocks, count):
    """Sorted (sample, left, top, right, bottom)."""
    return sorted((sample, *box) for block in blocks for sample, box in block.items() if sample < count)


def found_rows(found):
    return sorted(
        map(tuple, np.column_stack([found.frame // SOURCE_FRAMES_PER_SAMPLE, found.boxes]).tolist())
    )
