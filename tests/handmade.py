"""Tracks written out by hand, and true tracks in the place of a detector or a tracker."""

from pathlib import Path

import numpy as np

import otif
from otif.records.classes import ROAD_USERS
from otif.records.detections import Detections
from otif.records.points import TrackPoints
from otif.store.manifest import Input, Job, Manifest
from otif.store.run import write_tracks


def track_through(xs, ys, *, track=0, label=0, size=(40, 20), frames=None, fps=25):
    """A track whose box has its bottom centre at each (x, y) in turn."""
    xs, ys = np.broadcast_arrays(np.asarray(xs, float), np.asarray(ys, float))
    frame = np.arange(len(xs)) if frames is None else np.asarray(frames, np.int64)
    return TrackPoints(
        track=np.full(len(xs), track, np.int64),
        frame=frame,
        time_s=frame / fps,
        boxes=np.stack([xs - size[0] / 2, ys - size[1], xs + size[0] / 2, ys], 1).astype(np.float32),
        scores=np.ones(len(xs), np.float32),
        labels=np.full(len(xs), label, np.int32),
        inferred=np.zeros(len(xs), bool),
    )


def input_of(duration_s=10.0, *, path="clip.mp4", size=(320, 240), fps=25, **fields):
    """A file that was seen from end to end, unless `fields` say otherwise."""
    whole = {"camera": "pole", "covered_s": [(0, duration_s)], "frame_count": round(duration_s * fps)}
    return Input(path=str(path), frame_size=size, duration_s=duration_s, **whole | fields)


def run_of(folder, tracks, inputs=None, classes=ROAD_USERS):
    """Writes a run and opens it. `tracks` is points in input 0, or gives such points or (input, points) pairs.

    The input of a pair may be an array with a number for each point.
    """
    folder, inputs = Path(folder), inputs or [input_of()]
    with write_tracks(folder, classes) as writer:
        for part in [tracks] if isinstance(tracks, TrackPoints) else tracks:
            number, points = (0, part) if isinstance(part, TrackPoints) else part
            writer.add(number, points, inputs[np.ravel(number)[0]].camera)
    fields = {"job": Job(classes=classes), "inputs": inputs, "track_count": writer.track_count}
    Manifest(otif_version=otif.__version__, complete=True, engine={}, **fields).save(folder)
    return otif.open(folder)


def sampled(points, frames):
    """What a faultless tracker gives from these frames: the tracks that are on two of them or more."""
    points = points.take(np.isin(points.frame, frames))
    lengths = np.diff(points.starts)
    return points.take(np.repeat(lengths > 1, lengths))


def detections_of(points, frames, fps):
    seen = points.take(np.isin(points.frame, frames))
    seen = seen.take(np.argsort(seen.frame, kind="stable"))
    return Detections(frames, frames / fps, seen.frame, seen.boxes, seen.scores, seen.labels)


class Replay:
    """A tracker that gives each of the known tracks once its last frame has been read."""

    def __init__(self, points):
        self.points = points

    def update(self, detections):
        starts = self.points.starts
        ended = np.repeat(self.points.frame[starts[1:] - 1] <= detections.frames[-1], np.diff(starts))
        given, self.points = self.points.take(ended), self.points.take(~ended)
        return given

    def finish(self):
        return self.points


def edge_zones(size):
    """Strips along the frame's edges. The bottom one is thinner, as a box's foot reaches it first."""
    far = np.inf
    return {
        "west": (-far, -far, 100, far),
        "east": (size[0] - 104, -far, far, far),
        "north": (-far, -far, far, 80),
        "south": (-far, size[1] - 50, far, far),
    }
