"""The detector module's table: each candidate detector at each of its resolutions, with its time per frame."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from otif.pipeline.rig import Rig
from otif.records.errors import UsageError
from otif.records.frames import Size
from otif.records.setting import Setting
from otif.tuning.budget import detector_frame_s
from otif.tuning.resolutions import STEP, resolution_ladder


@dataclass(frozen=True)
class Candidate:
    """One detector of the search."""

    baseline: Setting
    """The detector on full frames at its initial resolution."""
    frame_s: float
    """The measured inference time per frame of `baseline`."""
    frame_times_s: dict[Size, float]
    """The estimated inference time per frame at each searchable resolution, in descending order."""


def measure_candidate(rig: Rig, baseline: Setting, frame_size: Size, is_resolution_fixed: bool) -> Candidate:
    """Time `baseline`, and extrapolate to lower resolutions by the pixel count of the detector's input."""
    model, initial = rig.get_model(baseline), rig.resolution(baseline, frame_size)
    try:
        frame_s = detector_frame_s(rig, baseline, frame_size)
    except UsageError as error:
        raise UsageError(f"Cannot tune {baseline.detector}. {error}") from None
    pixel_s = frame_s / math.prod(model.input_size(initial))
    ladder = () if is_resolution_fixed else resolution_ladder(model, frame_size)
    resolutions = [initial, *(size for size in ladder if math.prod(size) <= math.prod(initial))]
    return Candidate(
        baseline, frame_s, {size: pixel_s * math.prod(model.input_size(size)) for size in resolutions}
    )


def propose_detector_steps(candidates: Sequence[Candidate], setting: Setting) -> Iterator[Setting]:
    """Yield `setting` at its next lower resolution, then with each other detector that can be `STEP` faster.

    Each other detector gets the highest resolution at which it is that much faster.
    """
    assert setting.resolution
    current = next(candidate for candidate in candidates if candidate.baseline.detector == setting.detector)
    resolutions = list(current.frame_times_s)
    if setting.resolution in resolutions[:-1]:
        yield setting.but(resolution=resolutions[resolutions.index(setting.resolution) + 1])
    max_frame_s = (1 - STEP) * current.frame_times_s[setting.resolution]
    for other in candidates:
        faster_sizes = [size for size, frame_s in other.frame_times_s.items() if frame_s <= max_frame_s]
        if other is not current and faster_sizes:
            baseline = other.baseline
            yield setting.but(
                detector=baseline.detector, threshold=baseline.threshold, resolution=faster_sizes[0]
            )
