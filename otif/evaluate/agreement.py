"""How well tracks agree with a reference that is itself noisy, with no labels.

A detector doubles boxes and flickers in the distance, so only objects that travel and are clearly seen are
scored, each as one event. They are scored twice: on crossing a grid of lines in the middle of their way, and
on keeping one identity along it. Whatever else either side has can confirm such an object, but is no error.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from otif.evaluate.overlap import overlapping_pairs
from otif.evaluate.tally import Tally
from otif.query.crossings import find_crossings
from otif.query.interpolate import at_frames
from otif.records.boxes import areas
from otif.records.classes import ROAD_USERS, get_class_group
from otif.records.frames import Size
from otif.records.line import Line
from otif.records.points import TrackPoints
from otif.track.travel import feet, travels

GRID_CELLS = 12
"""Along the frame's longer side."""

SURE_SCORE_SHARE = 0.9
END_SHARE = 0.25
"""Crossings in this share of a track's way, at either end, are not required of the other side."""

TOLERANCE_S = 1.0
LOOSE_IOU = 0.3
IDENTITY_WEIGHT = 1 / 3


@dataclass(frozen=True)
class Agreement:
    """Tallies in objects, by families such as "car/bus/truck". `sum(parts, Agreement())` pools clips."""

    crossings: Mapping[str, Tally] = field(default_factory=dict)
    identity: Mapping[str, Tally] = field(default_factory=dict)

    def __add__(self, other: Self) -> Self:
        def pooled(a: Mapping[str, Tally], b: Mapping[str, Tally]) -> dict[str, Tally]:
            return {name: a.get(name, Tally()) + b.get(name, Tally()) for name in {**a, **b}}

        return type(self)(pooled(self.crossings, other.crossings), pooled(self.identity, other.identity))

    @property
    def score(self) -> float:
        """From 0 to 1. It is 1, on no `events`, where nothing travels on either side."""
        crossings, identity = (sum(part.values(), Tally()).f1 for part in (self.crossings, self.identity))
        return crossings + IDENTITY_WEIGHT * (identity - crossings)

    @property
    def events(self) -> int:
        """How many objects of the reference the score rests on."""
        return round(sum(tally.matched + tally.missed for tally in self.crossings.values()))

    @property
    def weight(self) -> float:
        """In objects, with one that only one side has as a half."""
        return sum(tally.weight for tally in self.crossings.values())

    @property
    def by_family(self) -> dict[str, Self]:
        return {f: type(self)({f: self.crossings[f]}, {f: self.identity[f]}) for f in self.crossings}


def agreement(
    tracks: TrackPoints, reference: TrackPoints, frame_size: Size, classes: Sequence[str] = ROAD_USERS
) -> Agreement:
    """Compares two runs over one clip, which may have looked at different frames."""
    families = np.array(["/".join(get_class_group(name)) for name in classes])
    gap_s = max(_gap_s(tracks), _gap_s(reference))
    times_s = np.append(tracks.time_s, reference.time_s)
    # One side may have no frame this near to the clip's ends.
    shared_s = (times_s.min(initial=np.inf) + gap_s, times_s.max(initial=-np.inf) - gap_s)
    sparser = tracks if _gap_s(tracks) > _gap_s(reference) else reference
    frames = np.unique(sparser.frame[~sparser.inferred])
    crossings, identity = {}, {}
    for name in np.unique(families[np.append(tracks.labels, reference.labels)]).tolist():
        found, true = (_Side(p.take(families[p.labels] == name), frame_size) for p in (tracks, reference))
        crossings[name] = _match_crossings(found, true, _grid(frame_size), shared_s)
        identity[name] = _match_identities(found, true, frames if len(frames) else np.unique(tracks.frame))
    return Agreement(crossings, identity)


def _gap_s(points: TrackPoints) -> float:
    seen = points.take(~points.inferred)
    gaps_s = np.diff(seen.time_s)[np.diff(seen.track) == 0]
    return float(np.median(gaps_s)) if len(gaps_s) else 0.0


def _grid(size: Size) -> list[Line]:
    """Upright lines, which are crossed along x, then level ones. They reach beyond the frame."""
    far, step = 2.0 * max(size), max(size) / GRID_CELLS
    xs, ys = (np.arange(step / 2, side - step / 4, step).tolist() for side in size)
    return [Line("x", (x, -far), (x, far)) for x in xs] + [Line("y", (-far, y), (far, y)) for y in ys]


class _Side:
    """One run's tracks of one family, numbered from 0, and which are sure: they travel, and score well."""

    def __init__(self, points: TrackPoints, frame_size: Size) -> None:
        self.starts = points.starts
        lengths = np.diff(self.starts)
        self.points = replace(points, track=np.repeat(np.arange(len(lengths)), lengths))
        self.feet = feet(points.boxes)
        self.sizes = np.sqrt(np.abs(areas(points.boxes)))
        self.low = np.minimum.reduceat(self.feet, self.starts[:-1])
        self.high = np.maximum.reduceat(self.feet, self.starts[:-1])
        self.travels = travels(points, frame_size)
        seen = self.points.take(~points.inferred)
        scores = np.bincount(seen.track, _shares_of_way(seen) * seen.scores, len(lengths))
        # Detectors differ in their scores, so a track is judged against the others.
        usual = np.quantile(scores[self.travels], 0.75) if self.travels.any() else 0
        self.sure = self.travels & (scores >= SURE_SCORE_SHARE * usual)


