"""The modules of the joint search. Each proposes a faster setting by changing its own parameters only."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from otif.detect.proxy import proxy_resolutions
from otif.records.frames import Size
from otif.records.setting import PACK_AND_DETECT, Packing, Setting
from otif.store.plan import Trial
from otif.tuning.detector_table import Candidate, propose_detector_steps
from otif.tuning.labels import labelled_pictures, pictures_of
from otif.tuning.proxies import for_canvases, score_proxies, skipping_empty_frames, with_windows
from otif.tuning.resolutions import STEP
from otif.tuning.training import Trainer
from otif.tuning.trials import Trials

log = logging.getLogger(__name__)

_MAX_GAP_S = 1.6
_CAMERA_GAPS_S = (0.2, 0.3, 0.4, 0.6, 0.8, 1.2, _MAX_GAP_S)
_REFINED_FROM_GAP_S = 0.8
_HELD_OUT_PICTURES = 100


@dataclass(frozen=True)
class Methods:
    """What a search may use."""

    resolutions: bool = True
    rates: bool = False
    trackers: bool = False
    """The recurrent tracker and refinement."""
    windows: bool = False
    empty_frames: bool = False
    canvases: bool = False
    pack_and_detect: bool = False
    beyond_the_papers: bool = False
    """Camera models, cheaper decoding, and the audit."""


PRESETS = {
    "all": Methods(rates=True, trackers=True, windows=True, canvases=True, beyond_the_papers=True),
    "otif": Methods(rates=True, trackers=True, windows=True),
    "pack-and-detect": Methods(pack_and_detect=True),
    "resolution-and-rate": Methods(rates=True),
    "skip-empty-frames": Methods(resolutions=False, empty_frames=True),
}


class Modules:
    def __init__(
        self, trials: Trials, trainer: Trainer, methods: Methods, candidates: Sequence[Candidate]
    ) -> None:
        self._trials, self._trainer, self._methods, self._candidates = trials, trainer, methods, candidates
        self._parts_of_frames = cache(self._cache_parts_of_frames)
        self.may_train = True

    def proposals(self, current: Trial) -> Iterator[Trial]:
        """Each module's best, already run."""
        for module in (self._rate, self._decoding, self._detector, self._proxy):
            tried = [trial for setting in module(current) if (trial := self._trials(setting))]
            if tried:
                yield max(
                    tried,
                    key=lambda trial: (trial.cost < current.cost, round(trial.accuracy, 2), -trial.cost),
                )

    def _detector(self, current: Trial) -> Iterator[Setting]:
        """The next smaller camera model; or the next lower resolution, and each faster detector."""
        setting = current.setting
        if camera := setting.camera:
            coarser = (other for other in self._trainer.cameras if other.patch_px > camera.patch_px)
            if other := next(coarser, None):
                yield setting.but(camera=other.but(threshold=camera.threshold))
        elif not setting.windows:
            yield from propose_detector_steps(self._candidates, setting)

    def _rate(self, current: Trial) -> Iterator[Setting]:
        """A longer gap; with the trained stages too, where the gap is long or the motion tracker fails."""
        setting, gap_s = current.setting, current.setting.sampling.gap_s
        if not self._methods.rates or gap_s >= _MAX_GAP_S:
            return
        gap_s = min(gap for gap in _CAMERA_GAPS_S if gap > gap_s) if setting.camera else 2 * gap_s
        yield (sparser := setting.but(sampling=setting.sampling.but(gap_s=gap_s)))
        # Beside a camera model the trained stages cost more than a longer gap saves.
        if (
            not (self._methods.trackers and self.may_train)
            or setting.camera
            or (plain := self._trials.tried.get(sparser)) is None
        ):
            return
        if 1 - plain.accuracy > self._trials.bar.max_loss / 2 and self._trainer.has_tracker:
            yield (sparser := sparser.but(tracker="recurrent"))
        if gap_s >= _REFINED_FROM_GAP_S and self._trainer.has_paths:
            yield sparser.but(refine=True)

    def _decoding(self, current: Trial) -> Iterator[Setting]:
        """Only where decoding is a step's worth of the time, as it is with a camera model or on a GPU."""
        setting, sampling = current.setting, current.setting.sampling
        if (
            self._methods.beyond_the_papers
            and self._trials.runner.decoding_cost(setting) >= STEP * current.cost
        ):
            for saving in ("avoid_b_frames", "drop_b_frames", "skip_loop_filter"):
                if not getattr(sampling, saving):
                    yield setting.but(sampling=sampling.but(**{"avoid_b_frames": True, saving: True}))

    def _proxy(self, current: Trial) -> Iterator[Setting]:
        setting = current.setting
        if setting.camera or setting.proxy or setting.packing:
            return
        if self._methods.pack_and_detect:
            yield setting.but(packing=PACK_AND_DETECT)
        if self._methods.canvases:
            yield setting.but(packing=Packing())
        methods = self._methods
        if (methods.windows or methods.empty_frames) and self.may_train and self._trainer.has_proxies:
            for changes in self._parts_of_frames(setting.detector, setting.resolution):
                yield setting.but(**changes)

    def _cache_parts_of_frames(self, detector: str, resolution: Size) -> list[dict[str, object]]:
        """The proxies' scores on held-out pictures say which proxy, threshold and W are worth a trial."""
        runner, methods = self._trials.runner, self._methods
        rig, teacher = runner.rig, self._trainer.teacher
        setting = teacher.but(detector=detector, resolution=resolution)
        if not self._trials.has_time_for_windows:
            return []
        held_out = labelled_pictures(
            runner.clips, self._trials.reference, rig.threshold(teacher), resolution, _HELD_OUT_PICTURES
        )
        if not held_out.travelling.any():
            return []  # Nothing here could show that a proxy misses traffic.
        log.info("Measuring proxies and windows at %s.", resolution)
        # The other half of the loss is left for what the detector loses in a crop.
        min_recall = 1 - self._trials.bar.max_loss / 2
        proxies = score_proxies(rig, runner.frame_size, held_out)
        if methods.empty_frames:
            chosen = skipping_empty_frames(setting, proxies, held_out, min_recall)
        else:
            others = pictures_of(
                self._trainer.clips, proxy_resolutions(runner.frame_size)[0], 2 * _HELD_OUT_PICTURES
            )
            chosen = with_windows(rig, setting, proxies, held_out, others, min_recall)
        changes: list[dict[str, object]] = (
            [{"proxy": chosen.proxy, "windows": chosen.windows}] if chosen else []
        )
        if methods.canvases and (proxy := for_canvases(proxies, held_out, min_recall)):
            changes.append({"proxy": proxy, "packing": Packing()})
        return changes
