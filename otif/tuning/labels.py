"""Pictures from the sampled clips, with the reference's boxes on them."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from otif.detect.detector import sure_score
from otif.learn.labelled import Labelled
from otif.pipeline.clip import Clip, total_duration_s
from otif.query.interpolate import at_frames
from otif.records.boxes import scaled
from otif.records.detections import Detections
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.records.sampling import Sampling
from otif.track.travel import travels
from otif.video.pyav import PyAVReader

_BATCH = 16


def labelled_pictures(
    clips: Sequence[Clip],
    tracks: Sequence[TrackPoints],
    threshold: float,
    size: Size,
    most: int,
    decodings: Sequence[Sampling] = (Sampling(),),
) -> Labelled:
    """About `most` pictures, evenly spread over the clips and the ways of decoding.

    Boxes come from tracks, which fill in what the detector missed. A track that stays put and that the detector
    is unsure of is left out: most are signs and posts that flicker in and out.
    """
    base_s = Sampling().gap_s
    gaps = max(1, math.ceil(len(decodings) * total_duration_s(clips) / base_s / most))
    readings = [
        (clip.spans(decoding.but(gap_s=gaps * base_s)), clip.video.size, points)
        for decoding, (clip, points) in product(decodings, zip(clips, tracks, strict=True))
    ]
    # Filled in place, as these are most of the memory that tuning takes.
    room = sum(len(span.frames) for spans, _, _ in readings for span in spans)
    pictures = np.empty((room, size.height, size.width, 3), np.uint8)
    parts, travelling = [], []
    clip_numbers: list[int] = []
    for number, (spans, frame_size, points) in enumerate(readings):
        first, lengths = points.starts[:-1], np.diff(points.starts)
        goes = travels(points, frame_size)
        is_sure = np.add.reduceat(points.scores, first) / lengths >= sure_score(threshold)
        kept = points.take(np.repeat(goes | is_sure, lengths))
        for span in spans:
            for frames in PyAVReader().read(span, size, _BATCH):
                seen = at_frames(kept, frames.numbers)
                seen = seen.take(np.argsort(seen.frame, kind="stable"))
                numbers = len(clip_numbers) + np.arange(len(frames))
                picture = numbers[np.searchsorted(frames.numbers, seen.frame)]
                boxes = scaled(seen.boxes, frame_size, size)
                parts.append(Detections(numbers, frames.times_s, picture, boxes, seen.scores, seen.labels))
                travelling.append(np.isin(seen.track, points.track[first[goes]]))
                clip_numbers += [number] * len(frames)
                pictures[numbers] = np.asarray(frames.pixels)
    return Labelled(
        pictures[: len(clip_numbers)],
        np.array(clip_numbers),
        Detections.concatenate(parts),
        np.concatenate([np.empty(0, bool), *travelling]),
    )


def pictures_of(clips: Sequence[Clip], size: Size, most: int) -> NDArray[np.uint8]:
    return labelled_pictures(clips, [TrackPoints()] * len(clips), 0, size, most).pictures
