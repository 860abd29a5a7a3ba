"""From video to a run."""

import hashlib
import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from importlib.util import find_spec
from os import PathLike

from otif import __version__
from otif.api.bundle import read_configuration
from otif.api.camera_plans import methods, settle_plans
from otif.api.deleted import with_deleted
from otif.api.detector_options import DetectorLike, check_plan_threshold, parse_detector, validate_threshold
from otif.api.inputs import (
    PlanLike,
    check_plan_fits,
    check_range_has_frames,
    make_rig,
    open_clips,
    parse_resolution,
)
from otif.api.job_setting import Loader, PreparedJob, SettingRequest, prepare_job
from otif.api.tracks import Scratch, Tracks
from otif.api.tracks import open as open_run
from otif.pipeline.archive import Archive, Method, indexed, with_lengths
from otif.pipeline.cameras import Camera, find_cameras
from otif.pipeline.clip import Clip, total_duration_s
from otif.pipeline.loop import Advance
from otif.pipeline.rig import Rig
from otif.pipeline.workers import LocalWorkers, Workers
from otif.records.clocks import as_clock
from otif.records.errors import OtifError, VideoError
from otif.records.intervals import total_s
from otif.records.scene import zone_named
from otif.records.setting import Setting
from otif.runtime.device import DEVICES, choose_device
from otif.store.commits import IndexFiles, SpanFiles
from otif.store.folder import Folder, as_folder
from otif.store.manifest import Input, Job, Manifest, describe_problems
from otif.store.plan import Plan
from otif.store.run import check_run_directory, claim_run, read_manifests
from otif.video.files import Inputs, as_list
from otif.video.source import DeletedSource, Source

log = logging.getLogger(__name__)

Progress = Callable[[float, float], None]


