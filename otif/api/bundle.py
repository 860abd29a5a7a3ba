"""A bundle: a directory with a detector and optionally a plan, from which a service runs with nothing else."""

import shutil
from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from otif.api.detector_options import (
    DetectorLike,
    check_plan_threshold,
    get_plan_digest,
    load_detectors,
    parse_detector,
    relocate_detectors,
    resolve_detector,
    validate_threshold,
)
from otif.api.inputs import PlanLike, as_plan, make_rig, parse_resolution
from otif.detect.model import DetectorModel
from otif.detect.model_group import group_detectors
from otif.records.classes import class_name
from otif.records.errors import OtifError, UsageError
from otif.records.frames import Size
from otif.records.recipe import Recipe
from otif.records.record import Record, cause_of
from otif.records.setting import Setting, is_unset
from otif.runtime.cache import file_digest
from otif.store.files import replacing
from otif.store.plan import Plan
from otif.store.versions import parse_stored

_HEAD = "bundle.json"
_PLAN = "camera.plan"
_NOMINAL_FRAME_SIZE = Size(1920, 1080)
"""Determines the input size that a bundle with no plan is exported for."""


class _BundledDetector(Record):
    recipe: Recipe
    detector_digest: str
    graphs: dict[str, Annotated[str, Field(pattern="^[0-9a-f]{64}$")]] = Field(min_length=1)
    """For each input size, the SHA-256 that names the detector's ONNX file."""


class _Head(_BundledDetector):
    """The inherited fields describe the reference detector."""

    format: Literal["otif-bundle"] = "otif-bundle"
    version: Literal[1] = 1
    alternative: _BundledDetector | None = Field(default=None, exclude_if=is_unset)
    """The chosen setting's detector, if it is not the reference detector."""
    setting: Setting | None = Field(default=None, exclude_if=is_unset)
    """Present if and only if the bundle has no plan."""


class Configuration(NamedTuple):
    """What a `plan` argument specifies."""

    plan: Plan | None
    """None for a bundle with no plan."""
    setting: Setting
    load: Callable[[], DetectorModel]
    """Loads the detectors of `setting`. It can be pickled."""


def write_bundle(
    plan: PlanLike | None,
    folder: str | PathLike[str],
    detector: DetectorLike | None = None,
    *,
    threshold: float | None = None,
    resolution: str | tuple[int, int] | None = None,
) -> None:
    """Write a bundle to `folder`, which must be new, empty or a bundle.

    Args:
        plan: Bundled with the detectors of its chosen setting. With None or "none", only `detector` is.
        detector: With a plan, the new path of its detector file. Otherwise the detector, or None for the default.
        threshold: For a bundle with no plan; by default the recipe's.
        resolution: For a bundle with no plan; by default it follows from each video's frame size.
    """
    name, threshold = parse_detector(detector), validate_threshold(threshold)
    directory = Path(folder)
    if (
        directory.exists()
        and not is_bundle(directory)
        and (not directory.is_dir() or any(directory.iterdir()))
    ):
        raise UsageError(f"{directory} exists and is not a bundle; choose another name.")
    configuration = read_configuration(plan, name)
    tuned = configuration.plan if configuration else None
    size = parse_resolution(resolution, tuned)
    if configuration is None:
        setting = Setting(detector=resolve_detector(name))
        configuration = Configuration(None, setting, partial(load_detectors, setting.detectors))
    setting = configuration.setting
    rig = make_rig(setting, None, "cpu", tuned, configuration.load)
    if tuned:
        check_plan_threshold(rig, setting, threshold)
    else:
        setting = setting.but(threshold=threshold or setting.threshold, resolution=size or setting.resolution)
        recipe = rig.model.recipe
        if recipe.export_per_size and not recipe.resolution:  # One graph must serve every frame size.
            setting = setting.but(resolution=rig.resolution(setting, _NOMINAL_FRAME_SIZE))

    inputs = rig.list_detector_inputs(setting, tuned.frame_size if tuned else _NOMINAL_FRAME_SIZE)
    reference, *alternatives = (
        _describe_detector(model, {size: owner.onnx(size) for owner, size in inputs if owner is model})
        for model in (rig.reference, *rig.alternatives.values())
    )
    head = _Head(
        **dict(reference), alternative=next(iter(alternatives), None), setting=None if tuned else setting
    )
    graphs = {_graph_file(directory, file_digest(path)): path for path in (m.onnx(s) for m, s in inputs)}
    # First, so that a bundle that was cut short can be written again. Opening it finds what it lacks.
    with replacing(directory / _HEAD) as file:
        file.write_text(head.model_dump_json(indent=2), "utf-8")
    for target, source in graphs.items():
        with replacing(target) as file:
            shutil.copyfile(source, file)
    if tuned:
        tuned.save(directory / _PLAN)
    else:
        (directory / _PLAN).unlink(missing_ok=True)
    for stale_graph in set(directory.glob(_graph_file(directory, "*").name)) - graphs.keys():
        stale_graph.unlink()


