"""Finds objects that travel through a span's thumbnails, without a detector."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from otif._core.activity import THUMBNAIL_STEP
from otif.pipeline.foreground import estimate_background, find_foreground, track_foreground
from otif.records.boxes import areas, centres, extents
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.track.travel import each_track


@dataclass(frozen=True)
class MovingObjectConfig:
    """What tells a moving object from foliage, rain, noise and changes of light.

    A box's size is the square root of its area, and a `_fraction` is of the frame's size in the same sense.
    """

    min_size_fraction: float = 0.02
    max_size_fraction: float = 0.6
    max_aspect_ratio: float = 6.0
    min_frame_count: int = 5
    """Consecutive sampled frames in which it moves steadily."""
    max_size_ratio: float = 1.5
    """Between its boxes in consecutive frames."""
    max_velocity_change: float = 0.6
    """Between consecutive steps, as a fraction of the faster one's speed."""
    position_tolerance_px: float = THUMBNAIL_STEP
    """The quantization error that is allowed on top of `max_velocity_change`."""
    min_displacement_fraction: float = 0.1
    min_displacement_box_sizes: float = 1.0
    min_straightness: float = 0.8
    """Displacement over path length."""
    min_edge_sharpness: float = 0.5
    """See `_measure_edge_sharpness`."""


def find_moving_objects(
    thumbnails: NDArray[np.uint8], times_s: NDArray[np.float64], config: MovingObjectConfig
) -> list[TrackPoints]:
    """Return a track for each compact, sharp-edged foreground region that travels steadily.

    Args:
        thumbnails: Of consecutive sampled frames. A track's `frame` indexes them, and its boxes are in the
            pixels of the full-size frames.
        times_s: The time of each thumbnail.
    """
    if len(thumbnails) < config.min_frame_count or not thumbnails.size:
        return []
    frame_size = Size(thumbnails.shape[2] * THUMBNAIL_STEP, thumbnails.shape[1] * THUMBNAIL_STEP)
    background = estimate_background(thumbnails)
    foreground = find_foreground(thumbnails, background).numbered(np.arange(len(thumbnails)), times_s)
    size_fractions = np.sqrt(areas(foreground.boxes) / math.prod(frame_size))
    sides_px = extents(foreground.boxes)
    is_compact = (
        (size_fractions >= config.min_size_fraction)
        & (size_fractions <= config.max_size_fraction)
        & (sides_px.max(axis=1) <= config.max_aspect_ratio * sides_px.min(axis=1))
    )

    def is_moving_object(segment: TrackPoints) -> bool:
        return (
            _is_displaced(segment.boxes, frame_size, config)
            and _measure_edge_sharpness(segment, thumbnails, background) >= config.min_edge_sharpness
        )

    moving_objects = []
    for track in each_track(track_foreground(foreground.take(is_compact), frame_size)):
        if segments := list(filter(is_moving_object, _split_into_steady_segments(track, config))):
            moving_objects.append(max(segments, key=len))
    return moving_objects


def _split_into_steady_segments(track: TrackPoints, config: MovingObjectConfig) -> Iterator[TrackPoints]:
    """Cut `track` where it skips a frame or its size or velocity jumps, and drop the short segments."""
    if len(track) < config.min_frame_count:
        return
    steps_s = np.diff(track.time_s)
    velocities = np.diff(centres(track.boxes), axis=0) / steps_s[:, None]
    speeds = np.linalg.norm(velocities, axis=1)
    size_ratios = np.exp(np.abs(np.diff(np.log(areas(track.boxes)))) / 2)
    is_cut = (np.diff(track.frame) > 1) | (size_ratios > config.max_size_ratio)
    is_cut[1:] |= ~is_cut[:-1] & (
        np.linalg.norm(np.diff(velocities, axis=0), axis=1)
        > config.max_velocity_change * np.maximum(speeds[1:], speeds[:-1])
        + config.position_tolerance_px / steps_s[1:]
    )
    for start, stop in pairwise([0, *np.flatnonzero(is_cut) + 1, len(track)]):
        if stop - start >= config.min_frame_count:
            yield track.take(slice(start, stop))


def _is_displaced(boxes: NDArray[np.float32], frame_size: Size, config: MovingObjectConfig) -> bool:
    """Whether `boxes` end far from where they start, by a direct path."""
    # The smaller offset of two opposite edges, since a region that only grows moves one of them. An edge at
    # the frame's border is not the object's, so the opposite edge's offset replaces it.
    offsets_px = (boxes[-1] - boxes[0]).reshape(2, 2)
    is_clipped = (boxes[[0, -1]] == (0, 0, *frame_size)).any(axis=0).reshape(2, 2)
    offsets_px = np.where(is_clipped, offsets_px[::-1], offsets_px)
    displacement_px = np.linalg.norm(np.median([*offsets_px, (0, 0)], axis=0))
    steps_px = np.diff(centres(boxes), axis=0)
    path_length_px = np.linalg.norm(steps_px, axis=1).sum()
    return bool(
        displacement_px >= config.min_displacement_fraction * math.sqrt(math.prod(frame_size))
        and displacement_px >= config.min_displacement_box_sizes * np.sqrt(areas(boxes)).min()
        and np.linalg.norm(steps_px.sum(axis=0)) >= config.min_straightness * path_length_px
    )


def _measure_edge_sharpness(
    track: TrackPoints, thumbnails: NDArray[np.uint8], background: NDArray[np.uint8]
) -> float:
    """Return the largest step between adjacent pixels in the boxes of `track`, over their peak contrast.

    It is about 1 for an object, and near 0 for a glow or a cloud's shadow. Light either adds to `background`
    or multiplies it, so the lower of the results for linear and logarithmic levels is returned.
    """
    ratios = []
    boxes = (track.boxes / THUMBNAIL_STEP + [-1, -1, 1, 1]).clip(0).astype(int)
    for index, (left, top, right, bottom) in zip(track.frame, boxes, strict=True):
        levels = np.stack([image[top:bottom, left:right] for image in (thumbnails[index], background)])
        levels = levels.astype(np.float32)
        contrast = np.stack([levels[0] - levels[1], np.log((levels[0] + 1) / (levels[1] + 1))])
        steps = [np.abs(np.diff(contrast, axis=axis)).max(axis=(1, 2, 3)) for axis in (1, 2)]
        ratios.append(np.maximum(*steps) / np.abs(contrast).max(axis=(1, 2, 3)).clip(1e-6))
    return float(np.median(ratios, axis=0).min())
