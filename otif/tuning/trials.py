"""Every setting tried so far on the validation clips."""

import logging
import math
from collections.abc import Sequence

from otif.records.intervals import total_s
from otif.records.setting import Auditing, Setting
from otif.store.plan import Trial
from otif.tuning.budget import Budget
from otif.tuning.choice import Bar
from otif.tuning.detector_table import Candidate
from otif.tuning.runner import Runner
from otif.tuning.scoring import Goal, Score, Scores
from otif.video.spans import SPAN_S

log = logging.getLogger(__name__)

# Exporting and compiling the detector at a new size takes about as long as this many of its frames.
_NEW_ENGINE_FRAMES = 100
_WINDOW_SIZES_TIMED = 6


class Trials:
    def __init__(
        self, runner: Runner, candidates: Sequence[Candidate], goal: Goal, max_loss: float, budget: Budget
    ) -> None:
        """The reference is the baseline of `candidates[0]` at twice its rate.

        Its two halves, which share no frame, give the yardstick.
        """
        self.runner, self._budget = runner, budget
        start = candidates[0].baseline
        self._detectors = [candidate.baseline.detector for candidate in candidates]
        self._relative_costs = {
            candidate.baseline.detector: candidate.frame_s / candidates[0].frame_s for candidate in candidates
        }
        self.auditing: Auditing | None = None
        """What each setting but the start is run with."""
        self.tried: dict[Setting, Trial] = {}
        self.scores: dict[Setting, Scores] = {}
        dense = None if goal.has_labels else runner.run_between(start, only=False)
        own = runner.run(start)  # After the dense run, whose detections it takes.
        self.reference = (dense or own).tracks
        self._score = goal.scorer(runner.clips, self.reference, runner.rig.wanted)
        yardstick = scores = self._score(own.tracks)
        if not goal.has_labels:
            others = runner.run_between(start, only=True).tracks
            apart = goal.scorer(runner.clips, own.tracks, runner.rig.wanted)(others)
            yardstick = {
                name: Score(min(score.share, apart.get(name, score).share), score.objects)
                for name, score in scores.items()
            }
        self.bar = Bar(yardstick, max_loss)
        self.start = self._record(start, own.cost, scores)

    def __call__(self, setting: Setting) -> Trial | None:
        """None if there is no time for it."""
        if setting not in self.tried and self._expected_s(setting) < self._budget.left_s:
            is_audited = self._is_audited_in_trial(setting)
            outcome = self.runner.run(self.add_audit(setting) if is_audited else setting)
            log.debug(
                "  redone: %s", [(audit.cause, audit.redone_s) for audit in outcome.audits if audit.cause]
            )
            redone_s = sum(total_s(audit.redone_s) for audit in outcome.audits)
            cost = outcome.cost + self.start.cost * redone_s / self.runner.duration_s
            self._record(setting, cost + self._audit_cost(setting), self._score(outcome.tracks))
        return self.tried.get(setting)

    def add_audit(self, setting: Setting) -> Setting:
        """Return `setting` audited by the reference detector, or unchanged if `auditing` is None."""
        if self.auditing is None:
            return setting
        reference = self.start.setting
        if setting.detector == reference.detector:
            return setting.but(audit=self.auditing.but(threshold=setting.threshold))
        return setting.but(
            audit=self.auditing.but(detector=reference.detector, threshold=reference.threshold)
        )

    def _is_audited_in_trial(self, setting: Setting) -> bool:
        """Return whether the audit can change the result: only where another model replaces the reference."""
        return bool(self.auditing and (setting.camera or setting.detector != self.start.setting.detector))

    def _record(self, setting: Setting, cost: float, scores: Scores) -> Trial:
        trial = Trial(setting=setting, cost=cost, accuracy=self.bar.accuracy(scores))
        summary = setting.summary(self._detectors)
        log.info("  %.1fx real time, accuracy %.3f: %s", 1 / cost, trial.accuracy, summary)
        log.debug(
            "  %s", {name: f"{score.share:.2f} of {score.objects:.1f}" for name, score in scores.items()}
        )
        self.tried[setting], self.scores[setting] = trial, scores
        return trial

    @property
    def has_time_for_windows(self) -> bool:
        return self._frame_s * _NEW_ENGINE_FRAMES * _WINDOW_SIZES_TIMED < self._budget.left_s

    @property
    def _frame_s(self) -> float:
        return self.start.cost * self.start.setting.sampling.gap_s

    def _audit_cost(self, setting: Setting) -> float:
        """A whole frame now and then, and for a camera model a canvas of close-ups in each span."""
        if not self.auditing:
            return 0.0
        return self._frame_s * (1 / self.auditing.every_s + bool(setting.camera) / SPAN_S)

    def _expected_s(self, setting: Setting) -> float:
        if setting.camera and setting.sampling.idle:
            return -math.inf  # It comes last and takes a moment, and an idle camera's speed rests on it.
        if setting.camera or self.runner.has_detections_for(setting):
            return 0.0
        is_new_size = setting.packing or all(
            (setting.detector, setting.resolution) != (tried.detector, tried.resolution)
            for tried in self.tried
        )
        pass_count = 2 if self._is_audited_in_trial(setting) else 1
        frames = pass_count * self.runner.duration_s / setting.sampling.gap_s
        frame_s = self._frame_s * self._relative_costs[setting.detector]
        return frame_s * (frames + _NEW_ENGINE_FRAMES * bool(is_new_size))
