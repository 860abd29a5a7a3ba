"""Finds a detector's recipe and its cached ONNX. Only a first use imports what exports it."""

import logging
import tomllib
from functools import cache
from pathlib import Path

import otif._core
from otif.detect.model import DetectorModel
from otif.learn.recipe_versions import resolve_recipe_version
from otif.records.classes import class_name
from otif.records.errors import DownloadError, ModelUnavailableError, OtifError, UsageError
from otif.records.frames import Size
from otif.records.recipe import Recipe
from otif.records.record import cause_of
from otif.runtime.cache import UnwritableCacheError, cache_path, cached_file, file_digest

log = logging.getLogger(__name__)

RECIPES = Path(otif._core.__file__).parent / "engines"
# Raise this when a change to the export makes cached graphs stale.
_EXPORT_VERSION = 4
PREFERRED_DETECTOR, FALLBACK_DETECTOR = "dfine-small", "detr-resnet-50"


def is_detector_file(name: str) -> bool:
    return Path(name).suffix.lower() in (".onnx", ".toml")


def load_detector(name: str, run_digest: str | None = None) -> DetectorModel:
    """Load the detector `name`, which is a recipe's name or the path of an ONNX or recipe file.

    Args:
        run_digest: The detector digest of the resumed run, or of the plan. One of version 0.1.0 keeps that
            version's default threshold and precision.
    """
    stated = _read_recipe(name)
    recipe_path = cached_file(
        _get_recipe_path(stated), lambda out: out.write_text(_completed(stated).model_dump_json(), "utf-8")
    )
    recipe = Recipe.model_validate_json(recipe_path.read_bytes()).but(onnx=stated.onnx)
    weight_digests = _digests([Path(str(stated.onnx)).parent / file for file in recipe.weight_files])
    recipe, digest = resolve_recipe_version(
        stated, recipe, [_digest_source_files(stated), weight_digests], run_digest
    )

    @cache
    def onnx(size: Size) -> Path:
        fixed = size if recipe.export_per_size else None
        return cached_file(_get_graph_path(digest, fixed), lambda out: _export(recipe, fixed, out))

    return DetectorModel(recipe, tuple(map(class_name, recipe.classes or ())), recipe_path, digest, onnx)


def _digest_source_files(recipe: Recipe) -> list[str]:
    """Local files can change under one name; a hub model is taken as fixed by its revision."""
    directory = Path(str(recipe.hub))
    hub_files = sorted([*directory.glob("*.json"), *directory.glob("*.safetensors")])
    return _digests([Path(recipe.onnx)] if recipe.onnx else hub_files)


def _get_recipe_path(stated: Recipe) -> Path:
    fields = stated.model_dump(exclude={"onnx"}, exclude_unset=True)
    return cache_path("detectors", [_EXPORT_VERSION, fields, _digest_source_files(stated)], ".json")


def _get_graph_path(digest: str, size: Size | None) -> Path:
    return cache_path("detectors", [_EXPORT_VERSION, digest, size], ".onnx")


def _read_recipe(name: str) -> Recipe:
    path = Path(name)
    if not is_detector_file(name):
        recipes = {file.stem: _parse(file) for file in sorted(RECIPES.glob("*.toml"))}
        for short_name, recipe in recipes.items():
            if name in (short_name, recipe.hub):
                return recipe
        raise UsageError(
            f"Unknown detector {name!r}; give an .onnx or .toml file, or one of {', '.join(recipes)}."
        )
    if path.suffix.lower() == ".onnx":
        return Recipe(onnx=name)
    recipe = _parse(path)
    # Paths in a recipe count from its own folder.
    if recipe.hub and not (path.parent / recipe.hub).is_dir():
        return recipe
    source = "hub" if recipe.hub else "onnx"
    return recipe.model_copy(update={source: str((path.parent / getattr(recipe, source)).absolute())})


def _parse(path: Path) -> Recipe:
    try:
        return Recipe.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError) as error:
        raise OtifError(f"Cannot read the recipe {path} ({cause_of(error)}).") from None


def _digests(files: list[Path]) -> list[str]:
    try:
        return [file_digest(file) for file in files]
    except OSError as error:
        raise OtifError(f"Cannot read the detector {error.filename} ({cause_of(error)}).") from None


def _completed(recipe: Recipe) -> Recipe:
    if recipe.onnx:
        from otif.learn.own_onnx import complete_recipe
    else:
        from otif.learn.hub import complete_recipe
    return complete_recipe(recipe)


def _export(recipe: Recipe, size: Size | None, out: Path) -> None:
    from otif.learn.detector_export import export_detector

    out.write_bytes(export_detector(recipe, size))


def resolve_default_detector() -> str:
    """Return the name of the recipe to use when the user names no detector.

    That is `PREFERRED_DETECTOR`, which is downloaded and exported on first use. If the hub refuses it, the
    refusal is cached and `FALLBACK_DETECTOR` is used, so that later calls open no connection.
    """
    if _is_exported(PREFERRED_DETECTOR):
        return PREFERRED_DETECTOR
    refusal_path = cache_path("detectors", ["unavailable", PREFERRED_DETECTOR], ".txt")
    if refusal_path.exists():
        reason, level = refusal_path.read_text("utf-8"), logging.INFO
    else:
        try:
            model = load_detector(PREFERRED_DETECTOR)
            assert model.recipe.resolution is not None
            model.onnx(model.recipe.resolution)
            return PREFERRED_DETECTOR
        except ModelUnavailableError as error:
            reason, level = str(error), logging.WARNING
            cached_file(refusal_path, lambda out: out.write_text(reason, "utf-8"))
        except (DownloadError, UnwritableCacheError) as error:
            if not (_is_exported(FALLBACK_DETECTOR) or _can_export_offline(FALLBACK_DETECTOR, error)):
                raise
            reason, level = str(error), logging.WARNING
    log.log(
        level,
        "Using %s; `--detector %s` tries the more accurate default again. %s",
        FALLBACK_DETECTOR,
        PREFERRED_DETECTOR,
        reason,
    )
    return FALLBACK_DETECTOR


def _can_export_offline(name: str, error: OtifError) -> bool:
    """Return whether, despite `error`, the recipe `name` can be exported from an earlier download."""
    from otif.learn.hub import is_downloaded

    return isinstance(error, DownloadError) and is_downloaded(_read_recipe(name))


def _is_exported(name: str) -> bool:
    """Return whether the cache has the shipped recipe `name` at its default resolution."""
    if not _get_recipe_path(_read_recipe(name)).exists():
        return False
    model = load_detector(name)
    size = model.recipe.resolution if model.recipe.export_per_size else None
    return _get_graph_path(model.digest, size).exists()
