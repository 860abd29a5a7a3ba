"""The loop that people write by hand: decode, resize, detect, and a tracker from the `trackers` package.

It runs the same ONNX model on the same runtime, precision and batches as otif does.
"""

from dataclasses import replace
from itertools import islice, product

import av
import numpy as np

from bench.peer_trackers import BUFFERS, cbiou_tracks
from otif.api.inputs import make_rig
from otif.records.detections import Detections
from otif.records.setting import Setting
from otif.video.probe import probe
from tests.footage import camera, score_crossings

SCALES = (1, 0.7, 0.5, 0.35)
STRIDES = (2, 4, 8, 16)


def detect(name, scale=1, stride=1, known=frozenset()):
    """Every `stride`-th frame that is not `known`, at `scale` times the resolution of `--plan none`."""
    rig = make_rig(Setting(), None, "cpu", None)
    detector, source = rig.detector(Setting()), probe(camera(name)).size
    size = rig.model.scaled(rig.model.default_resolution(source), scale)
    to_source, parts = np.tile(np.divide(source, size), 2).astype(np.float32), []
    with av.open(str(camera(name))) as container:
        container.streams.video[0].cctx.thread_type = "AUTO"
        frames = (
            (i, f) for i, f in enumerate(container.decode(video=0)) if i % stride == 0 and i not in known
        )
        while batch := list(islice(frames, rig.device.runtime.batch)):
            numbers, times_s = np.array([i for i, _ in batch]), np.array([f.time for _, f in batch])
            pictures = [f.to_ndarray(width=size.width, height=size.height, format="rgb24") for _, f in batch]
            found = detector.detect(np.stack(pictures))
            boxes, frame = found.boxes * to_source, numbers[found.frame]
            parts.append(replace(found, frames=numbers, times_s=times_s, frame=frame, boxes=boxes))
    return Detections.concatenate(parts)


def score(name, detections, buffer):
    """Only confident vehicles are tracked, which is what serves this tracker's counts best."""
    vehicles = detections.take((detections.labels >= 3) & (detections.scores >= 0.7))
    return score_crossings(name, cbiou_tracks(vehicles, buffer))


def run(name, scale=1, stride=1, buffer=BUFFERS[0]):
    return score(name, detect(name, scale, stride), buffer)


def hand_tuned(name, least_f1=0.95):
    """The cheapest (scale, stride, buffer) that reaches `least_f1` on this very clip; else the most accurate."""
    seen = dict.fromkeys(SCALES, Detections())
    tried = {}
    for scale, stride in sorted(product(SCALES, STRIDES), key=lambda pair: pair[0] ** 2 / pair[1]):
        both = Detections.concatenate(
            [seen[scale], detect(name, scale, stride, set(seen[scale].frames.tolist()))]
        )
        order = np.argsort(both.frames)
        both = both.take(np.argsort(both.frame, kind="stable"))
        seen[scale] = replace(both, frames=both.frames[order], times_s=both.times_s[order])
        for buffer in BUFFERS:
            tried[scale, stride, buffer] = score(name, seen[scale], buffer).f1
        if max(tried.values()) >= least_f1:
            break
    return max(tried, key=tried.get)
