"""What a class name means for tracking and counting.

Runs and plans store the names that their detector gave. `resolve_class` gives a name its meaning when it is used.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

from otif.records.class_table import SUBCLASSES, SYNONYMS
from otif.records.toml_file import FaultAt, suggestion

PERSON = "person"
BICYCLE, MOTORCYCLE = TWO_WHEELERS = ("bicycle", "motorcycle")
CAR, BUS, TRUCK = VEHICLES = ("car", "bus", "truck")
ROAD_USERS = (PERSON, *TWO_WHEELERS, *VEHICLES)
VAN, MOTOR_VEHICLE, EXCLUDED = "van", "vehicle", "excluded"

LIGHT_TRUCK, HEAVY_TRUCK = TRUCK_SIZES = ("light truck", "heavy truck")
"""Detectors call pickups and vans trucks too. Queries tell them apart by their size."""
HEAVY = (BUS, HEAVY_TRUCK)
DEFAULT_GROUPS: dict[str, tuple[str, ...]] = {"light": (CAR, LIGHT_TRUCK), "heavy": HEAVY}
COUNTED_CLASSES = (*ROAD_USERS, *TRUCK_SIZES)

# Stored runs hold `motorcycle` for a detector's `motorbike`, and every other name as the detector spells it.
_STORED_SPELLINGS = {"motorbike": MOTORCYCLE}
_PLURAL_ENDINGS = (("s", ""), ("ses", "s"), ("ches", "ch"), ("ies", "y"))


def class_name(spelled: str) -> str:
    """Return the spelling under which a run stores the detector's class `spelled`."""
    name = spelled.strip().lower()
    return _STORED_SPELLINGS.get(name, name)


def _make_lookup_key(name: str) -> str:
    return class_name(re.sub(r"[\s_.-]", "", name))


_SUPERCLASSES = {name: superclass for superclass, names in SUBCLASSES.items() for name in names}
_STANDARD_NAMES = {
    _make_lookup_key(spelling): name
    for name in (*SUBCLASSES, *_SUPERCLASSES)
    for spelling in (name, *SYNONYMS.get(name, ()))
}


@lru_cache(1024)
def find_standard_name(name: str) -> str | None:
    """Return the class table's name for `name`, or None if the table lacks it."""
    key = _make_lookup_key(name)
    singulars = (key.removesuffix(old) + new for old, new in _PLURAL_ENDINGS if key.endswith(old))
    keys = (key, *map(_make_lookup_key, singulars))
    return next((_STANDARD_NAMES[form] for form in keys if form in _STANDARD_NAMES), None)


def normalize_imported_name(name: str) -> str:
    """Replace a synonym or plural of one of `ROAD_USERS` by that class. Other names are only lowercased."""
    standard_name = find_standard_name(name)
    return standard_name if standard_name in ROAD_USERS else class_name(name)


@dataclass(frozen=True)
class ObjectClass:
    """A class name and the standard classes that it counts as."""

    name: str
    lineage: tuple[str, ...]
    """Its standard name and then each superclass, such as van, car, vehicle. Empty for an unknown name."""

    def is_any_of(self, *standard_names: str) -> bool:
        return any(name in self.lineage for name in standard_names)

    @property
    def is_known(self) -> bool:
        return bool(self.lineage)

    @property
    def is_motor_vehicle(self) -> bool:
        """Also true of an unknown name, such as the `object` of an import without classes."""
        return not self.is_known or self.is_any_of(MOTOR_VEHICLE)

    @property
    def is_crosswalk_user(self) -> bool:
        return self.is_any_of(PERSON, BICYCLE)

    @property
    def is_heavy(self) -> bool:
        return self.is_any_of(*HEAVY)

    @property
    def is_unsized_truck(self) -> bool:
        """Whether it is a truck whose name does not tell if it is light or heavy."""
        return self.is_any_of(TRUCK) and not self.is_any_of(*TRUCK_SIZES)

    def with_truck_size(self, truck_size: str) -> Self:
        """Return an unsized truck as `truck_size`, one of `TRUCK_SIZES`, and any other class unchanged."""
        if not self.is_unsized_truck:
            return self
        index = self.lineage.index(TRUCK)
        return replace(self, lineage=(*self.lineage[:index], truck_size, *self.lineage[index:]))

    def find_closest_name(self, names: Iterable[str]) -> str | None:
        """Return the most specific of `names` that includes this class, or None. Its own spelling wins a tie."""
        ranks = {}
        for name in names:
            if (standard_name := find_standard_name(name)) in self.lineage:
                ranks[name] = self.lineage.index(standard_name), name != self.name
            elif _make_lookup_key(name) == _make_lookup_key(self.name):
                ranks[name] = -1, name != self.name
        return min(ranks, key=ranks.__getitem__, default=None)


