"""The camera model's training examples: crops of the sample, changed to stand for what the sample lacks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from otif._core import activity
from otif.detect.backgrounds import BACKGROUND_PICTURES
from otif.learn.cut_outs import NO_CLASS, CutOut, cut_out, made_up, resized
from otif.learn.labelled import Labelled
from otif.records.boxes import areas, centres, shared_areas

_BACKGROUND_EVERY = 25
"""Pictures. Each stretch gets a background from itself alone, and one from its neighbours too."""
_SHARE_AROUND_AN_OBJECT = 0.5
_SCALE_SPREAD, _ASPECT_SPREAD, _PASTED_SCALE_SPREAD = 0.25, 0.08, 0.4
_SHARE_OF_ANY_SIZE, _ANY_SHARE_OF_CROP = 0.4, (0.15, 0.7)
_MOST_PASTED = 3
_SHARE_STANDING, _SHARE_GONE = 0.15, 0.12
_SHARE_RECOLOURED, _SHARE_MADE_UP = 0.5, 0.3
_SHARE_SHAKEN, _SHAKE_PX = 0.35, 1.5
_CUT_OUTS, _MADE_UP = 600, 250
_SHARE_FAINT = 0.25
_LEAST_VISIBLE_SHARE = 0.25


@dataclass(frozen=True)
class Crop:
    picture: NDArray[np.uint8]
    background: NDArray[np.uint8]
    brightness: float
    boxes: NDArray[np.float32]
    labels: NDArray[np.int32]


class Crops:
    def __init__(self, sample: Labelled) -> None:
        self._sample, random = sample, np.random.default_rng(0)
        self._starts = sample.objects.starts
        self._backgrounds = _backgrounds(sample)
        self._brightness = sample.pictures[:, ::16, ::16].mean(axis=(1, 2, 3))
        # Rare classes, objects that travel and large ones are drawn more often than their number would have it.
        objects = sample.objects
        sides = np.sqrt(areas(objects.boxes))
        weights = (
            np.sqrt(sides) * (0.1 + sample.travelling) / np.sqrt(np.bincount(objects.labels))[objects.labels]
        )
        self._cumulative = np.cumsum(weights / weights.sum())
        cut_outs = (self._cut_out(self._some_object(random)) for _ in range(_CUT_OUTS))
        self._cut_outs = list(filter(None, cut_outs))
        usual_px = np.median(sides[sample.travelling])
        self._made_up = [made_up(usual_px, random) for _ in range(_MADE_UP)]

    def whole_inputs(self, count: int) -> NDArray[np.uint8]:
        """Pictures around some of the objects, each above its background, as an engine gets them."""
        random = np.random.default_rng(0)
        chosen = [self._sample.objects.frame[self._some_object(random)] for _ in range(count)]
        return np.stack([np.vstack([self._sample.pictures[i], self._backgrounds[i][1]]) for i in chosen])

    def draw(self, side: int, random: np.random.Generator) -> Crop:
        objects = self._sample.objects
        limits = np.array(self._sample.pictures.shape[2:0:-1])
        stretch = np.exp(random.normal(0, _SCALE_SPREAD) + random.normal(0, _ASPECT_SPREAD, 2))
        extent = np.minimum(side * stretch, limits).astype(int)
        if random.random() < _SHARE_AROUND_AN_OBJECT:
            row = self._some_object(random)
            picture, centre = objects.frame[row], centres(objects.boxes[row])
        else:
            picture, centre = random.integers(len(self._sample.pictures)), random.random(2) * limits
        corner = (centre - random.uniform(0.15, 0.85, 2) * extent).astype(int).clip(0, limits - extent)
        shake = random.laplace(0, _SHAKE_PX, 2).round().astype(int) * (random.random() < _SHARE_SHAKEN)

        def cropped(whole: NDArray, x: int, y: int) -> NDArray:
            return resized(whole[y : y + extent[1], x : x + extent[0]], side, side)

        pixels = cropped(self._sample.pictures[picture], *corner)
        background = cropped(
            self._backgrounds[picture][random.integers(2)], *(corner + shake).clip(0, limits - extent)
        )
        rows = slice(*self._starts[picture : picture + 2])
        boxes = (objects.boxes[rows] - np.tile(corner, 2)) * np.tile(side / extent, 2)
        labels = objects.labels[rows]
        for _ in range(random.integers(_MOST_PASTED + 1)):
            boxes, labels = self._paste(pixels, background, boxes, labels, random)
        inside = boxes.clip(0, side)
        kept = areas(inside) > _LEAST_VISIBLE_SHARE * areas(boxes)
        return Crop(
            pixels, background, self._brightness[picture], inside[kept].astype(np.float32), labels[kept]
        )

    def _some_object(self, random: np.random.Generator) -> int:
        return int(np.searchsorted(self._cumulative[:-1], random.random()))

    def _cut_out(self, row: int) -> CutOut | None:
        """Of an object that touches no other."""
        objects = self._sample.objects
        picture, box = objects.frame[row], objects.boxes[row]
        others = objects.boxes[slice(*self._starts[picture : picture + 2])]
        if shared_areas(others, box).sum() > 1.1 * areas(box) or areas(box) < 16:
            return None
        left, top, right, bottom = box.round().astype(int).clip(0)
        pixels, behind = (
            whole[top:bottom, left:right]
            for whole in (self._sample.pictures[picture], self._backgrounds[picture][1])
        )
        return cut_out(pixels, behind, int(objects.labels[row]))

    def _paste(
        self,
        pixels: NDArray,
        background: NDArray,
        boxes: NDArray,
        labels: NDArray,
        random: np.random.Generator,
    ) -> tuple[NDArray, NDArray]:
        """Adds an object that moves, one that has stood for long, or one that the background alone still shows."""
        side = len(pixels)
        kinds = self._cut_outs if self._cut_outs and random.random() > _SHARE_MADE_UP else self._made_up
        pasted = kinds[random.integers(len(kinds))]
        stretch = np.exp(random.normal(0, _PASTED_SCALE_SPREAD) + random.normal(0, 2 * _ASPECT_SPREAD, 2))
        stretched = stretch * pasted.rgba.shape[1::-1]
        if random.random() < _SHARE_OF_ANY_SIZE:
            stretched *= side * np.exp(random.uniform(*np.log(_ANY_SHARE_OF_CROP))) / stretched.max()
        extent = stretched.astype(int).clip(4, side)
        corner = random.integers(-extent // 3, side - extent + extent // 3 + 1)
        box = np.concatenate([corner, corner + extent])
        if np.any(shared_areas(boxes, box) > 0.5 * areas(boxes)):
            return boxes, labels
        rgba = resized(pasted.rgba, *extent)[:, :: 1 - 2 * random.integers(2)]
        left, top, right, bottom = box.clip(0, side)
        shown = rgba[top - box[1] : bottom - box[1], left - box[0] : right - box[0]].astype(np.float32)
        colours, alpha = shown[..., :3], shown[..., 3:] / 255
        if random.random() < _SHARE_RECOLOURED:
            colours = np.minimum(colours[..., random.permutation(3)] * np.exp(random.normal(0, 0.25)), 255)
        if random.random() < _SHARE_FAINT:
            alpha *= random.uniform(0.5, 1)
        kind = random.random()
        is_gone, is_standing = kind < _SHARE_GONE, kind > 1 - _SHARE_STANDING and pasted.label != NO_CLASS
        for target in [pixels] * (not is_gone) + [background] * (is_gone or is_standing):
            region = target[top:bottom, left:right]
            region[:] = region + alpha * (colours - region)
        return (boxes, labels) if is_gone else (np.vstack([boxes, box]), np.append(labels, pasted.label))


def _backgrounds(sample: Labelled) -> list[list[NDArray[np.uint8]]]:
    """For each picture a brief background, which keeps more of the traffic, and a longer one."""
    backgrounds = []
    for pictures in np.split(sample.pictures, np.flatnonzero(np.diff(sample.clip)) + 1):
        for start in range(0, len(pictures), _BACKGROUND_EVERY):
            pair = []
            for reach in (0, 2 * _BACKGROUND_EVERY):
                near = pictures[max(start - reach, 0) : start + _BACKGROUND_EVERY + reach]
                pair.append(activity.median(list(near[:: -(-len(near) // BACKGROUND_PICTURES)])))
            backgrounds += [pair] * len(pictures[start : start + _BACKGROUND_EVERY])
    return backgrounds
