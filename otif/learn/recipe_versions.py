"""Keeps the detector of a run or plan that version 0.1.0 stored, although some defaults have changed."""

from otif.records.recipe import Recipe
from otif.runtime.cache import key_digest

ORIGINAL_VERSION = "0.1.0"
"""Stands for the detector digest of a plan of that version, which stored none."""
# The layouts that 0.1.0 could read, with its default thresholds. It used INT8 only where a recipe said so.
_ORIGINAL_THRESHOLDS = {
    "detr-softmax": 0.7,
    "detr-sigmoid": 0.5,
    **dict.fromkeys(["yolo", "yolo-objectness", "yolo-final"], 0.35),
}
_FIELDS_REMOVED_FROM_SHIPPED_RECIPES = {"ustc-community/dfine-small-coco": {"threshold": 0.5}}


def resolve_recipe_version(
    stated: Recipe, completed: Recipe, file_digests: list[list[str]], run_digest: str | None
) -> tuple[Recipe, str]:
    """Return the recipe to run and the digest that identifies it in a run.

    Args:
        stated: The recipe as written.
        completed: `stated` with today's defaults.
        file_digests: The digests of the model's local files, and of its external weights.
        run_digest: The digest in the resumed run or the plan, `ORIGINAL_VERSION`, or None for a new job.
    """
    fields = stated.model_dump(exclude={"onnx"}, exclude_unset=True)
    # 0.1.0 gave 0..1 to a model that takes 0..255, so the detections that it stored for one are invalid.
    is_range_corrected = "std" not in fields and completed.std == (1 / 255,) * 3
    if completed.output in _ORIGINAL_THRESHOLDS and not is_range_corrected:
        threshold = fields.get("threshold", _ORIGINAL_THRESHOLDS[completed.output])
        original = completed.but(threshold=threshold, int8=stated.int8)
        removed_fields = _FIELDS_REMOVED_FROM_SHIPPED_RECIPES.get(str(stated.hub), {})
        original_digest = key_digest([2, removed_fields | fields, *file_digests])
        if original == completed or run_digest in (original_digest, ORIGINAL_VERSION):
            return original, original_digest
    return completed, key_digest(
        [fields, file_digests, completed.output, completed.threshold, completed.int8]
    )
