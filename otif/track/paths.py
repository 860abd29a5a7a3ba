"""The usual paths through one camera's picture, and the search for those that a step follows."""

import io
import zipfile
import zlib
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from otif.records.errors import OtifError
from otif.runtime.jit import compiled
from otif.track.ends import Ends, length_of, side_of

PATH_POINTS = 20
NEAREST = 10
REACH_SIDES = 2.0
"""How far beside a path a box may run."""
SWERVE_SIDES, SWERVE_OF_WAY = 0.4, 0.12
"""How much that offset may change in a step: box sides, plus a share of the step's length."""
LEAST_FITTING_SHARE, DOUBTED_TRACKS = 0.5, 1
INDEX_CELLS = 16
"""Along each side of the area that the paths cover."""


class Matches(NamedTuple):
    """(steps, `NEAREST`) arrays. A position counts a path's points from 0, with a fraction in between."""

    path: NDArray[np.int64]
    found: NDArray[np.bool_]
    from_position: NDArray[np.float64]
    to_position: NDArray[np.float64]


@dataclass(frozen=True)
class Paths:
    """A row per cluster of tracks. With no row, refinement is off."""

    boxes: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, PATH_POINTS, 4)))
    """Centred boxes at even distances along each path."""
    times_s: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, PATH_POINTS)))
    """When each point is usually reached, waits left out."""
    members: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    true_ends: NDArray[np.bool_] = field(default_factory=lambda: np.empty((0, 2), np.bool_))
    """Whether objects appear at the first point, and vanish at the last. A clip's end may have cut either."""

    def __post_init__(self) -> None:
        shapes = self.boxes.shape, self.times_s.shape, self.members.shape, self.true_ends.shape
        if shapes != tuple((len(self), *rest) for rest in [(PATH_POINTS, 4), (PATH_POINTS,), (), (2,)]):
            raise ValueError("the arrays of the paths do not fit each other")
        if not (np.isfinite(self.boxes).all() and np.isfinite(self.times_s).all()):
            raise ValueError("paths need finite numbers")

    def __len__(self) -> int:
        return len(self.members)

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez_compressed(file, **{f.name: getattr(self, f.name) for f in fields(self)})
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        empty = cls()
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
                return cls(*(arrays[f.name].astype(getattr(empty, f.name).dtype) for f in fields(cls)))
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise OtifError("The plan's paths are damaged; tune again.") from error

    @cached_property
    def backwards(self) -> Self:
        """The same paths in reversed time, in which a track's beginning is an end."""
        return replace(
            self,
            boxes=self.boxes[:, ::-1].copy(),
            times_s=-self.times_s[:, ::-1],
            true_ends=self.true_ends[:, ::-1],
        )

    def boxes_at(self, path: NDArray, position: NDArray) -> NDArray[np.float64]:
        before, share = _split(position)
        return (
            self.boxes[path, before] * (1 - share[..., None])
            + self.boxes[path, before + 1] * share[..., None]
        )

    def times_at(self, path: NDArray, position: NDArray) -> NDArray[np.float64]:
        before, share = _split(position)
        return self.times_s[path, before] * (1 - share) + self.times_s[path, before + 1] * share

    def match(self, origins: NDArray, targets: NDArray, sides: NDArray, count: int = NEAREST) -> Matches:
        """For each step from one centred box to another, the nearest paths that run its way beside both."""
        corner, cell_px, listed, reaches = self._index
        x, y = ((targets[:, :2] - corner) // cell_px).clip(0, INDEX_CELLS - 1).astype(int).T
        steps = np.hstack([origins[:, :2], targets[:, :2], REACH_SIDES * sides[:, None]])
        path, *positions = _nearest(self.boxes, reaches, listed, y * INDEX_CELLS + x, steps, count)
        return Matches(np.maximum(path, 0), path >= 0, *positions)

    def leads_through(self, ends: Ends) -> NDArray[np.bool_]:
        """Whether any path runs along each end."""
        return self.match_ends(ends, 1).found[:, 0]

    def match_ends(self, ends: Ends, count: int = NEAREST) -> Matches:
        return self.match(ends.inner_box, ends.box, ends.side, count)

    @cached_property
    def _index(self) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """A grid's corner and cell size, which paths come within reach of each cell, and each one's reach."""
        places = self.boxes[..., :2]
        corner = places.min(axis=(0, 1), initial=0)
        cell_px = (places.max(axis=(0, 1), initial=1) - corner) / INDEX_CELLS
        reaches = REACH_SIDES * side_of(self.boxes).max(axis=1)
        radii = reaches + length_of(np.diff(places, axis=1)).max(axis=1) / 2 + length_of(cell_px) / 2
        middles = corner + cell_px * (np.mgrid[:INDEX_CELLS, :INDEX_CELLS].reshape(2, -1).T[:, ::-1] + 0.5)
        listed = [(((places - middle) ** 2).sum(axis=2).min(axis=1) <= radii**2) for middle in middles]
        return corner, cell_px, np.array(listed), reaches


def follow_paths(fits: NDArray[np.bool_]) -> bool:
    """Whether enough travelling tracks fit a path at both ends for the camera to have stayed in place."""
    return bool(fits.sum() + DOUBTED_TRACKS >= LEAST_FITTING_SHARE * len(fits))


def _split(position: NDArray) -> tuple[NDArray, NDArray]:
    before = np.minimum(position.astype(int), PATH_POINTS - 2)
    return before, position - before


@compiled
def _nearest(
    boxes: NDArray, reaches: NDArray, listed: NDArray, cells: NDArray, steps: NDArray, count: int
) -> tuple[NDArray, NDArray, NDArray]:
    paths = np.full((len(steps), count), -1)
    from_positions, to_positions = np.zeros(paths.shape), np.zeros(paths.shape)
    for i in range(len(steps)):
        x1, y1, x2, y2, own_reach = steps[i]
        way = np.hypot(x2 - x1, y2 - y1)
        costs = np.full(count, np.inf)
        for path in range(len(boxes)):
            if not listed[cells[i], path]:
                continue
            reach = min(own_reach, reaches[path])
            to_position, dx2, dy2 = _project(boxes[path], x2, y2)
            if np.hypot(dx2, dy2) > reach:
                continue
            from_position, dx1, dy1 = _project(boxes[path], x1, y1)
            # On a bend the offset turns with the path, so only its length and its side can be compared.
            aside1, aside2 = np.hypot(dx1, dy1), np.hypot(dx2, dy2)
            swerve = abs(aside2 - aside1) if dx1 * dx2 + dy1 * dy2 > 0 else aside1 + aside2
            swerve /= SWERVE_SIDES * reach / REACH_SIDES + SWERVE_OF_WAY * way
            if to_position <= from_position or swerve > 1:
                continue
            cost, worst = aside2 / reach + swerve, 0
            for slot in range(count):
                if costs[slot] > costs[worst]:
                    worst = slot
            if cost < costs[worst]:
                costs[worst], paths[i, worst] = cost, path
                from_positions[i, worst], to_positions[i, worst] = from_position, to_position
    return paths, from_positions, to_positions


@compiled
def _project(path: NDArray, x: float, y: float) -> tuple[float, float, float]:
    """The position on a path that is nearest to a place, and the way from there to the place."""
    nearest, least = (0.0, 0.0, 0.0), np.inf
    for i in range(len(path) - 1):
        run_x, run_y = path[i + 1, 0] - path[i, 0], path[i + 1, 1] - path[i, 1]
        dx, dy = x - path[i, 0], y - path[i, 1]
        share = min(max((dx * run_x + dy * run_y) / (run_x * run_x + run_y * run_y + 1e-9), 0.0), 1.0)
        dx, dy = dx - share * run_x, dy - share * run_y
        if dx * dx + dy * dy < least:
            nearest, least = (i + share, dx, dy), dx * dx + dy * dy
    return nearest
