"""Validates and resolves the `detector` and `threshold` arguments that all entry points share."""

from collections.abc import Sequence
from numbers import Real
from os import PathLike, fspath
from pathlib import Path, PureWindowsPath

from otif.detect.model import DetectorModel
from otif.detect.model_group import group_detectors
from otif.learn import detectors
from otif.learn.recipe_versions import ORIGINAL_VERSION
from otif.pipeline.rig import Rig
from otif.records.errors import UsageError
from otif.records.setting import Setting
from otif.store.plan import Plan

DetectorLike = str | PathLike[str]


def validate_threshold(threshold: object) -> float | None:
    """Return `threshold` as a float, or None if it is None.

    Raises:
        UsageError: `threshold` is not a number in the open interval (0, 1).
    """
    if threshold is None:
        return None
    message = f"The threshold must be a number above 0 and below 1, not {threshold!r}"
    if not isinstance(threshold, Real):
        raise UsageError(f"{message}.")
    if not 0 < (value := float(threshold)) < 1:
        raise UsageError(f"{message}; did you mean {value / 100:g}?" if 1 < value < 100 else f"{message}.")
    return value


def check_plan_threshold(rig: Rig, setting: Setting, threshold: float | None) -> None:
    """Reject a `threshold` that differs from that of a plan's `setting`, whose models were trained with it."""
    if threshold not in (None, plan_threshold := rig.threshold(setting)):
        raise UsageError(
            f"The plan was tuned with threshold {plan_threshold:g}, not {threshold:g}; "
            "give the threshold to `otif tune`."
        )


def parse_detectors(detector: DetectorLike | Sequence[DetectorLike] | None) -> tuple[str, ...]:
    """Return the distinct names in `detector`. Paths become absolute, so a plan works from any directory."""
    if detector is None:
        return ()
    entries = detector if isinstance(detector, Sequence) and not isinstance(detector, str) else [detector]
    if not entries or not all(isinstance(entry, str | PathLike) for entry in entries):
        raise UsageError(f"A detector is the name of a recipe or the path of a file, not {detector!r}.")
    names = (fspath(entry) for entry in entries)
    return tuple(
        dict.fromkeys(
            str(Path(name).resolve()) if detectors.is_detector_file(name) else name for name in names
        )
    )


def parse_detector(detector: DetectorLike | Sequence[DetectorLike] | None) -> str | None:
    """Return the only name in `detector`, or None if it is None."""
    if len(names := parse_detectors(detector)) > 1:
        raise UsageError(f"Expected one detector, not {len(names)}; `otif tune` chooses among several.")
    return names[0] if names else None


def resolve_detector(name: str | None) -> str:
    """Return `name`, or the default detector if it is None. Resolving the default may download it."""
    return detectors.resolve_default_detector() if name is None else name


def load_detectors(names: Sequence[str], run_digest: str | None = None) -> DetectorModel:
    """Load `names` as one model, with the first as the reference detector. See `load_detector` for `run_digest`."""
    reference = detectors.load_detector(names[0], run_digest)
    return group_detectors(reference, {name: detectors.load_detector(name) for name in names[1:]})


def get_plan_digest(plan: Plan | None) -> str | None:
    """Return the `run_digest` that loads the reference detector of `plan` with the defaults it was tuned with."""
    return (plan.findings.detector_digest or ORIGINAL_VERSION) if plan else None


def is_missing_file(name: str) -> bool:
    return detectors.is_detector_file(name) and not Path(name).exists()


def relocate_detectors(setting: Setting, new_name: str | None) -> Setting:
    """Return `setting` with `new_name` in place of a detector file that no longer exists.

    If both of its detector files are missing, each is looked up by file name in the directory of `new_name`.
    """
    missing_names = [name for name in setting.detectors if is_missing_file(name)]
    if new_name is None or new_name in setting.detectors:
        return setting
    if len(missing_names) == 1:
        return setting.rename_detectors({missing_names[0]: new_name})
    paths = {name: Path(new_name).parent / PureWindowsPath(name).name for name in missing_names}
    if len(set(paths.values())) < len(paths):
        raise UsageError(f"Cannot relocate {' and '.join(paths)}: they have the same file name.")
    return setting.rename_detectors({name: str(path) for name, path in paths.items()})
