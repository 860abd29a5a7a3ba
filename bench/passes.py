"""One pass of the loop in this process, from the file to the tracks."""

import time
from dataclasses import dataclass

import numpy as np

from otif.evaluate.detections import mean_average_precision
from otif.evaluate.tracks import hota
from otif.pipeline.clip import Clip
from otif.pipeline.loop import run_loop
from otif.pipeline.rig import Rig
from otif.records.classes import PERSON, ROAD_USERS
from otif.records.detections import Detections
from otif.records.points import TrackPoints
from otif.records.setting import Setting
from tests.footage import true_tracks

PEDESTRIANS = "pets09-s2l1"


@dataclass(frozen=True)
class Pass:
    found: Detections
    tracks: TrackPoints
    wall_s: float
    cpu_s: float


def timed_pass(rig: Rig, setting: Setting, clip: Clip) -> Pass:
    rig.warm(setting, clip.video.size)
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    steps = list(run_loop(rig, setting, [clip]))
    wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
    found = Detections.concatenate([step.result.detections for step in steps if step.result])
    return Pass(found, TrackPoints.concatenate([step.tracks for step in steps]), wall_s, cpu_s)


def people_scores(run: Pass) -> tuple[float, float]:
    """HOTA, and average precision at IoU 0.5, of a pass over `PEDESTRIANS`."""
    person, frames, true = ROAD_USERS.index(PERSON), run.found.frames, true_tracks(PEDESTRIANS).points
    true = true.take(np.isin(true.frame, frames))
    rows = true.take(np.argsort(true.frame, kind="stable"))
    boxes = Detections(frames, run.found.times_s, rows.frame, rows.boxes, rows.scores, rows.labels + person)
    people = run.tracks.take(run.tracks.labels == person)
    return 100 * hota(people, true), 100 * mean_average_precision(run.found, boxes)
