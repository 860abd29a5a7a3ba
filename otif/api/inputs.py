"""Checks what a caller gave, before anything slow starts."""

import logging
import math
from collections.abc import Callable, Sequence
from os import PathLike

from pydantic import TypeAdapter, ValidationError

from otif.api.detector_options import load_detectors
from otif.detect.model import DetectorModel
from otif.pipeline.clip import Clip
from otif.pipeline.resizing import have_one_shape
from otif.pipeline.rig import Rig
from otif.pipeline.threads import map_in_order
from otif.records.classes import resolve_class
from otif.records.errors import UsageError, VideoError
from otif.records.frames import Size
from otif.records.record import MAX_SIDE_PX, CheckedSize
from otif.records.sampling import Sampling
from otif.records.setting import Setting
from otif.runtime.device import Device, choose_device
from otif.store.commits import IndexFiles
from otif.store.plan import Plan
from otif.video.clock import rate_in_name
from otif.video.files import Inputs, find_videos
from otif.video.probe import probe
from otif.video.source import Source, as_source

log = logging.getLogger(__name__)

PlanLike = Plan | str | PathLike[str]

_PROBING_THREADS = 4
_WIDE_RANGE_S = 1.0


def open_clips(
    videos: Inputs,
    from_s: float,
    until_s: float | None,
    fps: float | None = None,
    indexes: IndexFiles | None = None,
) -> tuple[list[Clip], dict[Source, VideoError]]:
    """The readable inputs, and why the others are not. Raises if none is readable."""
    if not 0 <= from_s < math.inf:
        raise UsageError(f"The start must be 0 s or later, not {from_s:g}.")
    if until_s is not None and not until_s > from_s:
        raise UsageError(f"The end ({until_s:g} s) must come after the start ({from_s:g} s).")

    def opened(source: Source) -> Clip | VideoError:
        try:
            rate = rate_in_name(source.name) if fps is None else fps
            known = indexes.described(source.location) if indexes else None
            return Clip(probe(source, rate, known), from_s, until_s or math.inf)
        except VideoError as error:
            return VideoError(str(error))  # Its traceback would keep the file's decoder alive.

    sources = [as_source(file) for file in find_videos(videos)]
    found = dict(zip(sources, map_in_order(opened, sources, _PROBING_THREADS), strict=True))
    clips = [clip for clip in found.values() if isinstance(clip, Clip)]
    unreadable = {source: error for source, error in found.items() if isinstance(error, VideoError)}
    untimed = [
        clip.video for clip in clips if clip.video.first_pts is None and not rate_in_name(clip.video.name)
    ]
    if untimed and fps is None:
        log.warning(
            "%s has no timestamps%s; it is timed at %g frames a second, unless --fps gives its rate.",
            untimed[0].name,
            f", nor have {len(untimed) - 1} more" * (len(untimed) > 1),
            untimed[0].stated_fps,
        )
    errors = list(unreadable.values())
    for skipped in errors if clips else errors[:-1]:
        log.warning("%s", skipped)
    if not clips:
        raise errors[-1]
    return clips, unreadable


def check_range_has_frames(clips: Sequence[Clip]) -> None:
    """Headers settle it where the range is wide. Only a doubt costs an index."""
    if not clips[0].from_s or any(clip.duration_s > _WIDE_RANGE_S for clip in clips):
        return
    if not any(clip.spans(Sampling()) for clip in clips):
        longest_s = max(clip.file_s for clip in clips)
        raise UsageError(f"No frame lies in that range of time; the video is {longest_s:.1f} s long.")


def as_plan(plan: PlanLike | None) -> Plan | None:
    if plan is None or plan == "none":
        return None
    return plan if isinstance(plan, Plan) else Plan.load(plan)


def as_size(size: str | tuple[int, int]) -> Size:
    try:
        return TypeAdapter(CheckedSize).validate_python(
            size.lower().split("x") if isinstance(size, str) else size
        )
    except ValidationError:
        raise UsageError(
            f"A size is written as in 1280x736, with sides up to {MAX_SIDE_PX}, not {size!r}."
        ) from None


def parse_resolution(resolution: str | tuple[int, int] | None, plan: Plan | None) -> Size | None:
    """Return `resolution` as a size, or None if it is None. It cannot be combined with a `plan`."""
    if resolution is None:
        return None
    if plan:
        raise UsageError("A plan has its own resolution; give one or the other.")
    return as_size(resolution)


def check_plan_fits(plan: Plan, clips: Sequence[Clip], at_any_size: bool = False) -> None:
    """A picture of another shape never fits."""
    for video in (clip.video for clip in clips):
        if not (
            have_one_shape(video.size, plan.frame_size) if at_any_size else video.size == plan.frame_size
        ):
            raise UsageError(
                f"The plan was tuned for a {plan.frame_size} camera, but {video.name} is {video.size}; "
                "tune a plan for each camera, or use --plan none."
            )


def wanted_classes(model: DetectorModel, classes: Sequence[str] | None, plan: Plan | None) -> tuple[str, ...]:
    if plan is None:
        return model.wanted_classes(classes)
    # A plan uses the reference detector's class names; `model` may have synonyms or subclasses of them instead.
    plan_classes = plan.findings.classes
    absent_names = [name for name in plan_classes if name not in model.column_classes]
    renamed = (
        name if name in plan_classes else resolve_class(name).find_closest_name(absent_names) or name
        for name in model.wanted_classes(plan_classes if classes is None else classes)
    )
    wanted = tuple(dict.fromkeys(renamed))
    if untuned := [name for name in wanted if name not in plan_classes]:
        raise UsageError(f"The plan was not tuned for {', '.join(untuned)}; tune again, or use --plan none.")
    return wanted


def make_rig(
    setting: Setting,
    classes: Sequence[str] | None,
    device: str | Device,
    plan: Plan | None,
    load: Callable[[], DetectorModel] | None = None,
) -> Rig:
    chosen = device if isinstance(device, Device) else choose_device(device)
    model = load() if load else load_detectors(setting.detectors)
    return Rig(chosen, model, wanted_classes(model, classes, plan), plan.models if plan else None)
