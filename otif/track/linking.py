"""Joins the fragments that one object leaves when it is hidden or missed for a while."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from otif.records.points import TrackPoints
from otif.track.ends import Ends, length_of

LONGEST_HIDDEN_S = 6.0
SLACK_SIDES, SLACK_OF_WAY = 0.75, 0.45
"""How far from where the two speeds put it an object may reappear: box sides, plus a share of its way."""
LARGEST_GROWTH = 1.6
"""Of a box's side while hidden, beyond what perspective may add over a long way."""
BACKSLIDE_SIDES = 0.3


def seconds_between(ends: Ends, opposite: Ends) -> NDArray[np.float64]:
    """How far beyond each end, in its own direction of time, each end of the other kind lies."""
    return -opposite.time_s - ends.time_s[:, None]


def find_links(firsts: Ends, lasts: Ends, families: NDArray) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The positions, among the tracks, of fragments and of their sequels. `families` is indexed by label."""
    hidden_s, family = seconds_between(lasts, firsts), families[lasts.labels]
    a, b = np.nonzero((hidden_s > 0) & (hidden_s <= LONGEST_HIDDEN_S) & (family == family[:, None]))
    hidden_s = hidden_s[a, b]

    leaving, arriving = lasts.velocity[a], -firsts.velocity[b]
    way, side = (firsts.box[b] - lasts.box[a])[:, :2], (lasts.side[a] + firsts.side[b]) / 2
    miss = length_of(way - hidden_s[:, None] * (leaving + arriving) / 2)
    cost = miss / (SLACK_SIDES * side + SLACK_OF_WAY * length_of(way))
    growth = abs(np.log(firsts.side[b] / lasts.side[a]))
    fits = (cost < 1) & (growth < np.log(LARGEST_GROWTH) + 0.05 * length_of(way) / side)
    # One who leaves and another who enters at the same place would average out to standing still.
    heading, onward = lasts.heading[a], -firsts.heading[b]
    fits &= (heading * onward).sum(axis=1) >= 0
    for direction in (heading, onward):
        fits &= (direction * way).sum(axis=1) >= -BACKSLIDE_SIDES * side * length_of(direction)

    order = np.argsort(cost + growth + hidden_s / LONGEST_HIDDEN_S, kind="stable")
    sequels: dict[int, int] = {}
    taken: set[int] = set()
    for fragment, sequel in np.stack([a, b], axis=1)[order[fits[order]]].tolist():
        if fragment not in sequels and sequel not in taken:
            sequels[fragment] = sequel
            taken.add(sequel)
    return np.fromiter(sequels, np.int64), np.fromiter(sequels.values(), np.int64)


def join(points: TrackPoints, fragments: NDArray[np.int64], sequels: NDArray[np.int64]) -> TrackPoints:
    """Each chain takes the id of its first fragment, and the label that has the most score behind it."""
    if not len(fragments):
        return points
    starts = points.starts
    head = np.arange(len(starts) - 1)
    head[sequels] = fragments
    while (head != head[head]).any():
        head = head[head]
    chain = np.repeat(head, np.diff(starts))
    votes = np.zeros((len(head), points.labels.max() + 1))
    np.add.at(votes, (head, points.labels[starts[:-1]]), np.add.reduceat(points.scores, starts[:-1]) + 1e-6)
    joined = replace(
        points, track=points.track[starts[chain]], labels=votes.argmax(axis=1).astype(np.int32)[chain]
    )
    return joined.take(np.lexsort((points.time_s, chain)))
