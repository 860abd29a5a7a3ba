"""Which movement each track makes."""

import numpy as np
from numpy.typing import NDArray

from otif.query.crossings import Crossings
from otif.records.scene import Scene
from otif.runtime.jit import compiled

NO_MOVEMENT = "(no movement)"


def assign_movements(crossings: Crossings, scene: Scene) -> NDArray[np.int64]:
    """For each crossing, the number of the movement that it is the entry of, or -1.

    A track makes one movement at most: from its earliest crossing that starts any, to the latest that ends
    one from there. A track that crosses a movement's line and makes none has `len(scene.movements)` on the
    first such crossing.
    """
    assigned = np.full(len(crossings), -1, np.int64)
    if not scene.movements:
        return assigned
    numbers = {line.name: number for number, line in enumerate(scene.count_lines)}
    between = np.full((len(numbers), len(numbers)), -1, np.int64)
    for number, movement in enumerate(scene.movements):
        between[numbers[movement.entry], numbers[movement.exit]] = number
    used = np.maximum(between, between.T).max(axis=0) >= 0
    order = np.lexsort((crossings.time_s, crossings.row))
    order = order[used[crossings.line[order]]]
    track, line, forward = crossings.track[order], crossings.line[order], crossings.forward[order]
    chosen = assigned[order]
    _assign(track, line, forward, between, len(scene.movements), chosen)
    assigned[order] = chosen
    return assigned


@compiled
def _assign(
    track: NDArray, line: NDArray, forward: NDArray, between: NDArray, none: int, chosen: NDArray
) -> None:
    first = 0
    while first < len(track):
        stop = first + 1
        while stop < len(track) and track[stop] == track[first]:
            stop += 1
        entry, movement = first, -1
        while entry < stop and movement < 0:
            for leaving in range(entry + 1, stop):
                # A U-turn comes back over its line.
                possible = line[leaving] != line[entry] or forward[leaving] != forward[entry]
                if possible and between[line[entry], line[leaving]] >= 0:
                    movement = between[line[entry], line[leaving]]
            entry += 1
        if movement < 0:
            chosen[first] = none
        else:
            chosen[entry - 1] = movement
        first = stop
