"""Determines the setting of an extraction from its arguments, its plan or bundle, and the run that it resumes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import NamedTuple

from otif.api.bundle import Configuration
from otif.api.detector_options import (
    get_plan_digest,
    is_missing_file,
    load_detectors,
    relocate_detectors,
    resolve_detector,
)
from otif.detect.model import DetectorModel
from otif.pipeline.rig import Rig
from otif.records.errors import UsageError
from otif.records.frames import Size
from otif.records.sampling import Sampling
from otif.records.setting import Setting
from otif.store.manifest import Manifest
from otif.store.run import find_resume_conflict

Loader = Callable[[], DetectorModel]


@dataclass(frozen=True)
class SettingRequest:
    """The arguments of `extract` that determine its setting. None means that one was not specified."""

    configuration: Configuration | None
    detector: str | None
    threshold: float | None
    gap: int | None
    resolution: Size | None

    def __post_init__(self) -> None:
        if self.gap is not None and not (isinstance(self.gap, Integral) and 1 <= self.gap < 1 << 31):
            raise UsageError(f"The gap must be a whole number of frames, 1 or more, not {self.gap}.")

    def build_setting(
        self, run_setting: Setting | None = None, run_digest: str | None = None
    ) -> tuple[Setting, Loader]:
        """Return the setting, and the function that loads its detectors.

        Args:
            run_setting: Supplies the detector and the threshold where the request determines none.
            run_digest: The detector digest of the same run.
        """
        plan, setting, load = self.configuration or (None, None, None)
        if setting is None:
            run_detector = run_setting.detector if run_setting else None
            setting = Setting(detector=resolve_detector(self.detector or run_detector))
        elif self.detector and self.detector not in setting.detectors:
            relocated = relocate_detectors(setting, self.detector)
            setting = setting.but(detector=self.detector) if relocated == setting else relocated
        if load is None or self.detector:
            load = partial(load_detectors, setting.detectors, run_digest or get_plan_digest(plan))
        if plan is None:
            setting = setting.but(threshold=self.threshold or setting.threshold)
            if run_setting and run_setting.detector == setting.detector and setting.threshold is None:
                setting = setting.but(threshold=run_setting.threshold)
        if self.gap is not None:
            setting = setting.but(sampling=Sampling(gap_frames=int(self.gap)))
        return setting.but(resolution=self.resolution or setting.resolution), load


class PreparedJob(NamedTuple):
    setting: Setting
    load: Loader
    rig: Rig
    manifest: Manifest


def prepare_job(
    request: SettingRequest,
    prepare: Callable[[Setting, Loader], PreparedJob],
    manifests: tuple[Manifest | None, Manifest | None],
    overwrite: bool,
    keeps_plans: bool,
) -> PreparedJob:
    """Call `prepare` with the setting of `request`. An existing run keeps its detector and its threshold.

    With `overwrite`, it keeps them only if it is then resumed: it is unfinished and the job is otherwise equal.

    Args:
        manifests: The result of `read_manifests` for the output directory.
        keeps_plans: As for `claim_run`.
    """
    stored, earlier = manifests
    if stored and earlier and earlier.job.setting and not (overwrite and stored.complete):
        run_setting, run_digest = earlier.job.setting.fallback, earlier.job.detector_digest
        if not overwrite:
            return _prepare_resumed_job(request, prepare, run_setting, run_digest)
        if request.configuration or not is_missing_file(run_setting.detector):
            with suppress(UsageError):  # The run's detector lacks a requested class, so the job differs.
                job = _prepare_resumed_job(request, prepare, run_setting, run_digest)
                if not find_resume_conflict(stored, earlier, job.manifest, keeps_plans):
                    return job
    return prepare(*request.build_setting())


def _prepare_resumed_job(
    request: SettingRequest,
    prepare: Callable[[Setting, Loader], PreparedJob],
    run_setting: Setting,
    run_digest: str,
) -> PreparedJob:
    job = prepare(*request.build_setting(run_setting, run_digest))
    has_plan = request.configuration and request.configuration.plan
    # The recipe's threshold is the same setting whether or not it is specified.
    if (
        not has_plan
        and run_setting.threshold is None
        and job.setting.threshold == job.rig.model.recipe.threshold
    ):
        return prepare(job.setting.but(threshold=None), job.load)
    return job
