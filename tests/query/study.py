"""Random runs, and their answers worked out point by point in plain Python."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from otif.records.scene import Crosswalk, Line, Movement, Scene, Zone
from tests.handmade import input_of, run_of, track_through

CLASSES = ("person", "car", "bus")
FPS, DURATION_S = 10, 120
COVERED_S = ((0, 38.05), (61.05, DURATION_S))
LINES = (
    Line("a", (20, 60), (300, 60)),
    Line("b", (260, 20), (260, 220)),
    Line("c", (20, 180), (200, 180)),
    Line("d", (140, 20), (140, 220)),
)
WAYS = (("a", "b"), ("a", "c"), ("b", "a"), ("c", "c"), ("c", "b"))
SCENE = Scene(
    lines=LINES,
    movements=[Movement(name=entry + exit, entry=entry, exit=exit) for entry, exit in WAYS],
    crosswalks=[Crosswalk(name="zebra", corners=[(30, 100), (110, 100), (110, 140), (30, 140)])],
    zones=[Zone(name="bay", corners=[(50, 30), (280, 40), (150, 110), (290, 210), (60, 190)])],
    ignored=[
        Zone(name="hedge", corners=[(200, 10), (300, 30), (230, 100)]),
        Zone(name="wall", corners=[(210, 20), (250, 20), (250, 130), (210, 130)]),
    ],
)


@dataclass
class Walk:
    number: int
    kind: str
    frames: np.ndarray
    places: np.ndarray
    inferred: np.ndarray

    def at(self, frames):
        return np.transpose([np.interp(frames, self.frames, axis) for axis in self.places.T])


def random_run(folder, seed, count=40):
    """Tracks that leap about with gaps of their own. Their points keep clear of the lines' bands."""
    rng = np.random.default_rng(seed)
    walks, parts = [], []
    for number in range(1, count + 1):
        length, label = rng.integers(1, 12), rng.integers(len(CLASSES))
        frames = rng.integers(900) + np.cumsum(rng.integers(1, 25, length))
        places = (rng.integers(1, [31, 23], (length, 2)) * 10 + rng.uniform(4, 6, (length, 2))).astype("f4")
        points = track_through(*places.T, track=number, label=label, size=(2, 2), frames=frames, fps=FPS)
        points.inferred[:] = rng.random(length) < 0.15
        walks.append(Walk(number, CLASSES[label], frames, places.astype(float), points.inferred))
        parts.append(points)
    inputs = [input_of(DURATION_S, fps=FPS, covered_s=COVERED_S)]
    return run_of(folder, parts, inputs, CLASSES), walks


def is_covered(time_s):
    return np.any([(from_s <= time_s) & (time_s < until_s) for from_s, until_s in COVERED_S], axis=0)


def is_inside(zone, places):
    """By the angle that the outline winds through."""
    rays = np.array(zone.corners) @ [1, 1j] - (np.asarray(places) @ [1, 1j])[..., None]
    return abs(np.angle(np.roll(rays, 1, -1) / rays).sum(-1)) > np.pi


def is_ignored(places):
    return np.any([is_inside(zone, places) for zone in SCENE.ignored], axis=0)


def crossings_of(walk):
    """The time, line, direction and inferredness of each."""
    found = []
    for line in (*LINES, *[Line("zebra", (30, 120), (110, 120))] * (walk.kind == "person")):
        along = np.subtract(line.end, line.start)
        for i, (a, b) in enumerate(pairwise(walk.places)):
            matrix = np.column_stack([b - a, -along])
            share, place = np.linalg.solve(matrix, line.start - a) if np.linalg.det(matrix) else (-1, -1)
            if 0 < share < 1 and 0 < place < 1 and not is_ignored(a + share * (b - a)):
                time_s = (walk.frames[i] + share * (walk.frames[i + 1] - walk.frames[i])) / FPS
                direction = "forward" if np.linalg.det(matrix) > 0 else "backward"
                found.append((round(time_s, 3), line.name, direction, bool(walk.inferred[i : i + 2].any())))
    return sorted(found)


def movement_of(walk):
    """Its time and name, or None."""
    passed = [crossing for crossing in crossings_of(walk) if crossing[1] in "abc"]
    fitting = [
        (entry[0], -leaving[0], entry[1] + leaving[1])
        for i, entry in enumerate(passed)
        for leaving in passed[i + 1 :]
        if (entry[1], leaving[1]) in WAYS and entry[1:3] != leaving[1:3]
    ]
    return min(fitting)[::2] if fitting else (passed[0][0], "(no movement)") if passed else None
