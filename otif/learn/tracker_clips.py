"""Reference tracks turned back into what a detector might give at a reduced rate."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from otif.records.detections import Detections
from otif.records.frames import Size
from otif.records.points import TrackPoints

NO_TRACK = -1


@dataclass(frozen=True)
class Flaws:
    """A detector's faults. `jitter` is each edge's deviation, as a share of the box's width or height."""

    jitter: float = 0
    missing_share: float = 0
    false_share: float = 0
    doubled_share: float = 0
    hidden_share: float = 0
    """Missing for a second or more on end, as behind something."""


def sample_frames(points: TrackPoints, gap_s: float, unevenness: float, rng: Generator) -> NDArray[np.int64]:
    """Rows of `points`, one for each frame that is picked, about `gap_s` apart and from a random phase."""
    times_s, rows = np.unique(points.time_s, return_index=True)
    count = int((times_s[-1] - times_s[0]) / gap_s) + 1
    offsets = np.cumsum(1 + unevenness * rng.uniform(-1, 1, count)) - rng.uniform(0, 1)
    picked = np.unique(np.searchsorted(times_s, times_s[0] + gap_s * offsets))
    return rows[picked[picked < len(rows)]]


def detect(
    points: TrackPoints,
    frames: NDArray[np.int64],
    times_s: NDArray[np.float64],
    frame_size: Size,
    flaws: Flaws,
    rng: Generator,
) -> tuple[Detections, NDArray[np.int64]]:
    """The boxes on `frames` with those faults, and the track of each, which is `NO_TRACK` for a false box."""
    true = points.take(np.isin(points.frame, frames))
    spells = np.cumsum(
        (np.diff(true.time_s // rng.uniform(1, 4), prepend=0) != 0) | (np.diff(true.track, prepend=0) != 0)
    )
    hidden = (rng.random(len(true) + 1) < flaws.hidden_share)[spells]
    seen = np.flatnonzero((rng.random(len(true)) >= flaws.missing_share) & ~hidden)
    doubled = seen[rng.random(len(seen)) < flaws.doubled_share]
    false = np.flatnonzero(rng.random(len(true)) < flaws.false_share)
    rows = np.concatenate([seen, doubled, false])
    counts = len(seen), len(doubled), len(false)
    made = true.take(rows)

    extents = np.tile(made.boxes[:, 2:] - made.boxes[:, :2], 2)
    jitter = np.repeat([flaws.jitter, 0.2, flaws.jitter], counts)[:, None]
    boxes = made.boxes + extents * jitter * rng.normal(size=extents.shape)
    centres = np.tile(rng.random((len(false), 2)) * frame_size, 2)
    boxes[len(rows) - len(false) :] = centres + extents[len(rows) - len(false) :] * [-0.5, -0.5, 0.5, 0.5]
    boxes = np.clip(boxes, 0, frame_size * 2).astype(np.float32)
    scores = (made.scores * np.repeat([1, 0.9, 1], counts)).astype(np.float32)
    track = np.where(np.arange(len(rows)) < len(seen), made.track, NO_TRACK)

    # Shuffled within each frame, so that the order gives nothing away.
    order = np.lexsort((rng.random(len(rows)), made.frame))
    return Detections(frames, times_s, made.frame, boxes, scores, made.labels).take(order), track[order]
