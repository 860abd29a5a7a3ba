"""The points that the usual paths suggest beyond a track's ends and between its samples."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from otif.records.points import TrackPoints
from otif.track.ends import Ends, centred, length_of, side_of
from otif.track.linking import LONGEST_HIDDEN_S, seconds_between
from otif.track.paths import PATH_POINTS, Paths

SHARES = np.array([0.25, 0.5, 0.75, 1])
"""Where in the missing stretch points are added."""
MISSED_GAPS, MISSED_S = 0.5, 1.0
"""The rest of an end's way may take one gap, and so many gaps plus seconds in which the detector missed it."""
MISSED_OF_SEEN = 0.25
"""A short track may be false, so the latter is also limited to this share of the time that it was seen."""
SLOWEST_SHARE = 0.15
"""An object below this share of the usual speed is standing, and was lost where it stood."""
LONG_STEP_SIDES = 2.0
LEAST_BEND_SIDES = 0.25


class Guesses(NamedTuple):
    """A row per missing stretch of a track: some centred boxes on it, and when each is reached."""

    track: NDArray[np.int64]
    labels: NDArray[np.int32]
    boxes: NDArray[np.float64]
    times_s: NDArray[np.float64]
    from_s: NDArray[np.float64]
    """The time of the real point that it starts from."""

    def take(self, rows: NDArray) -> "Guesses":
        return Guesses(*(values[rows] for values in self))


def guess_beyond(ends: Ends, opposite: Ends, paths: Paths, gap_s: float) -> Guesses:
    """The way on from each end to where the nearest paths end, at the track's speed and in its own lane.

    `opposite` holds the ends of the other kind, of all tracks around that time. Times are as in `ends`.
    """
    matches = paths.match_ends(ends)
    path, position = matches.path, matches.to_position
    weights = paths.members[path] * (matches.found & paths.true_ends[path, 1])
    weights *= ends.heading.any(axis=1, keepdims=True)

    positions = position[..., None] + SHARES * (PATH_POINTS - 1 - position[..., None])
    usual, here = paths.boxes_at(path[..., None], positions), paths.boxes_at(path, position)[:, :, None]
    own = ends.box[:, None, None]
    # Perspective narrows the lanes as it shrinks the boxes.
    growth = usual[..., 2:] / here[..., 2:]
    boxes = np.concatenate([usual[..., :2] + (own - here)[..., :2] * growth, own[..., 2:] * growth], axis=-1)

    now_s = paths.times_at(path, position)
    chosen, agreed = _consensus(boxes[:, :, -1], weights)
    usual_s = (paths.times_at(path[..., None], positions) - now_s[..., None])[chosen]
    base_s = (now_s - paths.times_at(path, matches.from_position))[chosen]
    usual_speed = length_of(ends.heading) / np.maximum(base_s, 1e-6)
    speed_share = np.maximum(length_of(ends.velocity), 1e-6) / np.maximum(usual_speed, 1e-6)
    # It was gone from the next frame, so where its own speed is too low for that, it sped up if it could.
    rest_s = np.maximum(usual_s[:, -1], 1e-6)
    own_s = rest_s / speed_share
    taken_s = np.minimum(own_s, np.maximum(rest_s, gap_s))
    missed_s = np.minimum(MISSED_GAPS * gap_s + MISSED_S, MISSED_OF_SEEN * ends.seen_s)
    agreed &= (speed_share >= SLOWEST_SHARE) & (np.minimum(own_s, rest_s) <= gap_s + missed_s)
    agreed &= ~_taken_over(ends, boxes[chosen][:, -1], opposite, gap_s)
    times_s = ends.time_s[:, None] + usual_s * (taken_s / rest_s)[:, None]
    return Guesses(ends.track, ends.labels, boxes[chosen], times_s, ends.time_s).take(agreed)


def _taken_over(ends: Ends, goals: NDArray, opposite: Ends, gap_s: float) -> NDArray[np.bool_]:
    """Whether another track takes up each missing stretch, and so may be the same object, unlinked."""
    later_s = seconds_between(ends, opposite)
    a, b = np.nonzero((later_s >= -gap_s - MISSED_S) & (later_s <= gap_s + LONGEST_HIDDEN_S))
    way, place = (goals - ends.box)[a, :2], (opposite.box[b] - ends.box[a])[:, :2]
    share = (way * place).sum(axis=1) / np.maximum((way * way).sum(axis=1), 1e-6)
    taken = length_of(place - share.clip(0, 1)[:, None] * way) < ends.side[a]
    taken &= (ends.track[a] != opposite.track[b]) & ((ends.heading[a] * opposite.heading[b]).sum(axis=1) < 0)
    return np.bincount(a, taken, len(goals)) > 0


def guess_between(points: TrackPoints, paths: Paths) -> Guesses:
    """The bend in each long step where the nearest paths have one."""
    seen = centred(points.boxes)
    sides = np.maximum(side_of(seen[1:]), side_of(seen[:-1]))
    long = length_of(np.diff(seen, axis=0)) >= LONG_STEP_SIDES * sides
    row = np.flatnonzero(long & (np.diff(points.track) == 0))
    path, found, start, stop = paths.match(seen[row], seen[row + 1], sides[row])
    shares = np.append(0, SHARES)
    positions = start[..., None] + shares * (stop - start)[..., None]
    usual = paths.boxes_at(path[..., None], positions)
    bends = usual - usual[:, :, :1] - shares[:, None] * (usual[:, :, -1:] - usual[:, :, :1])
    chosen, agreed = _consensus(bends[:, :, len(shares) // 2], paths.members[path] * found)

    before, after = seen[row, None], seen[row + 1, None]
    boxes = before + shares[:, None] * (after - before) + bends[chosen] * [1, 1, 0, 0]
    usual_s = paths.times_at(path[chosen][:, None], positions[chosen])
    elapsed = (usual_s - usual_s[:, :1]) / np.maximum(usual_s[:, -1:] - usual_s[:, :1], 1e-6)
    from_s = points.time_s[row]
    times_s = from_s[:, None] + elapsed * (points.time_s[row + 1] - from_s)[:, None]
    bent = (length_of(bends[chosen]) / side_of(boxes)).max(axis=1) >= LEAST_BEND_SIDES
    return Guesses(points.track[row], points.labels[row], boxes[:, 1:-1], times_s[:, 1:-1], from_s).take(
        agreed & bent
    )


def _consensus(places: NDArray, weights: NDArray) -> tuple[tuple[NDArray, NDArray], NDArray]:
    """An index of each row's candidate nearest to the weighted median, and whether the row has any.

    The median of each coordinate alone could lie between two exits.
    """
    places = places[..., :2]
    order = np.argsort(places, axis=1)
    below = np.take_along_axis(weights[..., None], order, axis=1).cumsum(axis=1)
    middle = np.take_along_axis(order, (2 * below >= below[:, -1:]).argmax(axis=1, keepdims=True), axis=1)
    distances = length_of(places - np.take_along_axis(places, middle, axis=1))
    return (np.arange(len(places)), np.where(weights > 0, distances, np.inf).argmin(axis=1)), weights.max(
        axis=1
    ) > 0
