"""Checks a span in which the detector found nothing for objects that move all the same."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from otif._core.activity import THUMBNAIL_STEP
from otif.detect.match import LOOSE_IOU
from otif.detect.view_motion import distance_px
from otif.detect.view_outline import outline_size
from otif.pipeline.moving_objects import MovingObjectConfig, find_moving_objects
from otif.pipeline.rig import Rig
from otif.records.boxes import areas, ious, scaled
from otif.records.classes import ROAD_USERS
from otif.records.detections import Detections
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.records.setting import Setting
from otif.records.spans import UndetectedMotion
from otif.records.view import ViewNotes, square
from otif.track.motion import MotionTracker
from otif.track.tracker import track_all

_COCO_ANIMALS = ("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe")


@dataclass(frozen=True)
class UndetectedMotionConfig:
    moving_objects: MovingObjectConfig = field(default_factory=MovingObjectConfig)
    min_track_point_count: int = 3
    """A track of this many detections, of any class, shows that the detector works in a span."""
    max_camera_shift_fraction: float = 0.03
    """Of the frame's size. Motion is ignored while the camera moves further than this."""
    min_large_object_size_fraction: float = 0.07
    min_large_object_duration_s: float = 1.5
    """An object that reaches both of these is no bird or insect."""
    max_classified_object_count: int = 6
    """The largest objects, on which the detector is run again with the classes that were not requested."""
    min_other_class_fraction: float = 0.5
    """If it finds this fraction of those objects, the span's zero is true."""
    mobile_classes: tuple[str, ...] = (*ROAD_USERS, "train", "boat", "airplane", *_COCO_ANIMALS)
    """The COCO classes that explain motion. A car seen from above is often detected as a "cell phone"."""


DEFAULT_UNDETECTED_MOTION_CONFIG = UndetectedMotionConfig()

DetectFrames = Callable[[Rig, Setting, NDArray[np.int64]], Detections]
"""Decodes the span's frames with these numbers, and returns their detections in source pixels."""


@dataclass(frozen=True)
class SampledFrames:
    """The frames of a span that were decoded, with a row for each in every array."""

    numbers: NDArray[np.int64]
    times_s: NDArray[np.float64]
    thumbnails: NDArray[np.uint8]
    corrupt_numbers: Collection[int]
    source_size: Size
    view: ViewNotes


def find_undetected_motion(
    rig: Rig,
    setting: Setting,
    frames: SampledFrames,
    detections: Detections,
    detect_frames: DetectFrames,
    config: UndetectedMotionConfig = DEFAULT_UNDETECTED_MOTION_CONFIG,
) -> UndetectedMotion | None:
    """Count the objects that move in `frames`, or return None if the detector finds objects in them.

    Args:
        detections: The span's final detections, in source pixels.
    """

    def has_track(candidates: Detections) -> bool:
        tracker = MotionTracker(rig.classes, frames.source_size, rig.get_tracker_threshold(setting))
        point_counts = np.diff(track_all(tracker, candidates).starts)
        return bool(point_counts.max(initial=0) >= config.min_track_point_count)

    # In a busy span the first frames suffice, and tracking all of it takes milliseconds.
    if has_track(detections.at(detections.frames[: config.min_track_point_count])) or has_track(detections):
        return None
    objects = _find_objects(frames, config)
    if objects and _are_of_other_classes(objects, rig, setting, detect_frames, config):
        return None
    min_large_size_px = config.min_large_object_size_fraction * math.sqrt(math.prod(frames.source_size))
    large_object_count = sum(
        _get_size_px(track) >= min_large_size_px
        and np.ptp(track.time_s) >= config.min_large_object_duration_s
        for track in objects
    )
    return UndetectedMotion(object_count=len(objects), large_object_count=int(large_object_count))


def _find_objects(frames: SampledFrames, config: UndetectedMotionConfig) -> list[TrackPoints]:
    """Return tracks in source frames and pixels, except for motion from decoding errors or of the camera."""
    height_px, width_px = (side * THUMBNAIL_STEP for side in frames.thumbnails.shape[1:3])
    tracks = (
        replace(
            track,
            frame=frames.numbers[track.frame],
            boxes=scaled(track.boxes, (width_px, height_px), frames.source_size),
        )
        for track in find_moving_objects(frames.thumbnails, frames.times_s, config.moving_objects)
    )
    return [
        track
        for track in tracks
        if not np.isin(track.frame, list(frames.corrupt_numbers)).any()
        and _measure_camera_shift(frames, *track.time_s[[0, -1]]) <= config.max_camera_shift_fraction
    ]


def _measure_camera_shift(frames: SampledFrames, start_s: float, end_s: float) -> float:
    """Return how far the view moved from `start_s` to `end_s`, as a fraction of the frame's size."""
    aims = frames.view.aims
    if not aims:
        return 0.0
    indices = np.searchsorted([aim.from_s for aim in aims[1:]], [start_s, end_s], side="right")
    first, last = (aims[index] for index in indices)
    if first.picture != last.picture:
        return math.inf
    shape = outline_size(frames.source_size)[::-1]
    return distance_px(square(first.pose), square(last.pose), shape) / math.sqrt(math.prod(shape))


def _are_of_other_classes(
    objects: Sequence[TrackPoints],
    rig: Rig,
    setting: Setting,
    detect_frames: DetectFrames,
    config: UndetectedMotionConfig,
) -> bool:
    """Whether the detector, on full frames, finds `objects` to be of classes that were not requested."""
    model = rig.model
    # A model's default classes are all of its classes, unless it is a COCO model.
    mobile_classes = (name for name in config.mobile_classes if name in model.column_classes)
    classes = tuple(dict.fromkeys([*rig.wanted, *model.wanted_classes(None), *mobile_classes]))
    if classes == rig.wanted:
        return False
    largest = sorted(objects, key=_get_size_px, reverse=True)[: config.max_classified_object_count]
    samples = [(track.frame[len(track) // 2], track.boxes[len(track) // 2]) for track in largest]
    other_rig = Rig(rig.device, model, classes, rig.models, rig.engines)
    detections = detect_frames(other_rig, setting.fallback, np.unique([number for number, _ in samples]))
    detections = detections.take(
        (detections.scores >= rig.get_tracker_threshold(setting)) & (detections.labels >= len(rig.wanted))
    )
    match_count = sum(
        bool((ious(detections.boxes[detections.frame == number], box) >= LOOSE_IOU).any())
        for number, box in samples
    )
    return match_count >= config.min_other_class_fraction * len(samples)


def _get_size_px(track: TrackPoints) -> float:
    return float(np.median(np.sqrt(areas(track.boxes))))