def is_bundle(plan: PlanLike) -> bool:
    return not isinstance(plan, Plan) and (Path(plan) / _HEAD).is_file()


def read_configuration(plan: PlanLike | None, moved_to: str | None = None) -> Configuration | None:
    """Read a plan, its file or a bundle. Return None if `plan` is None or "none".

    Args:
        moved_to: Replaces a plan's detector file that no longer exists. A bundle needs no such file.
    """
    if isinstance(plan, str | PathLike) and is_bundle(plan):
        return _read_bundle(Path(plan).absolute())
    if (tuned := as_plan(plan)) is None:
        return None
    setting = relocate_detectors(tuned.setting, moved_to)
    return Configuration(tuned, setting, partial(load_detectors, setting.detectors, get_plan_digest(tuned)))


def open_configuration(plan: PlanLike) -> Configuration:
    """Like `read_configuration`, but raise `UsageError` if `plan` is "none"."""
    if (configuration := read_configuration(plan)) is None:
        raise UsageError("This needs a plan or a bundle; write one with `otif tune` or `otif bundle`.")
    return configuration


def _graph_file(folder: Path, digest: str) -> Path:
    return folder / f"detector-{digest}.onnx"


def _describe_detector(model: DetectorModel, graphs: Mapping[Size, Path]) -> _BundledDetector:
    return _BundledDetector(
        recipe=model.recipe.but(onnx=model.recipe.onnx and Path(model.recipe.onnx).name),
        detector_digest=model.digest,
        graphs={str(size): file_digest(graph) for size, graph in graphs.items()},
    )


def _read_bundle(directory: Path) -> Configuration:
    try:
        head = parse_stored(_Head, (directory / _HEAD).read_bytes(), directory / _HEAD)
    except (OSError, ValueError) as error:
        raise _make_read_error(directory, error) from None
    if head.setting:
        return Configuration(None, head.setting, partial(_load_bundle, directory, head, head.setting))
    plan = Plan.load(directory / _PLAN)
    return Configuration(plan, plan.setting, partial(_load_bundle, directory, head, plan.setting))


def _make_read_error(directory: Path, error: Exception) -> OtifError:
    return OtifError(f"Cannot read {directory} as a bundle ({cause_of(error)}).")


def _load_bundle(directory: Path, head: _Head, setting: Setting) -> DetectorModel:
    if bool(head.alternative) != (len(setting.detectors) > 1):
        raise _make_read_error(directory, ValueError("its detectors do not match its plan"))
    alternatives = {setting.detector: _load_detector(directory, head.alternative)} if head.alternative else {}
    return group_detectors(_load_detector(directory, head), alternatives)


def _load_detector(directory: Path, entry: _BundledDetector) -> DetectorModel:
    graphs = entry.graphs
    try:
        if any(file_digest(_graph_file(directory, digest)) != digest for digest in graphs.values()):
            raise ValueError("its detector is damaged")
    except (OSError, ValueError) as error:
        raise _make_read_error(directory, error) from None

    def get_graph(size: Size) -> Path:
        if str(size) not in graphs and entry.recipe.export_per_size:
            raise OtifError(f"The bundle {directory} has its detector for {', '.join(graphs)}, not {size}.")
        return _graph_file(directory, graphs.get(str(size)) or next(iter(graphs.values())))

    classes = tuple(map(class_name, entry.recipe.classes or ()))
    return DetectorModel(entry.recipe, classes, directory / _HEAD, entry.detector_digest, get_graph)
