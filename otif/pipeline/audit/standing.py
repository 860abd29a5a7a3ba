"""Carries the detector's box of a parked vehicle through the time that it stands."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from otif._core.activity import THUMBNAIL_STEP
from otif.records.detections import Detections

_UNCHANGED_SHARE_OF_CONTRAST = 0.35
_LEAST_STAY_S = 5.0


def standing(untracked: Detections, found: Detections, thumbnails: NDArray[np.uint8]) -> list[Detections]:
    """Each box on all frames in which its part of the picture is as it was, if that is a while.

    What has stood for long is part of the background, where a camera model is at its weakest.
    """
    parts = []
    for row, box in enumerate(untracked.boxes):
        left, top, right, bottom = (box / THUMBNAIL_STEP).round().astype(int)
        patches = thumbnails[:, top:bottom, left:right, 1].reshape(len(thumbnails), -1).astype(np.float32)
        if not patches.size:
            continue
        then = patches[np.searchsorted(found.frames, untracked.frame[row])]
        same = np.abs(patches - then).mean(axis=1) <= _UNCHANGED_SHARE_OF_CONTRAST * then.std()
        if np.diff(found.times_s)[same[1:] & same[:-1]].sum() >= _LEAST_STAY_S:
            parts.append(replace(untracked.take(np.full(same.sum(), row)), frame=found.frames[same]))
    return parts
