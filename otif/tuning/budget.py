"""How long tuning may take, and what that time is spent on."""

from dataclasses import dataclass, field

from otif.pipeline.rig import Rig
from otif.records.frames import Size
from otif.records.setting import Setting
from otif.tuning.clock import better_of_two_s, wall_s

MIN_BUDGET_S = 10.0
_SHORT_VIDEO_BUDGET_S, _DAY_BUDGET_S = 240.0, 780.0
_SHORT_VIDEO_S = 1800.0

LABELLING_SHARE = 0.3
DECODING_SHARE = 0.35
CAMERA_MODELS_SHARE = 0.35
OTHER_MODEL_SHARE = 0.2
_RESERVE_SHARE = 0.08
"""For the trial that is under way, and for writing the plan."""
_MOST_OF_WHAT_IS_LEFT = 0.8
"""A model is of no use unless there is time to try it."""
_LEAST_TO_TRAIN_S = 20.0
"""Loading PyTorch and exporting take half of this."""


def default_budget_s(video_s: float) -> float:
    """It grows with the cube root of the video's length."""
    return min(_SHORT_VIDEO_BUDGET_S * max(video_s / _SHORT_VIDEO_S, 1) ** (1 / 3), _DAY_BUDGET_S)


@dataclass(frozen=True)
class Budget:
    total_s: float
    started_s: float = field(default_factory=wall_s)

    @property
    def left_s(self) -> float:
        return self.started_s + (1 - _RESERVE_SHARE) * self.total_s - wall_s()

    @property
    def allows_training(self) -> bool:
        return self.left_s > max(OTHER_MODEL_SHARE * self.total_s, _LEAST_TO_TRAIN_S)

    def part_s(self, share: float) -> float:
        return min(share * self.total_s, _MOST_OF_WHAT_IS_LEFT * self.left_s)


def detector_frame_s(rig: Rig, setting: Setting, frame_size: Size) -> float:
    """The detector's time for a whole frame, with the device kept busy."""
    runtime, detector = rig.device.runtime, rig.detector(setting)
    pixels = runtime.blank(runtime.batch, rig.resolution(setting, frame_size))
    return better_of_two_s(lambda: detector.detect(pixels)) / runtime.batch
