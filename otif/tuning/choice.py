"""Which trials are accurate enough, given how much evidence there is."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from otif.store.plan import Trial
from otif.tuning.scoring import Score, Scores

MIN_EVENTS = 20
"""With fewer moving objects in the validation clips, one mistake is already 5%."""
_TIED_ACCURACY = 0.005
_TIED_COST = 1.04
_NONE = Score(1, 0)


@dataclass(frozen=True)
class Bar:
    """Reads scores against the yardstick, which is what the detector itself scores on other frames."""

    yardstick: Scores
    max_loss: float

    @property
    def events(self) -> float:
        return sum(score.objects for score in self.yardstick.values())

    def accuracy(self, scores: Scores) -> float:
        return min(max(1 - sum(self._lost(scores).values()) / max(self.events, 1), 0.0), 1.0)

    def admits(self, scores: Scores, is_guarded: bool) -> bool:
        """Whether no more objects are lost than allowed, in all and in each family of classes.

        A loss within the reference's own noise is not held against a setting. Nor is one object, where the audit
        guards the setting. Where nothing does, the sample must be large enough to show that the loss is small.
        """
        lost = self._lost(scores)
        noise = {name: _noise(self.yardstick.get(name, _NONE)) for name in lost}
        if not is_guarded and not self.is_shown(scores):
            return False
        in_all = self.max_loss * self.events + math.hypot(1, *noise.values())
        return sum(lost.values()) <= in_all and all(
            lost[name] <= 2 * (self.max_loss * scores.get(name, _NONE).objects + noise[name]) + 1
            for name in lost
        )

    def is_shown(self, scores: Scores) -> bool:
        """Whether the loss is within the limit by a standard error."""
        loss = 1 - self.accuracy(scores)
        return (
            self.events >= MIN_EVENTS and loss + math.sqrt(loss * (1 - loss) / self.events) <= self.max_loss
        )

    def _lost(self, scores: Scores) -> dict[str, float]:
        """In objects. A family that the reference lacks can still have false ones."""
        names = {**self.yardstick, **scores}
        return {name: scores.get(name, _NONE).wrong - self.yardstick.get(name, _NONE).wrong for name in names}


def _noise(score: Score) -> float:
    """The spread, in objects, of the difference between two runs that are as good as each other."""
    return math.sqrt(2 * score.objects * score.share * (1 - score.share))


def within_safe_gap(trials: Iterable[Trial], safe_gap_s: float) -> list[Trial]:
    """A camera model gains little from a longer one, where it loses other traffic than the sample's unnoticed."""
    return [t for t in trials if not t.setting.camera or t.setting.sampling.gap_s <= safe_gap_s]


def fastest(trials: Collection[Trial]) -> Trial:
    """Costs too close to tell apart go by accuracy."""
    least_cost = min(trial.cost for trial in trials)
    # The score spares the ends of tracks, which is where refinement helps; so it wins a tie.
    return max(
        (trial for trial in trials if trial.cost <= least_cost * _TIED_COST),
        key=lambda trial: (trial.accuracy + _TIED_ACCURACY * trial.setting.refine, -trial.cost),
    )


def curve_through(kept: Collection[Trial], trials: Iterable[Trial]) -> tuple[Trial, ...]:
    """The `kept` trials and each one that no other beats on both counts, from the slowest to the fastest."""
    curve: list[Trial] = []
    best_accuracy = -1.0
    for trial in sorted(trials, key=lambda trial: (trial.cost, -trial.accuracy)):
        if trial.accuracy > best_accuracy or trial in kept:
            curve.append(trial)
        best_accuracy = max(best_accuracy, trial.accuracy)
    return tuple(reversed(curve))
