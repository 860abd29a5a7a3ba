"""One choice of every parameter of the loop."""

from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt

from otif.records.record import CheckedSize, Record, Share
from otif.records.sampling import Sampling

DEFAULT_DETECTOR = "detr-resnet-50"
"""The value of `Setting().detector`. Entry points call `resolve_default_detector` instead of relying on it."""
TRACKER_MODEL = "tracker.onnx"
PATHS_MODEL = "paths.npz"
LOOKS_MODEL = "looks.npz"


def is_unset(value: object) -> bool:
    """Select the optional fields to omit from JSON. A plan that uses none keeps its digest from otif 0.1.0."""
    return value is None or value == ()


class Camera(Record):
    """The tiny detector, distilled for one camera, that looks in place of the detector."""

    model: str
    """Its name among the plan's models."""
    patch_px: PositiveInt
    """The larger, the faster, and the larger the smallest object that it sees."""
    classes: tuple[str, ...]
    confusions: tuple[tuple[str, str], ...] = ()
    """Pairs of a class and what the detector often takes it for in a close-up."""
    threshold: Share = 0.5


class Proxy(Record):
    """The cell classifier that says where in a frame to look."""

    model: str
    """Its name among the plan's models."""
    resolution: CheckedSize
    threshold: Share


class Window(Record):
    """A size of crop, and the time that the detector was measured to take on one."""

    size: CheckedSize
    seconds: PositiveFloat


class Packing(Record):
    """How regions are packed on canvases."""

    method: Literal["across-frames", "pack-and-detect"] = "across-frames"
    """The first also looks where the setting's proxy points; the second takes no proxy."""
    anchor_gap: PositiveInt = 12
    """Of the frames that are looked at, one in this many is seen whole."""
    canvas: CheckedSize | None = None
    """By default it follows from the method, the detector and the resolution."""


PACK_AND_DETECT = Packing(method="pack-and-detect", anchor_gap=5)
"""As published."""


class Auditing(Record):
    """How the detector checks a fast setting."""

    resolution: CheckedSize
    """At which it checks, and does again what was wrong."""
    every_s: PositiveFloat = 60.0
    """It sees one whole frame in this time while all agrees."""
    detector: str | None = Field(default=None, exclude_if=is_unset)
    """The reference detector, if it is not `Setting.detector`."""
    threshold: Share | None = Field(default=None, exclude_if=is_unset)
    """The reference detector's threshold; by default its recipe's, regardless of `Setting.threshold`."""


class Setting(Record):
    detector: str = DEFAULT_DETECTOR
    """A recipe's name, or a path to an ONNX or recipe file."""
    resolution: CheckedSize | None = None
    """The size that frames are scaled to; by default it follows from each video's size."""
    threshold: Share | None = None
    """The score that can open a track; by default the recipe's."""
    sampling: Sampling = Sampling()
    camera: Camera | None = None
    proxy: Proxy | None = None
    windows: tuple[Window, ...] = ()
    """W, the whole frame first."""
    packing: Packing | None = None
    tracker: Literal["motion", "recurrent"] = "motion"
    refine: bool = False
    audit: Auditing | None = None

    @property
    def fallback(self) -> "Setting":
        """The setting that the audit compares with: the reference detector on full frames, at the default rate."""
        source = self.audit or self
        return Setting(
            detector=source.detector or self.detector,
            resolution=source.resolution,
            threshold=source.threshold,
        )

    @property
    def detectors(self) -> tuple[str, ...]:
        """The one or two detectors that the setting runs, the reference detector first."""
        return tuple(dict.fromkeys([self.fallback.detector, self.detector]))

    def rename_detectors(self, new_names: Mapping[str, str]) -> Self:
        """Return a copy in which each detector that is a key of `new_names` is replaced by its value."""
        audit = self.audit
        if audit and audit.detector and audit.detector in new_names:
            audit = audit.but(detector=new_names[audit.detector])
        return self.but(detector=new_names.get(self.detector, self.detector), audit=audit)

    @property
    def models(self) -> tuple[str, ...]:
        """The trained models that it needs from a plan."""
        needed = {
            TRACKER_MODEL: self.tracker == "recurrent",
            PATHS_MODEL: self.refine,
            LOOKS_MODEL: self.audit,
        }
        named = (stage.model for stage in (self.camera, self.proxy) if stage)
        return (*named, *(name for name in needed if needed[name]))

    def summary(self, other_detectors: Sequence[str] = ()) -> str:
        """Describe the setting in one line, with detector names that are unambiguous among `other_detectors`."""
        reference, detector = (
            _abbreviate_path(name, [*self.detectors, *other_detectors])
            for name in (self.fallback.detector, self.detector)
        )
        parts = [
            detector,
            "" if self.threshold is None else f"threshold {self.threshold:g}",
            str(self.resolution or "default resolution"),
            self.sampling.summary(),
            f"camera model ({self.camera.patch_px} px patches)" if self.camera else "",
            f"proxy {self.proxy.resolution}" if self.proxy else "",
            "windows " + " ".join(str(window.size) for window in self.windows) if self.windows else "",
            f"packed ({self.packing.method}, 1 in {self.packing.anchor_gap} whole)" if self.packing else "",
            f"{self.tracker} tracker",
            "refined" * self.refine,
            "audited" + f" by {reference}" * (reference != detector) if self.audit else "",
        ]
        return ", ".join(filter(None, parts))


def _abbreviate_path(path: str, other_paths: Sequence[str]) -> str:
    """Return the fewest trailing components of `path` that distinguish it from `other_paths`."""
    parts = PureWindowsPath(path).parts  # Splits at either kind of slash.
    other_parts = [PureWindowsPath(other).parts for other in other_paths if other != path]
    for count in range(1, len(parts)):
        if all(other[-count:] != parts[-count:] for other in other_parts):
            return "/".join(parts[-count:])
    return path
