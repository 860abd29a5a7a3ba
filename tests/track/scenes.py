"""Detections of objects that move by a formula, and what a tracker makes of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from otif import learn
from otif.records.classes import ROAD_USERS
from otif.records.detections import Detections
from otif.records.frames import Size

CLASSES = (*ROAD_USERS, "dog", "backpack")
SIZE = Size(640, 360)
FPS = 25
THRESHOLD = 0.7
PRETRAINED = Path(learn.__file__).with_name("tracker_pretrained.onnx")  # Without loading PyTorch.


@dataclass
class Thing:
    """`x` and `y` are the bottom centre. Each field but `size` is a value or a function of seconds."""

    x: object
    y: object
    size: tuple = (40, 20)
    name: object = "car"
    score: object = 0.9
    seen: object = True

    def at(self, time_s):
        fields = self.x, self.y, self.name, self.score, self.seen
        x, y, name, score, seen = (f(time_s) if callable(f) else f for f in fields)
        width, height = self.size
        box = np.clip([x - width / 2, y - height, x + width / 2, y], 0, SIZE * 2)
        return (box, score, CLASSES.index(name)) if seen and (box[2:] - box[:2] > 3).all() else None


def detections_of(things, seconds, gap=5, jitter_px=0.7, frames=None):
    frames = np.arange(0, round(seconds * FPS), gap) if frames is None else frames
    rows = [(frame, *row) for frame in frames for thing in things if (row := thing.at(frame / FPS))]
    frame, boxes, scores, labels = map(np.array, zip(*rows, strict=True))
    boxes = np.clip(boxes + np.random.default_rng(0).normal(0, jitter_px, boxes.shape), 0, SIZE * 2)
    return Detections(frames, frames / FPS, frame, np.float32(boxes), np.float32(scores), np.int32(labels))


def split(points):
    return [points.take(slice(*ends)) for ends in zip(points.starts, points.starts[1:], strict=False)]


def names(points):
    return sorted(CLASSES[label] for label in points.labels[points.starts[:-1]])
