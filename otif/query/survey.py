"""One pass over a camera's tracks, which gives a row for each road user and whatever else a query measures."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from otif.query.camera import Batch, Camera
from otif.query.columns import Rows, append, texts
from otif.query.trucks import sample_sizes, sizes_against_cars
from otif.records.classes import CAR, HEAVY_TRUCK, LIGHT_TRUCK, VAN, ObjectClass
from otif.records.errors import UsageError

By = Literal["class", "group"]


@dataclass(frozen=True)
class Users:
    """A row for each track. Other rows point at these by a column `user`."""

    camera: Camera
    track: NDArray[np.int64]
    first_s: NDArray[np.float64]
    last_s: NDArray[np.float64]
    kind: NDArray[np.int32]
    """Indexes `kinds`."""

    def __len__(self) -> int:
        return len(self.track)

    @cached_property
    def kinds(self) -> list[ObjectClass]:
        """The run's classes, with unsized trucks as heavy; then each of those trucks again, as light."""
        classes = self.camera.object_classes
        light_trucks = [each.with_truck_size(LIGHT_TRUCK) for each in classes if each.is_unsized_truck]
        return [each.with_truck_size(HEAVY_TRUCK) for each in classes] + light_trucks

    def make_mask(self, predicate: Callable[[ObjectClass], bool]) -> NDArray[np.bool_]:
        """Return, for each track, whether its class satisfies `predicate`."""
        return np.array([predicate(kind) for kind in self.kinds], bool)[self.kind]

    @property
    def heavy(self) -> NDArray[np.bool_]:
        return self.make_mask(lambda kind: kind.is_heavy)

    def name_of_kinds(self, by: By) -> list[str]:
        if by not in ("class", "group"):
            raise UsageError(f"Counts are by class or by group, not by {by!r}.")
        return [kind.name if by == "class" else self.camera.scene.get_group(kind) for kind in self.kinds]

    def sorted_by(self, by: By) -> tuple[list[str], NDArray[np.int64]]:
        """The classes or the groups, and each user's number among them."""
        of_kinds = self.name_of_kinds(by)
        names = list(dict.fromkeys(of_kinds))
        return names, np.array([names.index(name) for name in of_kinds])[self.kind]

    def columns(self, user: NDArray) -> dict[str, pa.Array | NDArray]:
        return {
            "track": self.track[user],
            "class": texts(self.name_of_kinds("class"), self.kind[user]),
            "group": texts(self.name_of_kinds("group"), self.kind[user]),
        }


def survey(camera: Camera, measure: Callable[[Batch], Rows], sizes: bool = True) -> tuple[Users, Rows]:
    """Without `sizes` trucks are not measured, and all of them pass as heavy."""
    classes = camera.object_classes
    car_mask = np.array([each.is_any_of(CAR) and not each.is_any_of(VAN) for each in classes], bool)
    truck_mask = np.array([each.is_unsized_truck for each in classes], bool)
    sizes = sizes and bool(car_mask.any() and truck_mask.any())

    def look(batch: Batch) -> tuple[Rows, Rows, NDArray, Rows]:
        points, first, last = batch.points, batch.starts[:-1], batch.starts[1:] - 1
        users: Rows = {"track": points.track[first], "kind": points.labels[first]}
        users |= {"first_s": points.time_s[first], "last_s": points.time_s[last]}
        sampled = sample_sizes(batch, car_mask, truck_mask) if sizes else (np.zeros(1), {})
        return users, measure(batch), *sampled

    users: Rows = {}
    found: Rows = {}
    trucks: Rows = {}
    cars = np.zeros(1)
    for more_users, more_found, more_cars, more_trucks in camera.scan(look):
        for rows, more in ((found, more_found), (trucks, more_trucks)):
            if "user" in more:
                more["user"] = more["user"] + len(users.get("track", ()))
            append(rows, more)
        append(users, more_users)
        cars = cars + more_cars
    if sizes:
        light = sizes_against_cars(cars, trucks, len(users["track"])) < camera.scene.heavy_truck_size
        light_kinds = len(classes) - 1 + np.cumsum(truck_mask)
        users["kind"][light] = light_kinds[users["kind"][light]]
    return Users(camera, **users), found
