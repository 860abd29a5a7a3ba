"""Gives each camera of a run its plan, or none. A file stays with the setting that it was first given."""

import logging
import tempfile
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

from otif.pipeline.archive import Method
from otif.pipeline.cameras import Camera
from otif.pipeline.clip import Clip
from otif.pipeline.places import by_place
from otif.pipeline.resizing import at_another_size
from otif.pipeline.rig import Rig
from otif.pipeline.workers import Workers
from otif.records.errors import OtifError
from otif.store.manifest import KeptPlan, Manifest, storable
from otif.store.plan import Plan
from otif.store.run import Claim

log = logging.getLogger(__name__)

Tune = Callable[[list[Clip]], Plan | None]


def settle_plans(
    claim: Claim,
    started: Manifest,
    cameras: Sequence[Camera],
    given: Plan | None,
    tune: Tune | None,
    indexed: Callable[[Clip], Clip],
) -> Manifest:
    """Notes each camera's inputs and plan in the run. One that has new files and no plan may be tuned."""
    earlier = _plans_by_file(claim.earlier)
    if given:
        shared = claim.keep(given).but(setting=started.job.setting)
        plans = {camera.name: _fitted(shared, given, camera) for camera in cameras}
    else:
        plans = {camera.name: kept for camera in cameras if (kept := _kept_plan(claim, camera, earlier))}
    waiting = {
        camera.name
        for camera in cameras
        if tune and camera.name not in plans and any(_path(clip) not in earlier for clip in camera.clips)
    }
    names = {_path(clip): camera.name for camera in cameras for clip in camera.clips}

    def noted() -> Manifest:
        inputs = []
        for entry in started.inputs:
            name, is_known = names.get(entry.path, ""), entry.path in earlier
            before_plan = is_known and earlier[entry.path] is None and name in plans
            is_settled = is_known or name not in waiting
            inputs.append(entry.but(camera=name if is_settled else "", before_plan=before_plan))
        claim.note(manifest := started.but(plans=plans, inputs=inputs))
        return manifest

    for group in by_place(cameras, waiting, indexed):
        assert tune
        kept = next((plans[camera.name] for camera in group if camera.name in plans), None)
        tuned = None if kept else tune([clip for camera in group for clip in camera.clips])
        if kept := claim.keep(tuned) if tuned else kept:
            plans |= {camera.name: kept for camera in group if camera.name in waiting}
        waiting -= {camera.name for camera in group}
        if tuned:
            noted()
            if older := sum(_path(clip) in earlier for camera in group for clip in camera.clips):
                log.warning(
                    "The plan for %s is for the new files; the earlier ones (%d) stay as the detector read them.",
                    group[-1].name,
                    older,
                )
    return noted()


def methods(
    claim: Claim, noted: Manifest, asked: Method, given: Plan | None, workers_for: Callable[[Rig], Workers]
) -> Callable[[Clip], Method]:
    """How each clip is read: by its camera's plan, or else as `asked`."""
    plans, rig = _plans_by_file(noted), asked.rig

    @lru_cache(2)
    def method(kept: KeptPlan | None) -> Method:
        if kept is None:
            return asked
        if given:
            return asked._replace(setting=kept.setting)
        own_rig = Rig(rig.device, rig.model, rig.wanted, _load_plan(claim, kept).models, rig.engines)
        return Method(own_rig, kept.setting, workers_for(own_rig))

    return lambda clip: method(plans[_path(clip)])


def _fitted(kept: KeptPlan, plan: Plan, camera: Camera) -> KeptPlan:
    if camera.frame_size == plan.frame_size:
        return kept
    return kept.but(setting=at_another_size(kept.setting))


def _path(clip: Clip) -> str:
    return storable(clip.video.source.location)


def _kept_plan(claim: Claim, camera: Camera, earlier: dict[str, KeptPlan | None]) -> KeptPlan | None:
    kept = {earlier.get(_path(clip)) for clip in camera.clips} - {None}
    if len(kept) > 1:
        raise OtifError(
            f"{claim.folder} has read the files of {camera.name} with different plans; choose another folder."
        )
    return next(iter(kept), None)


def _load_plan(claim: Claim, kept: KeptPlan) -> Plan:
    with tempfile.TemporaryDirectory(prefix="otif-") as scratch:
        try:
            (path := Path(scratch, Path(kept.file).name)).write_bytes(claim.folder.read(kept.file))
        except OSError:
            raise OtifError(
                f"Cannot read {claim.folder}/{kept.file}, the plan that the run was made with."
            ) from None
        return Plan.load(path)


def _plans_by_file(manifest: Manifest | None) -> dict[str, KeptPlan | None]:
    """Of the files that are settled."""
    if manifest is None:
        return {}
    return {entry.path: manifest.plan_of(entry) for entry in manifest.inputs if entry.camera}
