"""How the picture moved within one span: a few frames are compared, and a change is found by halving."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from otif.detect.view_motion import TOLERANCE_PX, UNMOVED, Pose, distance_px, locate
from otif.detect.view_outline import Outline
from otif.records.frames import Size
from otif.records.view import Aim, Picture, flat

PROBE_EVERY_S = 15.0
_MOST_PROBES = 40
_MOST_PICTURES = 3
_DRIFT_PX = 1.5


@dataclass(frozen=True)
class _Place:
    anchor: int | None
    """The frame that this one was found in; None where the span has too many unrelated pictures."""
    pose: Pose


def find_aims(
    thumbnails: NDArray[np.uint8], times_s: NDArray[np.float64], rows: NDArray[np.int64], source_size: Size
) -> tuple[tuple[Picture, ...], tuple[Aim, ...]]:
    """Looks only at `rows`, of which there is at least one."""
    times_s = times_s[rows]
    outline = cache(lambda i: Outline.of(thumbnails[rows[i]], source_size))
    shape = outline(0).edges.shape
    anchors: list[int] = []
    places: dict[int, _Place] = {}

    def place(i: int, before: int) -> None:
        beside = places.get(before, _Place(None, UNMOVED))
        for anchor in sorted(anchors, key=lambda anchor: anchor != beside.anchor):
            guess = beside.pose if anchor == beside.anchor else UNMOVED
            if fit := locate(outline(i), outline(anchor), guess):
                places[i] = _Place(anchor, fit.pose)
                return
        if len(anchors) < _MOST_PICTURES:
            anchors.append(i)
        places[i] = _Place(i if i in anchors else None, UNMOVED)

    def apart_px(i: int, j: int) -> float:
        a, b = places[i], places[j]
        return distance_px(a.pose, b.pose, shape) if a.anchor == b.anchor else np.inf

    count = int(np.clip((times_s[-1] - times_s[0]) / PROBE_EVERY_S + 2, 3, _MOST_PROBES // 2))
    probes = np.unique(np.searchsorted(times_s, np.linspace(times_s[0], times_s[-1], count))).tolist()
    for before, i in pairwise([0, *probes]):
        place(i, before)
    stretches = [(apart_px(first, last), first, last) for first, last in pairwise(probes)]
    while stretches and len(places) < _MOST_PROBES:
        stretches.sort()
        whole_px, first, last = stretches.pop()
        if last - first > 1 and whole_px > TOLERANCE_PX:
            place(middle := (first + last) // 2, first)
            halves = [(apart_px(i, j), i, j) for i, j in ((first, middle), (middle, last))]
            # Drift spreads over both halves, and needs no exact moment.
            stretches += [half for half in halves if half[0] > min(0.85 * whole_px, _DRIFT_PX)]

    changes = [0]
    for i in sorted(places):
        if apart_px(i, changes[-1]) > TOLERANCE_PX:
            changes.append(i)
    pictures = []
    for anchor in anchors:
        alike = [i for i in places if apart_px(i, anchor) <= TOLERANCE_PX]
        pictures.append(Outline.median([outline(i) for i in alike[:5]]).packed())
    numbers: dict[int | None, int] = {anchor: number for number, anchor in enumerate(anchors)}
    aims = (
        Aim(from_s=times_s[i], picture=numbers.get(places[i].anchor), pose=flat(places[i].pose))
        for i in changes
    )
    return tuple(pictures), tuple(aims)
