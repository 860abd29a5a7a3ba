"""The record of what a run holds and how it was made."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field

from otif.records.audit import Audit
from otif.records.errors import OtifError
from otif.records.frames import Size
from otif.records.intervals import Interval, total_s
from otif.records.record import Record, cause_of
from otif.records.setting import Setting
from otif.records.view import Shift
from otif.store.folder import Folder, LocalFolder, as_folder
from otif.store.versions import parse_stored

MANIFEST = "manifest.json"
_DETECTOR_FAILURE_PREFIX = "The detector found nothing in"


class Job(Record):
    """All that decides the tracks of a video. One run never mixes two jobs."""

    classes: tuple[str, ...]
    setting: Setting | None = None
    """As asked for; a camera with a plan has that plan's. Imported tracks have none."""
    detector_digest: str = ""
    model_digests: dict[str, str] = {}
    from_s: float = 0.0
    until_s: float | None = None
    fps: float | None = None
    """Of files that have no timestamps."""


class KeptPlan(Record):
    file: str = Field(pattern=r"^plans/\w+\.plan$")
    """In the run's folder."""
    setting: Setting


def storable(text: str) -> str:
    """A file's name need not be valid Unicode, but JSON must be."""
    return text.encode("utf-8", "backslashreplace").decode()


Text = Annotated[str, BeforeValidator(storable)]


class Input(Record):
    path: Text
    error: Text | None = None
    """Why some or all of it could not be read, or that the detector failed in it and found no object."""
    camera: Text = ""
    before_plan: bool = False
    """Whether it was read by the detector alone, before its camera had a plan."""
    clock: datetime | None = None
    """At its first frame. Without a zone it is the wall clock, as in a file's name."""
    offset_s: float = 0.0
    """Where its first frame lies on its camera's timeline, which runs on through changes of the wall clock."""
    frame_size: Size | None = None
    resolution: Size | None = None
    """The size that its frames were scaled to."""
    frame_count: int = 0
    duration_s: float = 0.0
    frames_looked_at: int = 0
    covered_s: tuple[Interval, ...] = ()
    missing_s: tuple[Interval, ...] = ()
    """Asked for, but damaged or absent."""
    unusable_s: tuple[Interval, ...] = ()
    """Black, blinded, frozen or in `undetected_s`, and so not covered."""
    undetected_s: tuple[Interval, ...] = ()
    """The detector found nothing, although objects moved in the camera's video."""
    idle_s: tuple[Interval, ...] = ()
    """Covered, but not decoded, since nothing moved."""
    repeated_s: tuple[Interval, ...] = ()
    """Not read, since an earlier file of the camera holds the same time."""
    shifts: tuple[Shift, ...] = ()
    audits: tuple[Audit, ...] = ()
    decoders: tuple[str, ...] = ()

    @property
    def problem(self) -> str | None:
        """A sentence for the user, if any of it was not seen."""
        return " ".join(describe_problems([self])) or None

    def describe_read_failure(self) -> str | None:
        """Return a sentence about the video that could not be read or decoded, if there is any."""
        if self.error and not self.error.startswith(_DETECTOR_FAILURE_PREFIX):
            return self.error
        if not self.missing_s:
            return None
        where = ", ".join(f"{start_s:.1f}-{end_s:.1f} s" for start_s, end_s in self.missing_s[:3])
        more = " and more" * (len(self.missing_s) > 3)
        lost_s = total_s(self.missing_s)
        return f"{self.path} is damaged or incomplete: {lost_s:.1f} s are missing or spoiled ({where}{more})."


def describe_detector_failure(source: str, uncovered_s: float | None = None) -> str:
    """Return the message for a detector that found nothing in `source`, at the cost of `uncovered_s`."""
    consequence = "that time is" if uncovered_s is None else f"{uncovered_s:.1f} s are"
    return (
        f"{_DETECTOR_FAILURE_PREFIX} {source}, although objects move in the camera's view, so {consequence} not "
        "covered. Try a lower threshold, or a detector that was trained for this view and these objects; for "
        "your own ONNX file, check the input normalisation and output layout in its recipe."
    )


def describe_problems(inputs: Sequence[Input]) -> list[str]:
    """Return a message for each of `inputs` that was not fully read, and one for all detector failures."""
    messages = [message for entry in inputs if (message := entry.describe_read_failure())]
    if failed := [entry for entry in inputs if entry.undetected_s]:
        first, other_count = failed[0], len(failed) - 1
        source = f"part of {first.path}" if first.covered_s else first.path
        if other_count:
            source += f" and in {other_count} more file{'s' * (other_count > 1)}"
        messages.append(describe_detector_failure(source, sum(total_s(e.undetected_s) for e in failed)))
    return messages


class Manifest(Record):
    format: Literal["otif-run"] = "otif-run"
    version: Literal[1] = 1
    otif_version: str
    complete: bool
    job: Job
    engine: dict[str, str]
    camera: Text | None = None
    start: datetime | None = None
    timezone: str | None = None
    """These three are as the user gave them, and hold for later calls that give none."""
    plans: dict[Text, KeptPlan] = {}
    """Of the cameras that have one."""
    track_count: int = 0
    elapsed_s: float = 0.0
    inputs: tuple[Input, ...]

    @property
    def covered_s(self) -> float:
        return sum(total_s(entry.covered_s) for entry in self.inputs)

    def plan_of(self, entry: Input) -> KeptPlan | None:
        return None if entry.before_plan else self.plans.get(entry.camera)

    @classmethod
    def load(cls, run: Path | Folder, name: str = MANIFEST) -> Self:
        folder = as_folder(run)
        try:
            return parse_stored(cls, folder.read(name), run)
        except (FileNotFoundError, NotADirectoryError):
            absent = isinstance(folder, LocalFolder) and not folder.path.exists()
            raise OtifError(
                f"{run} {'does not exist' if absent else f'is not a run: it has no {name}'}."
            ) from None
        except (OSError, ValueError) as error:
            raise OtifError(f"Cannot read {run}/{name} ({cause_of(error)}).") from None

    def save(self, run: Path | Folder, name: str = MANIFEST) -> None:
        """With a line for each input, which keeps a month of them small and readable."""
        head = self.model_dump_json(indent=2, exclude={"inputs"}).removesuffix("\n}")
        inputs = ",".join(f"\n    {entry.model_dump_json()}" for entry in self.inputs)
        as_folder(run).write(name, f'{head},\n  "inputs": [{inputs}\n  ]\n}}\n'.encode())
