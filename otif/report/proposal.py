"""Lines and movements for a first count, from the tracks alone."""

import numpy as np
from numpy.typing import NDArray

from otif._core.tracking import assign
from otif.query.crossings import scene_crossings
from otif.query.movements import assign_movements
from otif.records.errors import OtifError
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.records.scene import Line, Movement, Scene
from otif.records.scene_parts import ARMS
from otif.report.gates import place_gates
from otif.report.trails import trails_of

HEADING = """\
# Places are pixels from the picture's upper left corner.
# Proposed approaches and turns take the top of the picture for north.
"""
_BETWEEN_POINTS_DEGREES = 20
"""How much better north-east must fit an arm than north does, since count forms know four arms."""


def propose(points: TrackPoints, classes: tuple[str, ...], size: Size, scene: Scene) -> Scene:
    """`scene` with new lines and movements. Vehicles decide, where there are any."""
    gates: list[tuple[complex, complex]] = []
    motor_vehicle_mask = np.array([each.is_motor_vehicle for each in scene.resolve_classes(classes)], bool)
    for chosen in (points.take(motor_vehicle_mask[points.labels]), points):
        if gates := place_gates(trails_of(chosen), size)[: len(ARMS)]:
            break
    else:
        raise OtifError("No track travels far enough to propose lines from; draw them with `otif scene`.")
    taken = {crosswalk.name for crosswalk in scene.crosswalks}
    lines = {
        arm: Line(
            arm + " arm" * (arm in taken), *((float(round(p.real)), float(round(p.imag))) for p in gate)
        )
        for arm, gate in _arms_of(gates).items()
    }
    ways = Movement.between_arms({arm: line.name for arm, line in lines.items()})
    scene = scene.but(frame_size=size, lines=tuple(lines.values()), movements=ways)
    made = set(assign_movements(scene_crossings(chosen, scene, classes), scene).tolist())
    seen = [way for number, way in enumerate(ways) if number in made]
    entries, exits = {way.entry for way in seen}, {way.exit for way in seen}
    # A rare turn may be missing from these tracks, and still needs its row.
    ways = tuple(
        w for w in ways if w in seen or (w.entry != w.exit and w.entry in entries and w.exit in exits)
    )
    used = [line for line in scene.lines if line.name in entries | exits or not seen]
    return scene.but(lines=used, movements=ways)


def _arms_of(gates: list[tuple[complex, complex]]) -> dict[str, tuple[complex, complex]]:
    """By where each line lies among the others, and by where it faces."""
    starts, ends = np.array(gates).T
    middles = (starts + ends) / 2
    outward = _unit(middles - middles.mean()) + _unit((starts - ends) * 1j)
    numbers = np.arange(len(ARMS))
    bearings = -1j * np.exp(2j * np.pi * numbers / len(ARMS))
    misfit = abs(np.angle(outward[:, None] / bearings, deg=True)) + _BETWEEN_POINTS_DEGREES * (numbers % 2)
    gate_of = assign((360 - misfit.T).astype(np.float32))
    return {arm: gates[gate] for arm, gate in zip(ARMS, gate_of, strict=True) if gate >= 0}


def _unit(vectors: NDArray) -> NDArray[np.complex128]:
    return vectors / np.maximum(abs(vectors), 1e-9)
