"""Scores tracks of the validation clips, part by part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np

from otif.evaluate.agreement import Agreement, agreement
from otif.evaluate.crossings import match_crossings
from otif.evaluate.tally import Tally
from otif.evaluate.truth import TruthScore, score_counts, score_tracks
from otif.pipeline.clip import Clip
from otif.query.crossings import scene_crossings
from otif.records.classes import get_class_group_indices
from otif.records.errors import UsageError
from otif.records.points import TrackPoints
from otif.records.scene import Scene
from otif.store.truth import TrueCounts, TrueTracks
from otif.track.travel import travels

_TOLERANCE_S = 1.0

Metric = Callable[[TrackPoints, str, float, float], float]
"""From 0 to 1, for the tracks of one file from one time in it until another."""


class Score(NamedTuple):
    share: float
    objects: float
    """How many it is a share of."""

    @property
    def wrong(self) -> float:
        return (1 - self.share) * max(self.objects, 0.5)


Scores = dict[str, Score]
Scorer = Callable[[Sequence[TrackPoints]], Scores]


@dataclass(frozen=True)
class Goal:
    """What the user has given to score by. With nothing, the score is agreement with the reference."""

    scene: Scene | None = None
    truth: TrueTracks | TrueCounts | None = None
    metric: Metric | None = None
    clock: datetime | None = None
    """At the first frame of the video that the truth is of."""

    @property
    def has_labels(self) -> bool:
        return self.truth is not None or self.metric is not None

    def scorer(
        self, clips: Sequence[Clip], reference: Sequence[TrackPoints], classes: Sequence[str]
    ) -> Scorer:
        size = clips[0].video.size

        def by_metric(tracks: Sequence[TrackPoints]) -> Scores:
            assert self.metric
            shares = [
                float(self.metric(points, clip.video.source.location, clip.from_s, clip.until_s))
                for points, clip in zip(tracks, clips, strict=True)
            ]
            if not all(0 <= share <= 1 for share in shares):
                raise UsageError(f"The metric must give numbers from 0 to 1, not {shares}.")
            moving_track_count = sum(int(travels(points, size).sum()) for points in reference)
            return {"metric": Score(float(np.mean(shares)), moving_track_count)}

        def by_truth(tracks: Sequence[TrackPoints]) -> Scores:
            pairs = zip(tracks, clips, strict=True)
            pooled = sum((self._against_truth(points, clip, classes) for points, clip in pairs), TruthScore())
            return {"truth": Score(pooled.score, pooled.objects)}

        def by_reference(tracks: Sequence[TrackPoints]) -> Scores:
            pairs = list(zip(tracks, reference, strict=True))
            pooled = sum((agreement(found, true, size, classes) for found, true in pairs), Agreement())
            scores = {name: Score(part.score, part.weight) for name, part in pooled.by_family.items()}
            if self.scene:
                tally = sum((_on_lines(*pair, self.scene, classes) for pair in pairs), Tally())
                scores["scene"] = Score(tally.f1, tally.weight)
            return scores

        return by_metric if self.metric else by_truth if self.truth is not None else by_reference

    def _against_truth(self, points: TrackPoints, clip: Clip, classes: Sequence[str]) -> TruthScore:
        if isinstance(self.truth, TrueCounts):
            assert self.scene
            return score_counts(
                points, self.truth, classes, self.scene, clip.from_s, clip.until_s, self.clock
            )
        assert self.truth is not None
        assert clip.index
        return score_tracks(
            points, self.truth, classes, clip.video.size, clip.index.times_s, clip.from_s, clip.until_s
        )


def _on_lines(found: TrackPoints, true: TrackPoints, scene: Scene, classes: Sequence[str]) -> Tally:
    """Crossings of the scene's lines, by line, direction and family of classes."""
    families = np.array(get_class_group_indices(classes))
    a, b = (scene_crossings(points, scene, classes) for points in (found, true))
    a_kind, b_kind = (
        (2 * side.line + side.forward) * len(classes) + families[side.labels] for side in (a, b)
    )
    kinds = np.union1d(a_kind, b_kind)
    return sum(
        (match_crossings(a.time_s[a_kind == k], b.time_s[b_kind == k], _TOLERANCE_S) for k in kinds), Tally()
    )
