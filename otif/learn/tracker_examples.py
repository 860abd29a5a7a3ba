"""Training examples for the recurrent tracker: its own choices on clips whose true tracks are known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from otif._core import tracking
from otif.learn.tracker_clips import Flaws, detect, sample_frames
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.track.native import NativeTracker
from otif.track.recurrent import in_pixels
from otif.track.tracker import track_all

FRAMES_PER_CLIP = 20
LONGEST_GAP_S = 3.2
_PATH_STEP_S = 0.3
_MOST_PATH_POINTS = 20_000


@dataclass(frozen=True)
class Examples:
    """Steps of tracks, the choices that tracks faced, and the pairs of track and box to choose from."""

    steps: NDArray[np.float32]
    step_track: NDArray[np.int64]
    step_depth: NDArray[np.int64]
    """How many steps of the track came before."""
    choices: NDArray[np.float32]
    choice_track: NDArray[np.int64]
    choice_depth: NDArray[np.int64]
    """That of the track's latest step."""
    pairs: NDArray[np.float32]
    pair_choice: NDArray[np.int64]
    pair_box: NDArray[np.int64]
    pair_is_right: NDArray[np.int64]

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Keeps the tracks, choices and boxes of the parts apart."""
        renumbered, tracks, choices, boxes = [], 0, 0, 0
        for part in parts:
            shifted = replace(
                part,
                step_track=part.step_track + tracks,
                choice_track=part.choice_track + tracks,
                pair_choice=part.pair_choice + choices,
                pair_box=part.pair_box + boxes,
            )
            renumbered.append(vars(shifted).values())
            tracks += int(part.step_track.max(initial=-1)) + 1
            choices += len(part.choices)
            boxes += int(part.pair_box.max(initial=-1)) + 1
        return cls(*map(np.concatenate, zip(*renumbered, strict=True)))


def usual_paths(reference: TrackPoints, frame_size: Size) -> NDArray[np.float32]:
    """The reference as the table that a model carries. A point is kept for each stretch of time and way."""
    first = np.repeat(reference.starts[:-1], np.diff(reference.starts))
    age_s = reference.time_s - reference.time_s[first]
    kept = np.diff(age_s // _PATH_STEP_S, prepend=-1) != 0
    kept[reference.starts[:-1]] = kept[reference.starts[1:] - 1] = True
    table = np.column_stack([reference.track, age_s, reference.boxes / (frame_size * 2)])[kept]
    # Most points of a busy junction stand still. The ends of a wait are enough.
    least_move = 0.05 * np.tile(table[1:, 4:] - table[1:, 2:4], 2)
    moved = (np.abs(np.diff(table[:, 2:], axis=0)) > least_move).any(axis=1) & (np.diff(table[:, 0]) == 0)
    return table[np.r_[moved, False][: len(table)] | np.r_[False, moved][: len(table)]][
        -_MOST_PATH_POINTS:
    ].astype(np.float32)


def random_flaws(rng: Generator) -> Flaws:
    """From a perfect detector to a poor one."""
    if rng.random() < 0.2:
        return Flaws(jitter=rng.uniform(0, 0.02))
    return Flaws(*(rng.random(5) ** [1, 1.5, 2, 3, 3] * [0.08, 0.25, 0.15, 0.2, 0.15]))


def random_gap_s(finest_s: float, rng: Generator) -> float:
    """1, 2, 4 ... times the reference's own gap or anything between, and more often long, where it is hard."""
    doublings = np.log2(max(LONGEST_GAP_S / finest_s, 1)) * rng.random() ** 0.6
    return finest_s * 2 ** (np.floor(doublings) if rng.random() < 0.3 else doublings)


def record_clip(
    network: tracking.Network,
    points: TrackPoints,
    paths: NDArray[np.float32],
    frame_size: Size,
    guidance: float,
    rng: Generator,
) -> Examples:
    """Tracks a random stretch of `points` at a random rate, with a detector's faults.

    `guidance` is the log odds by which the truth sways each match.
    """
    finest_s = float(np.median(np.diff(np.unique(points.time_s))))
    rows = sample_frames(points, random_gap_s(finest_s, rng), float(rng.choice([0, 0, 0.2, 0.6])), rng)
    rows = rows[rng.integers(max(len(rows) - FRAMES_PER_CLIP, 0) + 1) :][:FRAMES_PER_CLIP]
    found, truth = detect(points, points.frame[rows], points.time_s[rows], frame_size, random_flaws(rng), rng)
    recorder = tracking.ExampleRecorder(network, in_pixels(paths, frame_size), frame_size, truth, guidance)
    unlabelled = replace(found, labels=np.zeros_like(found.labels))
    track_all(NativeTracker(recorder, ["object"], frame_size, threshold=0), unlabelled)
    steps, step_places, choices, choice_places, pairs, pair_links = recorder.examples()
    return Examples(steps, *step_places.T, choices, *choice_places.T, pairs, *pair_links.T)  # type: ignore[call-arg]
