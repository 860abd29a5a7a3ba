"""From one camera's video to a plan."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from otif.api.detector_options import (
    DetectorLike,
    get_plan_digest,
    load_detectors,
    parse_detectors,
    resolve_detector,
    validate_threshold,
)
from otif.api.inputs import PlanLike, as_plan, check_plan_fits, make_rig, open_clips, parse_resolution
from otif.detect.model import DetectorModel
from otif.pipeline.cameras import find_cameras
from otif.pipeline.clip import Clip, total_duration_s
from otif.pipeline.places import sort_by_place
from otif.records.errors import UsageError, VideoError
from otif.records.setting import Setting
from otif.runtime.device import choose_device
from otif.store.plan import Plan
from otif.tuning.budget import MIN_BUDGET_S, default_budget_s, detector_frame_s
from otif.tuning.sample import TooLittleVideo
from otif.video.clock import read_name
from otif.video.files import Inputs

if TYPE_CHECKING:
    from otif.records.scene import Scene
    from otif.tuning.scoring import Goal, Metric

log = logging.getLogger(__name__)

DEFAULT_MAX_LOSS = 0.05
# What is left of the detector's time after tuning, taken to be on the safe side.
_TUNED_SHARE_OF_TIME = 0.15
_LEAST_VIDEO_TO_TUNE_S = 120.0
_MOST_CAMERAS_COMPARED = 12


def tune(
    videos: Inputs,
    *,
    classes: Sequence[str] | None = None,
    from_s: float = 0.0,
    until_s: float | None = None,
    max_loss: float = DEFAULT_MAX_LOSS,
    budget_s: float | None = None,
    scene: "Scene | str | PathLike[str] | None" = None,
    truth: str | PathLike[str] | None = None,
    metric: "Metric | None" = None,
    resolution: str | tuple[int, int] | None = None,
    preset: str = "all",
    retime: PlanLike | None = None,
    detector: DetectorLike | Sequence[DetectorLike] | None = None,
    threshold: float | None = None,
    device: str = "auto",
) -> Plan:
    """Trains on a sample of one camera's video, and measures which settings keep the detector's answers.

    Args:
        max_loss: How much accuracy may be traded for speed, from 0 to 1.
        budget_s: The most time to take, once the detector is loaded. By default 4 to 13 minutes, by the length
            of the video.
        scene: Crossings of its lines are scored too.
        truth: A file of true tracks or counts of one video, to score by in place of the reference.
        metric: Scores in place of the reference: `metric(points, file, from_s, until_s)` gives 0 to 1.
        resolution: Holds frames at this size, such as "1280x736".
        preset: The methods to search: "all", or only those of "otif", "pack-and-detect",
            "resolution-and-rate" or "skip-empty-frames".
        retime: A plan whose models are kept. The window sizes and the curve are measured again here.
            Its detectors and its threshold are the defaults.
        detector: One detector, or a sequence to choose among. The first is the reference: it labels the
            sample, the others are scored against it, and it audits the extraction.
        threshold: Fixes the threshold of every detector. By default each uses its recipe's.

    The other arguments are those of `extract`.
    """
    from otif.tuning.modules import PRESETS
    from otif.tuning.search import Brief, search

    if not 0 <= max_loss <= 1:
        raise UsageError(f"The allowed loss is a share from 0 to 1, such as 0.05, not {max_loss:g}.")
    if budget_s is not None and not MIN_BUDGET_S <= budget_s < math.inf:
        raise UsageError(f"The budget is in seconds, {MIN_BUDGET_S:g} or more, not {budget_s:g}.")
    if preset not in PRESETS:
        raise UsageError(f"Unknown preset {preset!r}; choose from {', '.join(PRESETS)}.")
    detectors, threshold = parse_detectors(detector), validate_threshold(threshold)
    size = parse_resolution(resolution, None)
    goal = _goal(scene, truth, metric)
    if trained := as_plan(retime):
        detectors, threshold = detectors or trained.detectors, threshold or trained.findings.threshold

    clips, unreadable = open_clips(videos, from_s, until_s)
    if trained:
        check_plan_fits(trained, clips)
    if truth is not None and len(clips) > 1:
        raise UsageError(f"A truth file is of one video, but {len(clips)} were given.")
    goal = replace(goal, clock=read_name(PurePosixPath(clips[0].video.name)).clock)
    _check_one_camera(clips)
    selected_device = choose_device(device)
    detectors = detectors or (resolve_detector(None),)
    base = Setting(detector=detectors[0], resolution=size, threshold=threshold)
    load = partial(load_detectors, detectors, get_plan_digest(trained))
    rig = make_rig(base, classes, selected_device, trained, load)
    budget_s = budget_s or default_budget_s(total_duration_s(clips))
    plan = search(rig, Brief(base, PRESETS[preset], goal, max_loss, budget_s, trained), clips)
    return replace(plan, findings=plan.findings.but(unreadable_inputs=len(unreadable)))


def plan_if_it_pays(
    clips: Sequence[Clip],
    classes: Sequence[str] | None,
    base: Setting,
    device: str,
    load: Callable[[], DetectorModel],
) -> Plan | None:
    """Tunes for one camera's clips, if tuning and then extracting is quicker than extracting with `base`."""
    if (video_s := total_duration_s(clips)) < _LEAST_VIDEO_TO_TUNE_S:
        return None
    rig, budget_s = make_rig(base, classes, device, None, load), default_budget_s(video_s)
    frames = video_s * min(1 / base.sampling.gap_s, clips[0].video.stated_fps)
    untuned_s = frames * detector_frame_s(rig, base, clips[0].video.size)
    if budget_s >= (1 - _TUNED_SHARE_OF_TIME) * untuned_s:
        return None
    from otif.tuning.modules import PRESETS
    from otif.tuning.scoring import Goal
    from otif.tuning.search import Brief, search

    log.info(
        "Tuning first, for at most %.0f minutes: with no plan this would take about %.0f. --plan none skips this.",
        budget_s / 60,
        untuned_s / 60,
    )
    try:
        return search(rig, Brief(base, PRESETS["all"], Goal(), DEFAULT_MAX_LOSS, budget_s), clips)
    except (TooLittleVideo, VideoError) as error:
        log.warning("Going on with no plan. %s", error)
        return None


