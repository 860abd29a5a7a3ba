"""A detector as ONNX: the classes that it knows and the sizes that it takes."""

import difflib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from otif.records.classes import (
    ROAD_USERS,
    apply_alias,
    class_name,
    resolve_class,
    select_classes,
    validate_aliases,
)
from otif.records.errors import OtifError, UsageError
from otif.records.frames import Size
from otif.records.recipe import Recipe

SIDE_STEP_PX = 32
UNUSED_CLASS = "n/a"
_DEFAULT_AREA_PX = 640 * 480
_MAX_UPSCALE = 2
_COCO_CLASSES = 80


@dataclass(frozen=True)
class DetectorModel:
    recipe: Recipe
    classes: tuple[str, ...]
    """The model's own name for each column of scores."""
    recipe_file: Path
    """The completed recipe, in the cache."""
    digest: str
    """Changes when the weights or the recipe do."""
    onnx: Callable[[Size], Path]
    """The graph for an input size: uint8 RGB in; centred boxes and class probabilities out."""

    def __post_init__(self) -> None:
        self._get_class_aliases()

    def _get_class_aliases(self) -> dict[str, str]:
        try:
            return validate_aliases(self.recipe.class_aliases, self.classes)
        except ValueError as error:
            raise OtifError(f"Cannot use the detector's recipe: {error}.") from None

    @cached_property
    def column_classes(self) -> tuple[str, ...]:
        """`classes` after the recipe's `class_aliases`. Several columns may have one name."""
        aliases = self._get_class_aliases()
        return tuple(apply_alias(name, aliases) for name in self.classes)

    def wanted_classes(self, names: Sequence[str] | None) -> tuple[str, ...]:
        """Return the detector's classes for `names`; by default a COCO model's road users, or all of another's.

        A name that the detector lacks stands for its synonyms and subclasses among the detector's classes.
        """
        known = [name for name in dict.fromkeys(self.column_classes) if name != UNUSED_CLASS]
        aliases = self._get_class_aliases()
        if names is None:
            own_names = set(self.classes) - {UNUSED_CLASS}
            if len(own_names) < _COCO_CLASSES or not set(ROAD_USERS) <= own_names:
                return tuple(known)
            names = [*ROAD_USERS, *aliases]
        spelled = names.split(",") if isinstance(names, str) else names
        selected: list[str] = []
        for name in (class_name(name) for name in spelled if name.strip()):
            target = name if name in known else apply_alias(name, aliases)
            if not (matches := [target] if target in known else select_classes(target, known)):
                close = difflib.get_close_matches(name, known, n=1, cutoff=0.75)
                hint = f"did you mean {close[0]!r}?" if close else f"it knows {', '.join(known)}."
                raise UsageError(f"The detector has no class {name!r}; {hint}")
            selected += matches
        if not selected:
            raise UsageError("No class was given.")
        return tuple(dict.fromkeys(selected))

    def tracked_classes(self, wanted: Sequence[str]) -> tuple[str, ...]:
        """The wanted classes first. Other road users follow, as they decide what is a truck or a rider."""
        tracked = list(wanted)
        if set(wanted) & set(ROAD_USERS):  # Stored detections of such a job hold these names.
            tracked += [name for name in ROAD_USERS if name in self.column_classes]
        if any(resolve_class(name).is_any_of(*ROAD_USERS) for name in wanted):
            tracked += [
                column.name
                for column in map(resolve_class, self.column_classes)
                if column.is_any_of(*ROAD_USERS) and not column.find_closest_name(tracked)
            ]
        return tuple(dict.fromkeys(tracked))

    def assign_columns(self, classes: Sequence[str]) -> list[tuple[int, int]]:
        """Return a (label, column) pair for each column of scores that one of `classes` includes.

        The label indexes the most specific of `classes`: a `van` column is `car` unless `van` is listed too.
        """
        names = (resolve_class(name).find_closest_name(classes) for name in self.column_classes)
        return sorted((classes.index(name), column) for column, name in enumerate(names) if name is not None)

    def default_resolution(self, frame: Size) -> Size:
        if self.recipe.resolution:
            return self.recipe.resolution
        if fixed := self.recipe.input_size:
            scale = min(fixed.width / frame.width, fixed.height / frame.height)
            fitted = Size(max(1, round(frame.width * scale)), max(1, round(frame.height * scale)))
            # YOLO is trained on padded pictures, the DETR family on stretched ones.
            return fixed if self.recipe.is_detr_style else fitted
        return self.scaled(frame, min(_MAX_UPSCALE, math.sqrt(_DEFAULT_AREA_PX / math.prod(frame))))

    def scaled(self, size: Size, scale: float) -> Size:
        """The nearest size that the detector takes as it is."""
        sides = (round(side * scale / SIDE_STEP_PX) * SIDE_STEP_PX for side in size)
        return Size(*(max(side, self.recipe.min_side_px) for side in sides))

    def input_size(self, picture: Size) -> Size:
        """The size that a picture is padded or stretched to."""
        if fixed := self.recipe.input_size:
            if picture.width > fixed.width or picture.height > fixed.height:
                raise UsageError(f"The detector takes pictures of at most {fixed}, not {picture}.")
            return fixed
        sides = (max(side, self.recipe.min_side_px) for side in picture)
        return Size(*(math.ceil(side / SIDE_STEP_PX) * SIDE_STEP_PX for side in sides))
