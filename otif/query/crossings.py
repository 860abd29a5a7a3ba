"""Where tracks cross count lines.

A track's position is the bottom centre of its box. Boxes jitter in proportion to their size, so each line
has a band around it, and a track is only *clear* of the line outside that band. It crosses when it goes from
clear on one side to clear on the other, and is counted where it last passed the line on the way, if that is
between the line's ends. A track that begins or ends inside the band counts too, provided that it covers the
band's width and has settled on a side there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from otif.query.areas import foot, inside_any
from otif.records.line import Line
from otif.records.points import TrackPoints
from otif.records.scene import Scene
from otif.runtime.jit import compiled

MARGIN_SHARE = 0.2
"""How far the band reaches to each side, as a share of the box's extent across the line."""

LEAST_MARGIN_PX = 3.0

SETTLED_SHARE = 0.75
"""A track that wavers over the line at one of its ends is on a side if this share of those points is."""


@dataclass(frozen=True)
class Crossings:
    """A row per crossing, ordered by line and then as the points are."""

    line: NDArray[np.int32]
    """Indexes the lines that were asked about."""
    row: NDArray[np.int64]
    """The crossing lies between this row of the points and the next."""
    track: NDArray[np.int64]
    labels: NDArray[np.int32]
    forward: NDArray[np.bool_]
    frame: NDArray[np.int64]
    """The source frame nearest to the crossing."""
    time_s: NDArray[np.float64]
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    inferred: NDArray[np.bool_]
    """Whether either of the two points was inferred."""

    def __len__(self) -> int:
        return len(self.line)

    def take(self, rows: NDArray | slice) -> Self:
        return type(self)(*(getattr(self, f.name)[rows] for f in fields(self)))


def find_crossings(points: TrackPoints, lines: Sequence[Line]) -> Crossings:
    ends = np.array([(*line.start, *line.end) for line in lines], np.float64).reshape(-1, 4)
    boxes = np.ascontiguousarray(points.boxes, np.float32)
    starts = points.starts
    offsets, margins = np.empty((2, np.diff(starts).max(initial=0)))
    found = np.empty((len(points) // 8 + 16, 4))
    while (count := _cross(boxes, starts, ends, offsets, margins, found)) > len(found):
        found = np.empty((count, 4))
    line, row, share, forward = found[np.argsort(found[:count, 0], kind="stable")].T
    row = row.astype(np.int64)

    def between(values: NDArray) -> NDArray[np.float64]:
        before = values[row].astype(np.float64)
        return before + share * (values[row + 1] - before)

    return Crossings(
        line=line.astype(np.int32),
        row=row,
        track=points.track[row],
        labels=points.labels[row],
        forward=forward > 0,
        frame=np.rint(between(points.frame)).astype(np.int64),
        time_s=between(points.time_s),
        x=(between(boxes[:, 0]) + between(boxes[:, 2])) / 2,
        y=between(boxes[:, 3]),
        inferred=points.inferred[row] | points.inferred[row + 1],
    )


def scene_crossings(points: TrackPoints, scene: Scene, classes: Sequence[str]) -> Crossings:
    """Over `scene.count_lines`, outside the ignored areas. Vehicles do not count on crosswalks."""
    found = find_crossings(points, scene.count_lines)
    on_foot = np.array([each.is_crosswalk_user for each in scene.resolve_classes(classes)])[found.labels]
    ignored = inside_any(scene.ignored, found.x, found.y)
    return found.take((on_foot | (found.line < len(scene.lines))) & ~ignored)


@compiled
def _cross(
    boxes: NDArray, starts: NDArray, ends: NDArray, offsets: NDArray, margins: NDArray, found: NDArray
) -> int:
    """Notes each crossing's line, row, share of the way to the next row, and direction, while there is room."""
    total = 0
    for track in range(len(starts) - 1):
        first, count = starts[track], starts[track + 1] - starts[track]
        left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
        for row in range(first, first + count):
            x, y = foot(boxes, row)
            left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
        for line in range(len(ends)):
            x1, y1, x2, y2 = ends[line, 0], ends[line, 1], ends[line, 2], ends[line, 3]
            if max(x1, x2) < left or min(x1, x2) > right or max(y1, y2) < top or min(y1, y2) > bottom:
                continue
            # Distances are scaled by the line's length, so that a point on the line gives exactly zero.
            dx, dy = x2 - x1, y2 - y1
            least_margin = LEAST_MARGIN_PX * np.sqrt(dx * dx + dy * dy)
            for i in range(count):
                x, y = foot(boxes, first + i)
                width, height = boxes[first + i, 2] - boxes[first + i, 0], y - boxes[first + i, 1]
                offsets[i] = (y - y1) * dx - (x - x1) * dy
                margins[i] = max(least_margin, MARGIN_SHARE * (abs(dy) * width + abs(dx) * height))
            side = _side_at_end(offsets, margins, count, 1)
            for i in range(1, count):
                now = np.sign(offsets[i]) if abs(offsets[i]) > margins[i] else 0.0
                if i == count - 1:
                    now = _side_at_end(offsets, margins, count, -1)
                if now * side < 0:
                    before = i - 1
                    while offsets[before] * now > 0:
                        before -= 1
                    share = offsets[before] / (offsets[before] - offsets[before + 1])
                    (xa, ya), (xb, yb) = foot(boxes, first + before), foot(boxes, first + before + 1)
                    along = (xa + share * (xb - xa) - x1) * dx + (ya + share * (yb - ya) - y1) * dy
                    if 0 <= along <= dx * dx + dy * dy:
                        if total < len(found):
                            found[total, 0], found[total, 1] = line, first + before
                            found[total, 2], found[total, 3] = share, now
                        total += 1
                if now:
                    side = now
    return total


@compiled
def _side_at_end(offsets: NDArray, margins: NDArray, count: int, inwards: int) -> float:
    """The side (1 or -1) on which a track begins or ends, or 0 where jitter may have put it there."""
    end = 0 if inwards > 0 else count - 1
    side = np.sign(offsets[end])
    if abs(offsets[end]) > margins[end]:
        return side
    on_side = wavering = 0
    clear = False
    for step in range(count):
        i = end + step * inwards
        offset = offsets[i] * side
        if offset > margins[i]:
            return 0.0
        clear |= offset < -margins[i]
        if offset > 0 and not clear:
            on_side, wavering = on_side + 1, step + 1
        if clear and abs(offsets[end]) - offset > 2 * margins[i]:
            return side if on_side >= SETTLED_SHARE * wavering else 0.0
    return 0.0