def _goal(
    scene: "Scene | str | PathLike[str] | None", truth: str | PathLike[str] | None, metric: "Metric | None"
) -> "Goal":
    from otif.records.scene import Scene
    from otif.store.truth import TrueCounts, read_truth
    from otif.tuning.scoring import Goal

    if truth is not None and metric is not None:
        raise UsageError("Give a truth file or a metric, not both.")
    labels = None if truth is None else read_truth(truth)
    if isinstance(labels, TrueCounts) and scene is None:
        raise UsageError("Counts are of a scene's lines or movements, so --truth with counts needs --scene.")
    return Goal(scene if scene is None or isinstance(scene, Scene) else Scene.load(scene), labels, metric)


def _check_one_camera(clips: list[Clip]) -> None:
    """By frame size, and by the pictures of files whose names do not show them to be of one camera."""
    first = clips[0].video
    for video in (clip.video for clip in clips if clip.video.size != first.size):
        raise UsageError(
            f"A plan is for one camera, but {first.name} is {first.size} and {video.name} is {video.size}."
        )
    cameras = find_cameras([clip for clip in clips if clip.duration_s] or clips[:1])
    compared = cameras[:: math.ceil(len(cameras) / _MOST_CAMERAS_COMPARED)]
    if len(compared) > 1 and len(places := sort_by_place(compared)) > 1:
        one, other = (place[0].clips[0].video.name for place in places[:2])
        raise UsageError(
            f"A plan is for one camera, but {one} and {other} show different places; tune each by itself."
        )