def extract(
    videos: Inputs,
    out: str | PathLike[str] | None = None,
    *,
    plan: PlanLike | None = "auto",
    classes: Sequence[str] | None = None,
    from_s: float = 0.0,
    until_s: float | None = None,
    gap: int | None = None,
    resolution: str | tuple[int, int] | None = None,
    detector: DetectorLike | None = None,
    threshold: float | None = None,
    device: str = "auto",
    camera: str | None = None,
    start: datetime | str | None = None,
    timezone: str | None = None,
    fps: float | None = None,
    ray: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Tracks:
    """Finds the tracks in files or folders of video, on a disk or in object storage.

    Args:
        out: The run's folder. The same call carries on an interrupted run, or adds new files to a finished
            one. Without it the run is temporary, and lasts as long as the result.
        plan: What `tune` gave, its file, or a bundle. "auto" tunes each camera where that saves time, unless
            `gap` or `resolution` is given. With "none" or None, the detector sees whole frames every 0.2 s.
        classes: By default the plan's, or the road users.
        from_s, until_s: The part of each file to read, in seconds from its first frame.
        gap: Look at every `gap`-th frame.
        resolution: The size that frames are scaled to; not with a plan.
        detector: A recipe's name, or an ONNX or recipe file. By default that of `plan`, or of the run in
            `out` that is resumed, or else the default detector.
        threshold: The minimum score of a detection that starts a track, above 0 and below 1. By default that
            of `plan`, or of the run in `out` that is resumed, or else the recipe's. A plan accepts only its own.
        device: "auto", "cpu" or "cuda".
        camera: The camera of every file, in which {folder} and {name} stand for the file's. By default, or
            with "auto", files are one camera's if their paths differ only in the clock.
        start: The clock at each camera's first frame. Files with no clock in their names follow each other.
        timezone: Where the clocks in the names are, such as "Europe/Berlin".
        fps: The rate of files that have no timestamps.
        ray: The address of a Ray cluster that detects the spans, or "local" to start one.
        overwrite: Replace a finished run in `out`, or one of other inputs or settings.
        progress: Called with the seconds of video done and in all, from worker threads. Neither counts
            what an earlier call did.

    An input that cannot be read is logged and listed in `Tracks.unreadable`; if none can, `VideoError` is raised.
    """
    started_s = time.perf_counter()
    tunes = plan == "auto" and gap is None and resolution is None
    configuration = read_configuration(None if plan == "auto" else plan)
    given = configuration.plan if configuration else None
    keeps_plans = tunes or bool(given)
    request = SettingRequest(
        configuration,
        parse_detector(detector),
        validate_threshold(threshold),
        gap,
        parse_resolution(resolution, given),
    )
    told = {"camera": camera, "start": as_clock(start), "timezone": timezone and zone_named(timezone).key}
    if ray and not find_spec("ray"):
        raise OtifError("Ray is not installed; install otif with its extra `ray`.")
    scratch = Scratch() if out is None else None
    folder = as_folder(scratch.path if scratch else out or "")
    manifests = read_manifests(folder)
    earlier = None if overwrite else manifests[1]
    clips, unreadable = _open_clips(as_list(videos), from_s, until_s, fps, folder, earlier)
    check_range_has_frames(clips)
    if given:
        check_plan_fits(given, clips, at_any_size=True)
    check_run_directory(folder)
    local_device = choose_device("cpu" if ray and device in DEVICES else device)

    def prepare(setting: Setting, load: Loader) -> PreparedJob:
        rig = make_rig(setting, classes, local_device, given, load)
        job = _job(rig, setting, from_s, until_s, fps)
        return PreparedJob(setting, load, rig, _started(job, clips, unreadable))

    setting, load, rig, started = prepare_job(request, prepare, manifests, overwrite, keeps_plans)
    if given:
        check_plan_threshold(rig, setting, request.threshold)

    def tune(of_one_place: list[Clip]) -> Plan | None:
        from otif.api.tune import plan_if_it_pays

        present = [clip for clip in of_one_place if not isinstance(clip.video.source, DeletedSource)]
        here = "auto" if ray and device == "cuda" else device
        return plan_if_it_pays(present, rig.wanted, setting, here, load) if present else None

    with ExitStack() as stack:
        claim = stack.enter_context(claim_run(folder, started, overwrite, keeps_plans))
        workers_for, engine = _workers(stack, ray, rig, load, device)
        told = {key: value or getattr(claim.earlier, key, None) for key, value in told.items()}
        started = started.but(engine=engine, **told)
        commits, indexes = SpanFiles(folder, rig.classes), IndexFiles(folder)
        asked = Method(rig, setting, workers_for(rig))
        with_index = partial(indexed, indexes=indexes, workers=asked.workers)
        clips = with_lengths(clips, indexes, asked.workers)
        cameras = _cameras(clips, started, unreadable)
        noted = settle_plans(claim, started, cameras, given, tune if tunes else None, with_index)
        method_of = methods(claim, noted, asked, given, workers_for)

        with claim.write_tracks(noted) as writer:
            archive = Archive(cameras, method_of, commits, indexes, writer, _counter(clips, progress))
            archive.read()
        before_plan = {entry.path for entry in noted.inputs if entry.before_plan}
        read = (
            entry.but(before_plan=True) if entry.path in before_plan else entry for entry in archive.inputs
        )
        inputs = (*read, *(entry for entry in started.inputs if entry.error))
        elapsed_s = time.perf_counter() - started_s
        claim.finish(
            noted.but(complete=True, inputs=inputs, track_count=writer.track_count, elapsed_s=elapsed_s)
        )
        commits.remove_unused()
        indexes.remove_unused()
    _report(archive.inputs)
    return Tracks(scratch.path, scratch) if scratch else open_run(out or "")


def _open_clips(
    videos: Inputs,
    from_s: float,
    until_s: float | None,
    fps: float | None,
    folder: Folder,
    earlier: Manifest | None,
) -> tuple[list[Clip], dict[Source, VideoError]]:
    """With the help of what the run knows of them, if it is carried on."""
    if earlier is None:
        return open_clips(videos, from_s, until_s, fps)
    indexes = IndexFiles(folder)
    return with_deleted(videos, *open_clips(videos, from_s, until_s, fps, indexes), earlier, indexes)


def _workers(
    stack: ExitStack, ray: str | None, rig: Rig, load: Loader, device: str
) -> tuple[Callable[[Rig], Workers], dict[str, str]]:
    """What gives a rig its workers, and what they run on."""
    if not ray:
        return LocalWorkers, rig.device.runtime.describe()
    from otif.pipeline.ray_cluster import RayWorkers, open_cluster

    cluster = stack.enter_context(open_cluster(ray, load, rig.model.digest, device))
    return partial(RayWorkers, cluster), cluster.describe()


def _job(rig: Rig, setting: Setting, from_s: float, until_s: float | None, fps: float | None) -> Job:
    return Job(
        classes=rig.wanted,
        setting=setting,
        detector_digest=rig.model.digest,
        model_digests={name: hashlib.sha256(rig.models[name]).hexdigest() for name in setting.models},
        from_s=from_s,
        until_s=None if until_s == float("inf") else until_s,
        fps=fps,
    )


def _started(job: Job, clips: Sequence[Clip], unreadable: dict[Source, VideoError]) -> Manifest:
    waiting = (Input(path=clip.video.source.location, frame_size=clip.video.size) for clip in clips)
    failed = (Input(path=source.location, error=str(error)) for source, error in unreadable.items())
    return Manifest(otif_version=__version__, complete=False, job=job, engine={}, inputs=(*waiting, *failed))


def _cameras(clips: Sequence[Clip], told: Manifest, unreadable: dict[Source, VideoError]) -> list[Camera]:
    cameras = find_cameras(
        clips,
        None if told.camera == "auto" else told.camera,
        told.start,
        zone_named(told.timezone) if told.timezone else None,
        [source.name for source in unreadable],
    )
    if len(cameras) > 1:
        names = ", ".join(camera.name for camera in cameras[:5]) + " and more" * (len(cameras) > 5)
        log.info("The files are of %d cameras (%s); if that is wrong, give --camera.", len(cameras), names)
    return cameras


def _counter(clips: Sequence[Clip], progress: Progress | None) -> Advance:
    """What needs no work comes off the whole, so that the rate and the time left stay true."""
    if progress is None:
        return lambda video_s, is_spared: None
    whole_s = total_duration_s(clips)
    done_s, lock = 0.0, threading.Lock()

    def advance(video_s: float, is_spared: bool) -> None:
        nonlocal done_s, whole_s
        with lock:
            if is_spared:
                whole_s -= video_s
            else:
                done_s += video_s
            progress(done_s, max(done_s, whole_s))

    return advance


def _report(inputs: Sequence[Input]) -> None:
    for message in describe_problems(inputs):
        log.warning("%s", message)
    if repeats := [entry for entry in inputs if entry.repeated_s]:
        log.warning(
            "By their clocks, files of one camera overlap for %.1f s in all, first in %s; that time counts once.",
            sum(total_s(entry.repeated_s) for entry in repeats),
            repeats[0].path,
        )
