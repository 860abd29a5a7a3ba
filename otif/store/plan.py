"""What tuning gives, and its file: a ZIP of JSON, ONNX and arrays."""

import tempfile
import zipfile
import zlib
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from otif.records.errors import OtifError, UsageError
from otif.records.frames import Size
from otif.records.record import CheckedSize, Record, Share, cause_of
from otif.records.setting import Setting, is_unset
from otif.store.files import replacing, writing
from otif.store.versions import parse_stored

MAX_PLAN_BYTES = 1 << 30
_HEAD = "plan.json"


class Trial(Record):
    """A setting, as measured on clips that nothing was trained on."""

    setting: Setting
    cost: PositiveFloat
    """Seconds of work for each second of video."""
    accuracy: Share
    """1 less the share of objects that it loses, beyond what the detector loses against itself."""


class Findings(Record):
    format: Literal["otif-plan"] = "otif-plan"
    version: Literal[1] = 1
    classes: tuple[str, ...] = Field(min_length=1)
    frame_size: CheckedSize
    curve: tuple[Trial, ...]
    """From the slowest to the fastest."""
    chosen: NonNegativeInt
    max_loss: Share
    events: NonNegativeInt
    """How many moving objects the accuracies rest on."""
    is_provisional: bool = False
    """Whether they are too few to show that the chosen setting is within `max_loss`."""
    unreadable_inputs: NonNegativeInt = 0
    machine: dict[str, str]
    """The runtime and device that the times hold for."""
    detectors: tuple[str, ...] = Field(default=(), exclude_if=is_unset)
    """The detectors that were compared, the reference detector first. Empty if there was only one."""
    threshold: Share | None = Field(default=None, exclude_if=is_unset)
    """The threshold that the user specified for tuning, if any."""
    detector_digest: str | None = Field(default=None, exclude_if=is_unset)
    """Identifies the reference detector that was tuned. None in a plan of version 0.1.0."""

    @model_validator(mode="after")
    def _chosen_exists(self) -> Self:
        if self.chosen >= len(self.curve):
            raise ValueError("the chosen point is not on the curve")
        return self


@dataclass(frozen=True)
class Plan:
    """The models trained for one camera, the curve of settings, and the chosen one."""

    findings: Findings
    models: dict[str, bytes]

    @property
    def curve(self) -> tuple[Trial, ...]:
        return self.findings.curve

    @property
    def setting(self) -> Setting:
        return self.curve[self.findings.chosen].setting

    @property
    def detectors(self) -> tuple[str, ...]:
        """Every detector that the plan was tuned with, the reference detector first."""
        return self.findings.detectors or self.setting.detectors

    @property
    def frame_size(self) -> Size:
        return self.findings.frame_size

    def choose(self, point: int) -> Self:
        """The same plan at another point of its curve, counted from 0."""
        if not 0 <= point < len(self.curve):
            raise UsageError(f"The plan has points 0 to {len(self.curve) - 1}, not {point}.")
        return replace(self, findings=self.findings.but(chosen=point))

    def save(self, path: str | PathLike[str]) -> None:
        with replacing(Path(path)) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(_HEAD, self.findings.model_dump_json(indent=2))
            for name, content in self.models.items():
                archive.writestr(name, content)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_PLAN_BYTES:
                    raise ValueError(f"it unpacks to more than {MAX_PLAN_BYTES >> 20} MiB")
                models = {name: archive.read(name) for name in archive.namelist()}
            if _HEAD not in models:
                raise ValueError(f"it has no {_HEAD}")
            findings = parse_stored(Findings, models.pop(_HEAD), Path(path))
            for name in {name for trial in findings.curve for name in trial.setting.models} - set(models):
                raise ValueError(f"it lacks the model {name}")
        except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise OtifError(f"Cannot read {path} as a plan ({cause_of(error)}).") from None
        return cls(findings, models)

    def __repr__(self) -> str:
        return f"<otif.Plan for {self.frame_size}: {self.setting.summary()}>"


def check_plan_can_be_saved(path: Path) -> None:
    """Finds out before minutes of tuning, and keeps a slip of the hand from replacing a video."""
    if path.exists():
        try:
            Plan.load(path)
        except OtifError:
            raise UsageError(f"{path} exists and is not a plan; choose another name.") from None
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