class _GridCrossings:
    """One side's crossings, weighted so that the sure ones of each track add up to 1 and the rest to 0."""

    def __init__(self, side: _Side, lines: list[Line], shared_s: tuple[float, float]) -> None:
        found = find_crossings(side.points, lines)
        self.group = 2 * found.line + found.forward
        self.time_s, self.size = found.time_s, side.sizes[found.row]
        self.place = np.stack([found.x, found.y], axis=1)

        axis = np.array([line.name == "y" for line in lines], int)[found.line]
        low, high = side.low[found.track, axis], side.high[found.track, axis]
        across = np.where(axis, found.y, found.x)
        longest = (side.high - side.low).max(axis=1)[found.track]
        sure = side.sure[found.track] & (np.minimum(across - low, high - across) >= END_SHARE * longest)
        sure &= (shared_s[0] <= found.time_s) & (found.time_s <= shared_s[1])
        self.weight = sure / np.maximum(np.bincount(found.track, sure)[found.track], 1)

        # The moment at which a car that waits on a line crosses it is anywhere in its wait.
        self.from_s, self.until_s = found.time_s - TOLERANCE_S, found.time_s + TOLERANCE_S
        for i, track in enumerate(found.track):
            rows = slice(*side.starts[track : track + 2])
            near = np.abs(side.feet[rows] - self.place[i]).max(axis=1) < self.size[i] / 2
            self.from_s[i] = side.points.time_s[rows].min(where=near, initial=self.from_s[i])
            self.until_s[i] = side.points.time_s[rows].max(where=near, initial=self.until_s[i])


def _match_crossings(found: _Side, true: _Side, lines: list[Line], shared_s: tuple[float, float]) -> Tally:
    a, b = _GridCrossings(found, lines, shared_s), _GridCrossings(true, lines, shared_s)
    a_matched, b_matched = np.zeros(len(a.group), bool), np.zeros(len(b.group), bool)
    for group in np.intersect1d(a.group, b.group):
        i, j = np.ix_(np.flatnonzero(a.group == group), np.flatnonzero(b.group == group))
        fits = np.linalg.norm(a.place[i] - b.place[j], axis=2) <= 1.5 * np.maximum(a.size[i], b.size[j])
        fits &= (b.from_s[j] <= a.time_s[i]) & (a.time_s[i] <= b.until_s[j])
        rows, columns = linear_sum_assignment(fits * (a.weight[i] + b.weight[j]), maximize=True)
        a_matched[i[rows, 0]] = b_matched[j[0, columns]] = fits[rows, columns]
    return _tally(a.weight, a_matched, b.weight, b_matched)


def _match_identities(found: _Side, true: _Side, frames: NDArray[np.int64]) -> Tally:
    """IDF1, with each point weighted by its share of its track's way, so that the distance counts little."""
    a, b = at_frames(found.points, frames), at_frames(true.points, frames)
    a_weight, b_weight = _shares_of_way(a) * found.sure[a.track], _shares_of_way(b) * true.sure[b.track]
    i, j, _ = overlapping_pairs(a, b, LOOSE_IOU)
    shared = np.zeros((len(found.sure), len(true.sure)))
    np.add.at(shared, (a.track[i], b.track[j]), a_weight[i] + b_weight[j])
    paired = np.zeros(shared.shape, bool)
    paired[linear_sum_assignment(shared, maximize=True)] = True
    kept = paired[a.track[i], b.track[j]]
    return _tally(
        a_weight, np.isin(np.arange(len(a)), i[kept]), b_weight, np.isin(np.arange(len(b)), j[kept])
    )


def _shares_of_way(points: TrackPoints) -> NDArray[np.float64]:
    """Each point's share of the ground that its track covers. Jitter and waiting cover nothing new."""
    places = feet(points.boxes).astype(np.float64)
    reach = np.hstack([places, -places])
    # Lifting each track above those before it makes one running maximum serve them all.
    reach += points.track[:, None] * 4 * np.abs(places).max(initial=0)
    steps = np.diff(np.maximum.accumulate(reach), axis=0).sum(axis=1) * (np.diff(points.track) == 0)
    way = np.full(len(points), 1e-6)
    way[1:] += steps
    way[:-1] += steps
    return way / np.bincount(points.track, way)[points.track]


def _tally(
    found_weight: NDArray, found_matched: NDArray, true_weight: NDArray, true_matched: NDArray
) -> Tally:
    return Tally(
        matched=float(true_weight[true_matched].sum()),
        extra=float(found_weight[~found_matched].sum()),
        missed=float(true_weight[~true_matched].sum()),
    )
