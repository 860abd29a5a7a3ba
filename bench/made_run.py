"""A run of any size, of tracks through a junction that are made by rule, so that its answers are known."""

from datetime import datetime, timedelta

import numpy as np

from otif.records.points import TrackPoints
from otif.records.scene import GroundPoint, Line, Movement, Scene, Zone
from tests.handmade import input_of, run_of

PER_TRACK, PER_FILE, FILE_S, FPS, GAP = 100, 1500, 900, 30, 3
CLASSES = ("car", "bus", "truck")
CENTRE, REACH_PX, PX_PER_M = 500 + 500j, 450, 10
ARMS = {"east": 1, "south": 1j, "west": -1, "north": -1j}


def place(number):
    return number.real, number.imag


def square(middle, reach):
    return [place(middle + reach * (1 + 1j) * turn) for turn in ARMS.values()]


SCENE = Scene(
    time_zone="Europe/Berlin",
    lines=[
        Line(arm, *(place(CENTRE + way * (250 + side)) for side in (-100j, 100j)))
        for arm, way in ARMS.items()
    ],
    movements=Movement.between_arms({arm: arm for arm in ARMS}),
    zones=[Zone(name="box", corners=square(CENTRE, 100))],
    ignored=[Zone(name="car park", corners=square(150 + 150j, 100))],
    ground=[GroundPoint(pixel=p, metres=np.divide(p, PX_PER_M)) for p in square(CENTRE, 300)],
)


def file_of_tracks(seed):
    """Each comes in on one arm and leaves on another, at 9 m/s. About 17 are in view at a time."""
    rng = np.random.default_rng(seed)
    entry, turn = 1j ** rng.integers(4, size=(PER_FILE, 1)), 1j ** rng.integers(1, 4, (PER_FILE, 1))
    along = np.linspace(-REACH_PX, REACH_PX, PER_TRACK)
    feet = (CENTRE + np.where(along < 0, entry, entry * turn) * abs(along)).ravel()
    firsts = np.sort(rng.integers(FILE_S * FPS // GAP - PER_TRACK, size=PER_FILE))
    frame = ((firsts[:, None] + np.arange(PER_TRACK)) * GAP).ravel()
    boxes = np.column_stack([feet.real - 20, feet.imag - 20, feet.real + 20, feet.imag])
    boxes = (boxes + rng.normal(0, 0.5, boxes.shape)).astype(np.float32)
    track, labels = np.arange(PER_FILE), rng.choice(3, PER_FILE, p=[0.85, 0.05, 0.1]).astype(np.int32)
    scores, inferred = rng.random(len(frame), np.float32), np.zeros(len(frame), bool)
    return TrackPoints(
        track.repeat(PER_TRACK), frame, frame / FPS, boxes, scores, labels.repeat(PER_TRACK), inferred
    )


def made_run(folder, files):
    SCENE.save(folder / "scene.toml")
    inputs = [
        input_of(
            FILE_S, size=(1000, 1000), fps=FPS, offset_s=s, clock=datetime(2025, 5, 5) + timedelta(seconds=s)
        )
        for s in range(0, files * FILE_S, FILE_S)
    ]
    return run_of(folder, ((number, file_of_tracks(number)) for number in range(files)), inputs, CLASSES)
