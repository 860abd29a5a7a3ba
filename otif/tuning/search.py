"""OTIF's joint search: from the detector's own setting, greedy steps towards faster ones."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from otif.pipeline.clip import Clip, total_duration_s
from otif.pipeline.rig import Rig
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.records.setting import LOOKS_MODEL, Auditing, Setting
from otif.store.plan import Findings, Plan, Trial
from otif.store.truth import TrueCounts
from otif.tuning.budget import DECODING_SHARE, LABELLING_SHARE, Budget
from otif.tuning.choice import curve_through, fastest, within_safe_gap
from otif.tuning.detector_table import Candidate, measure_candidate
from otif.tuning.looks import looks_of
from otif.tuning.modules import Methods, Modules
from otif.tuning.motion import idle_rule, longest_safe_gap_s
from otif.tuning.resolutions import resolution_ladder
from otif.tuning.runner import Runner
from otif.tuning.sample import FRAMES_A_SAMPLED_S, MAX_SAMPLE_S, Sample, draw_sample, sample_around
from otif.tuning.scoring import Goal
from otif.tuning.training import Trainer
from otif.tuning.trials import Trials

log = logging.getLogger(__name__)

# A search goes on this far past the allowed loss, so that the curve shows what more speed would cost.
_OVERSHOOT = 0.1
_MOST_DECODING_SHARE = 0.5
# Times of short clips are rough, so a proposal is given up only if it is this much slower.
_SLOWER = 1.5
_THRESHOLD_STEP = 0.1
_PROVISIONAL_AUDIT_EVERY_S = 45.0
# For labels, pictures and all the trials, the sample is decoded about this many times over.
_DECODINGS_OF_THE_SAMPLE = 12


@dataclass(frozen=True)
class Brief:
    """What the user asked for."""

    base: Setting
    """Names the reference detector. A resolution or a threshold in it is fixed, for every detector."""
    methods: Methods
    goal: Goal
    max_loss: float
    budget_s: float
    trained: Plan | None = None
    """Its models are timed again, and none is trained."""


def search(rig: Rig, brief: Brief, clips: Sequence[Clip]) -> Plan:
    size = clips[0].video.size
    is_resolution_fixed = bool(brief.base.resolution) or not brief.methods.resolutions
    candidates = [
        measure_candidate(rig, _build_baseline(rig, brief, detector, size), size, is_resolution_fixed)
        for detector in (brief.base.detector, *rig.alternatives)
    ]
    start, frame_s = candidates[0].baseline, candidates[0].frame_s
    budget = Budget(brief.budget_s)
    frames = budget.part_s(LABELLING_SHARE) / frame_s
    sample_s = min(frames / FRAMES_A_SAMPLED_S, MAX_SAMPLE_S)
    if isinstance(truth := brief.goal.truth, TrueCounts):
        sample = sample_around(
            clips[0], truth.ranges_s(brief.goal.clock), frames * start.sampling.gap_s, sample_s / 2
        )
    else:
        sample = draw_sample(clips, sample_s)
        # Twice, since a GPU's decoder is slow to start.
        decoding_cost = min(Runner(rig, sample.validation[:1]).decoding_cost(start) for _ in range(2))
        decodable_s = DECODING_SHARE * budget.total_s / (_DECODINGS_OF_THE_SAMPLE * decoding_cost)
        if decodable_s < total_duration_s(sample.clips):
            sample = draw_sample(clips, decodable_s)
    return _Search(rig, brief, candidates, sample, budget).plan()


def _build_baseline(rig: Rig, brief: Brief, detector: str, frame_size: Size) -> Setting:
    """The papers start from the highest resolution. We keep the answers that an extraction with no plan gives."""
    base = brief.base.but(detector=detector)
    if base.resolution or brief.methods.beyond_the_papers or not brief.methods.resolutions:
        return base.but(resolution=rig.resolution(base, frame_size))
    return base.but(resolution=next(resolution_ladder(rig.get_model(base), frame_size)))


class _Search:
    def __init__(
        self, rig: Rig, brief: Brief, candidates: Sequence[Candidate], sample: Sample, budget: Budget
    ) -> None:
        self._rig, self._brief, self._clips, self._candidates = rig, brief, sample.clips, candidates
        start = candidates[0].baseline
        self._frame_size = size = sample.validation[0].video.size
        self._resolution = rig.resolution(start, size)
        log.info(
            "Running the reference at %s on %.0f s of video.",
            start.resolution,
            total_duration_s(sample.validation),
        )
        self._trials = Trials(Runner(rig, sample.validation), candidates, brief.goal, brief.max_loss, budget)
        self._trainer = Trainer(rig, sample.training, start, budget, brief.trained)
        self._modules = Modules(self._trials, self._trainer, brief.methods, candidates)
        self._safe_gap_s = start.sampling.gap_s

    def plan(self) -> Plan:
        trials, start = self._trials, self._trials.start
        if self._brief.goal.has_labels:
            start = self._best_threshold(start)
        if self._brief.methods.beyond_the_papers:
            self._prepare_the_audit()
        start = min([start, *filter(self._admits, self._try_alternatives())], key=lambda trial: trial.cost)
        if trials.auditing and self._camera_model_holds():
            # Nothing that the detector does is as cheap, so one round without training fills in the curve.
            self._modules.may_train = False
            list(self._modules.proposals(start))
        else:
            self._descend(start)
        admitted = within_safe_gap(filter(self._admits, trials.tried.values()), self._safe_gap_s)
        chosen = self._with_idle_time_skipped(fastest(admitted))
        is_provisional = chosen is not trials.start and not trials.bar.is_shown(trials.scores[chosen.setting])
        if is_provisional:
            log.warning(
                "The choice is provisional: the moving objects that it was scored on (%.0f) do not show the loss to "
                "be under %g. %s",
                trials.bar.events,
                self._brief.max_loss,
                "The audit will look more often."
                if trials.auditing
                else "Tune on more video, or on a busier part.",
            )
        curve = curve_through([trials.start, chosen], trials.tried.values())
        findings = Findings(
            classes=self._rig.wanted,
            frame_size=self._frame_size,
            curve=tuple(map(self._audited, curve)),
            chosen=curve.index(chosen),
            max_loss=self._brief.max_loss,
            events=round(trials.bar.events),
            is_provisional=is_provisional,
            machine=self._rig.device.runtime.describe(),
            detectors=(self._brief.base.detector, *self._rig.alternatives) if self._rig.alternatives else (),
            threshold=self._brief.base.threshold,
            detector_digest=self._rig.reference.digest,
        )
        return Plan(findings, self._rig.models)

    def _try_alternatives(self) -> Iterator[Trial]:
        """Run the baseline of each detector other than the reference."""
        for candidate in self._candidates[1:]:
            if trial := self._trials(candidate.baseline):
                yield self._best_threshold(trial) if self._brief.goal.has_labels else trial
            else:
                log.warning("The budget is too short to try %s; raise --budget.", candidate.baseline.detector)

    def _tracks(self) -> list[TrackPoints]:
        """The reference's, for each of the sample's clips."""
        return [*self._trainer.tracks, *self._trials.reference]

    def _prepare_the_audit(self) -> None:
        if LOOKS_MODEL not in self._rig.models:
            self._rig.models[LOOKS_MODEL] = looks_of(self._rig, self._clips, self._resolution).to_bytes()
        self._trials.auditing = Auditing(resolution=self._resolution)
        self._safe_gap_s = max(self._safe_gap_s, longest_safe_gap_s(self._clips, self._tracks()))
        log.debug("Gaps up to %.2f s are safe.", self._safe_gap_s)

    def _camera_model_holds(self) -> bool:
        """It is many steps faster than the rest of the detector's table, so it gets a descent of its own, first."""
        trials = self._trials
        if trials.runner.decoding_cost(trials.start.setting) > _MOST_DECODING_SHARE * trials.start.cost:
            return False  # The detector is not what takes the time.
        if not self._trainer.cameras:
            return False
        if first := trials(trials.start.setting.but(camera=self._trainer.cameras[0])):
            self._descend(first if self._admits(first) else self._best_threshold(first))
        # One that the audit has to redo is right, but no faster.
        quick = (trial for trial in trials.tried.values() if trial.cost < trials.start.cost / 2)
        return any(t.setting.camera and self._admits(t) for t in within_safe_gap(quick, self._safe_gap_s))

    def _best_threshold(self, trial: Trial) -> Trial:
        setting = trial.setting
        if not setting.camera and self._brief.base.threshold is not None:
            return trial
        usual = setting.camera.threshold if setting.camera else self._rig.threshold(setting)
        thresholds = (
            round(usual + step, 2) for step in (-_THRESHOLD_STEP, _THRESHOLD_STEP) if 0 < usual + step < 1
        )
        variants = (
            setting.but(camera=setting.camera.but(threshold=t))
            if setting.camera
            else setting.but(threshold=t)
            for t in thresholds
        )
        return max([trial, *filter(None, map(self._trials, variants))], key=lambda tried: tried.accuracy)

    def _descend(self, current: Trial) -> None:
        """Each round takes the most accurate proposal; one that could be chosen goes before one that could not."""
        floor = min(current.accuracy, 1 - self._brief.max_loss) - _OVERSHOOT
        while proposals := [t for t in self._modules.proposals(current) if t.cost < current.cost * _SLOWER]:
            was_admitted = self._admits(current)
            current = max(
                proposals, key=lambda trial: (self._admits(trial), round(trial.accuracy, 2), -trial.cost)
            )
            if not self._admits(current) and (not was_admitted or current.accuracy < floor):
                return

    def _admits(self, trial: Trial) -> bool:
        """The audit sees only the frames and the pixels that the setting reads, so it cannot vouch for fewer."""
        setting, start = trial.setting, self._trials.start.setting
        if setting == start:
            return True
        default = self._rig.resolution(self._brief.base, self._frame_size)
        is_guarded = (
            # The detector comes and goes on hard objects, and needs its frames; a camera model is steadier.
            setting.sampling.gap_s <= (self._safe_gap_s if setting.camera else start.sampling.gap_s)
            and math.prod(setting.resolution or default) >= math.prod(default)
            # Without a proxy, packing sees new objects only in its anchor frames.
            and (setting.packing is None or setting.proxy is not None)
        )
        return self._trials.bar.admits(self._trials.scores[setting], is_guarded)

    def _with_idle_time_skipped(self, chosen: Trial) -> Trial:
        """Its gain lies in the hours that the sample may lack, so it is taken wherever it loses nothing."""
        if not self._trials.auditing:
            return chosen
        if rule := idle_rule(self._clips, self._tracks()):
            idle = self._trials(chosen.setting.but(sampling=chosen.setting.sampling.but(idle=rule)))
            if idle and self._admits(idle):
                return idle
        return chosen

    def _audited(self, trial: Trial) -> Trial:
        setting = self._trials.add_audit(trial.setting)
        if setting.audit is None or trial is self._trials.start:
            return trial
        if not self._trials.bar.is_shown(self._trials.scores[trial.setting]):
            setting = setting.but(audit=setting.audit.but(every_s=_PROVISIONAL_AUDIT_EVERY_S))
        return trial.but(setting=setting)