def apply_alias(name: str, aliases: Mapping[str, str]) -> str:
    """Return the class that `aliases` maps `name` to, or else `name`. Aliases do not chain."""
    key = _make_lookup_key(name)
    return next((target for alias, target in aliases.items() if _make_lookup_key(alias) == key), name)


def resolve_class(name: str, aliases: Mapping[str, str] | None = None) -> ObjectClass:
    """Look up `name` in `aliases` and then in the class table."""
    lineage = []
    standard_name = find_standard_name(apply_alias(name, aliases or {}))
    while standard_name:
        lineage.append(standard_name)
        standard_name = _SUPERCLASSES.get(standard_name)
    return ObjectClass(name, tuple(lineage))


def validate_aliases(aliases: Mapping[str, str], classes: Sequence[str] | None = None) -> dict[str, str]:
    """Return `aliases` with the standard name of each target.

    Raises:
        FaultAt: A target is not in the class table, two aliases spell one name, or an alias is not one of
            `classes` where those are given.
    """
    validated: dict[str, str] = {}
    for alias, target in aliases.items():
        key = _make_lookup_key(alias)
        if not key:
            raise FaultAt((alias,), "a name in class_aliases is empty")
        if key in map(_make_lookup_key, validated):
            raise FaultAt((alias,), f"class_aliases maps {alias!r} twice")
        if classes is not None and key not in map(_make_lookup_key, classes):
            hint = suggestion(alias, list(classes))
            raise FaultAt((alias,), f"class_aliases maps {alias!r}, which is not one of the classes{hint}")
        if not (standard_name := find_standard_name(target)):
            choices = [*COUNTED_CLASSES, MOTOR_VEHICLE, EXCLUDED]
            hint = suggestion(target, choices) or f"; use one of {', '.join(choices)}"
            raise FaultAt((alias,), f"class_aliases maps {alias!r} to the unknown class {target!r}{hint}")
        validated[alias] = standard_name
    return validated


def select_classes(name: str, classes: Iterable[str]) -> list[str]:
    """Return those of `classes` that are `name`, a synonym of it or a subclass of it."""
    return [candidate for candidate in classes if resolve_class(candidate).find_closest_name([name])]


def get_class_group(name: str) -> tuple[str, ...]:
    """Return the classes that detectors confuse with `name`. Names of one group give equal tuples."""
    object_class = resolve_class(name)
    for group in ((PERSON,), TWO_WHEELERS):
        if object_class.is_any_of(*group):
            return group
    return VEHICLES if object_class.is_any_of(MOTOR_VEHICLE) else object_class.lineage[:1] or (name,)


def get_class_group_indices(classes: Sequence[str]) -> list[int]:
    """Return, for each of `classes`, the index of the first of them that has the same class group."""
    groups = [get_class_group(name) for name in classes]
    return [groups.index(group) for group in groups]


def is_vehicle(name: str) -> bool:
    """Return whether `name` is in the class group of cars, buses and trucks."""
    return get_class_group(name) == VEHICLES
