"""A plan's models, each trained on the reference's own tracks when the search first reaches it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np

from otif.detect.camera import PATCHES_PER_CELL
from otif.detect.close_ups import CloseUps
from otif.detect.proxy import proxy_resolutions
from otif.learn.labelled import Labelled
from otif.pipeline.clip import Clip, total_duration_s
from otif.pipeline.rig import Rig
from otif.records.boxes import areas, scaled
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.records.sampling import Sampling
from otif.records.setting import PATHS_MODEL, TRACKER_MODEL, Camera, Setting
from otif.store.plan import Plan
from otif.tuning.budget import CAMERA_MODELS_SHARE, OTHER_MODEL_SHARE, Budget
from otif.tuning.confusions import usual_confusions
from otif.tuning.labels import labelled_pictures
from otif.tuning.proxies import proxy_name
from otif.tuning.runner import Runner

log = logging.getLogger(__name__)

_PROXY_PICTURES = 400
_CAMERA_PICTURES_BYTES = 600 << 20
# A camera model must hold on the cheapest pictures too.
_DECODINGS = (Sampling(), Sampling(drop_b_frames=True, skip_loop_filter=True))
_PATCHES_PX = (4, 6, 8)
_CAMERA_SIZES = 2
_STEPS_A_PICTURE, _LEAST_STEPS = 6, 3000
_SMALL_OBJECT_QUANTILE = 0.1
_CELLS_ACROSS_A_SMALL_OBJECT = 1.25


class Trainer:
    """Adds models to `rig.models`."""

    def __init__(
        self, rig: Rig, clips: Sequence[Clip], teacher: Setting, budget: Budget, trained: Plan | None
    ) -> None:
        """With a plan that is `trained` already, only its models are offered."""
        self.clips, self.teacher = clips, teacher
        self._rig, self._budget, self._trained = rig, budget, trained
        self._frame_size = clips[0].video.size

    @cached_property
    def tracks(self) -> list[TrackPoints]:
        log.info("Labelling %.0f s of video.", total_duration_s(self.clips))
        return Runner(self._rig, self.clips).tracks(self.teacher)

    @cached_property
    def cameras(self) -> Sequence[Camera]:
        """The finest first. Sizes whose cells are too coarse for this camera's small objects are not trained."""
        resolution = self._rig.resolution(self.teacher, self._frame_size)
        if self._trained:
            settings = (
                trial.setting for trial in self._trained.curve if trial.setting.resolution == resolution
            )
            by_size = {setting.camera.patch_px: setting.camera for setting in settings if setting.camera}
            return [by_size[patch_px] for patch_px in sorted(by_size)]
        if not self._may_train():
            return ()
        sample = self._labelled(
            resolution, _CAMERA_PICTURES_BYTES // (3 * resolution.width * resolution.height), *_DECODINGS
        )
        if not sample.travelling.any():
            return ()
        from otif.learn.camera import train_camera_models

        small_px = np.quantile(
            np.sqrt(areas(sample.objects.boxes[sample.travelling])), _SMALL_OBJECT_QUANTILE
        )
        most_px = max(small_px / (_CELLS_ACROSS_A_SMALL_OBJECT * PATCHES_PER_CELL), _PATCHES_PX[0])
        patches_px = [patch_px for patch_px in _PATCHES_PX if patch_px <= most_px][-_CAMERA_SIZES:]
        log.info("Training camera models on %d pictures.", len(sample.pictures))
        confusions = usual_confusions(CloseUps(self._rig.detector(self.teacher), resolution), sample)
        seen, labels = np.unique(sample.objects.labels, return_inverse=True)
        sample = replace(sample, objects=replace(sample.objects, labels=labels.astype(np.int32)))
        steps = max(_LEAST_STEPS, _STEPS_A_PICTURE * len(sample.pictures))
        with _one_thread():
            models = train_camera_models(
                sample,
                patches_px,
                steps,
                self._budget.part_s(CAMERA_MODELS_SHARE),
                self._rig.device.torch_device,
            )
        classes = tuple(self._rig.classes[label] for label in seen)
        cameras = [
            Camera(model=f"camera-{px}.onnx", patch_px=px, classes=classes, confusions=confusions)
            for px in patches_px
        ]
        self._rig.models.update(zip((camera.model for camera in cameras), models, strict=True))
        return cameras

    @cached_property
    def has_proxies(self) -> bool:
        resolutions = proxy_resolutions(self._frame_size)
        if self._may_train():
            from otif.learn.proxy import train_proxies

            sample = self._labelled(resolutions[0], _PROXY_PICTURES)
            if len(sample.objects):
                log.info("Training the proxy at %d resolutions.", len(resolutions))
                shares = scaled(sample.objects.boxes, resolutions[0], (1, 1))
                device, seconds = self._rig.device.torch_device, self._budget.part_s(OTHER_MODEL_SHARE)
                with _one_thread():
                    proxies = train_proxies(
                        sample.pictures, sample.objects.frame, shares, resolutions, seconds, device
                    )
                    self._rig.models.update(zip(map(proxy_name, resolutions), proxies, strict=True))
        return proxy_name(resolutions[0]) in self._rig.models

    @cached_property
    def has_tracker(self) -> bool:
        if self._may_train():
            from otif.learn.tracker import train_tracker

            log.info("Training the recurrent tracker.")
            with _one_thread():
                seconds = self._budget.part_s(OTHER_MODEL_SHARE)
                self._rig.models[TRACKER_MODEL] = train_tracker(
                    self.tracks, self._frame_size, seconds=seconds
                )
        return TRACKER_MODEL in self._rig.models

    @cached_property
    def has_paths(self) -> bool:
        if self._may_train():
            from otif.learn.paths import learn_paths

            if len(paths := learn_paths(self.tracks, self._frame_size)):
                self._rig.models[PATHS_MODEL] = paths.to_bytes()
        return PATHS_MODEL in self._rig.models

    def _may_train(self) -> bool:
        return not self._trained and self._budget.allows_training

    def _labelled(self, size: Size, most: int, *decodings: Sampling) -> Labelled:
        return labelled_pictures(
            self.clips, self.tracks, self._rig.threshold(self.teacher), size, most, decodings or [Sampling()]
        )


@contextmanager
def _one_thread() -> Iterator[None]:
    """On networks this small more threads gain little, and on a busy machine they spin and lose tenfold."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
