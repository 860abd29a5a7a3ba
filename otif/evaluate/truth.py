"""Scores of a stretch of video against what people labelled or counted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from otif.evaluate.agreement import agreement
from otif.evaluate.truth_counts import compare_counts
from otif.evaluate.truth_tracks import comparable, labelled_frames
from otif.query.crossings import scene_crossings
from otif.query.movements import NO_MOVEMENT, assign_movements
from otif.records.classes import CAR, HEAVY_TRUCK
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.records.scene import Scene
from otif.store.truth import TrueCounts, TrueTracks


@dataclass(frozen=True)
class TruthScore:
    """Add scores to pool clips: `sum(parts, TruthScore())`."""

    objects: int = 0
    """How many true objects the score rests on."""
    wrong: float = 0.0

    def __add__(self, other: Self) -> Self:
        return type(self)(self.objects + other.objects, self.wrong + other.wrong)

    @property
    def score(self) -> float:
        """From 0 to 1. It is 1 where there is nothing on either side."""
        return max(1 - self.wrong / max(self.objects, 1), 0.0)

    @classmethod
    def of_counts(cls, compared: pa.Table) -> Self:
        """Each object too many or too few in a row is one error."""
        scored = compared.drop_null()
        return cls(sum(scored["true"].to_pylist()), sum(map(abs, scored["error"].to_pylist())))


def score_tracks(
    points: TrackPoints,
    truth: TrueTracks,
    classes: Sequence[str],
    frame_size: Size,
    times_s: NDArray[np.float64],
    from_s: float = 0.0,
    until_s: float = np.inf,
) -> TruthScore:
    """The tuner's `agreement`, with the truth as the reference. `times_s` has the time of every frame."""
    frames = labelled_frames(truth, frame_size, len(times_s))
    frames = frames[(from_s <= times_s[frames]) & (times_s[frames] < until_s)]
    found, true = comparable(points, classes, truth, frames)
    # The truth's classes need not be the detector's, so all are one family.
    found, true = (replace(p, time_s=times_s[p.frame], labels=0 * p.labels) for p in (found, true))
    agreed = agreement(found, replace(true, scores=np.ones_like(true.scores)), frame_size, (CAR,))
    return TruthScore(agreed.events, (1 - agreed.score) * max(agreed.events, 1))


def score_counts(
    points: TrackPoints,
    truth: TrueCounts,
    classes: Sequence[str],
    scene: Scene,
    from_s: float = 0.0,
    until_s: float = np.inf,
    clock: datetime | None = None,
) -> TruthScore:
    """Over the truth's rows that lie within the stretch. `clock` is that at a `time_s` of 0."""
    found = scene_crossings(points, scene, classes)
    movements = [way.name for way in scene.movements]
    sized_classes = [each.with_truck_size(HEAVY_TRUCK) for each in scene.resolve_classes(classes)]
    events = {
        "line": np.take([line.name for line in scene.count_lines], found.line),
        "movement": np.take([*movements, NO_MOVEMENT, ""], assign_movements(found, scene)),
        "class": np.take(classes, found.labels),
        "group": np.take([scene.get_group(each) for each in sized_classes], found.labels),
        "heavy": np.take([each.is_heavy for each in sized_classes], found.labels),
        "direction": np.where(found.forward, "forward", "backward"),
        "timeline_s": found.time_s,
    }
    times_s, seen_s = truth.times_s(clock), ((from_s, until_s),)
    compared = compare_counts(
        pa.table(events), truth, classes, scene, times_s, lambda *_: seen_s, (0, np.inf)
    )
    return TruthScore.of_counts(compared)
