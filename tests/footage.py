"""Real footage and its ground truth, for tests and benchmarks. Each function skips without the data.

OTIF_TEST_DATA names its folder, whose layout is in docs/benchmarks.md.
"""

import configparser
import json
import os
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
import pytest

from otif.evaluate.crossings import match_crossings
from otif.evaluate.tally import Tally
from otif.query.crossings import find_crossings
from otif.records.classes import ROAD_USERS, VEHICLES
from otif.records.frames import Size
from otif.records.line import Line
from otif.records.points import TrackPoints

DATA = Path(os.environ.get("OTIF_TEST_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
COUNTED_CAMERAS = (
    "roundabout",
    "detrac-39031",
    "cdnet-highway",
    "freeway-lowres",
    "junction-crosswalks",
    "intel-cars",
)
TRACK_SETS = ("uavdt-m0701", "uavdt-m0603", "detrac-20011", "urban-rouen", "urban-stmarc")


def data_path(*parts):
    path = DATA.joinpath(*parts)
    if not path.exists():
        pytest.skip(f"needs real footage at {path}; see Footage in docs/benchmarks.md")
    return path


def camera(name):
    """The camera's first video file."""
    return min(p for p in data_path("cameras", name).iterdir() if p.suffix in (".mp4", ".avi"))


def true_crossings(name):
    """A dict per count line, with name, start, end, frames and optional_frames."""
    return json.loads(data_path("cameras", name, "crossings.json").read_text())["lines"]


def score_crossings(name, points, classes=ROAD_USERS, frames=None):
    """A Tally of the vehicles in `points` over all of the camera's lines, matched within a second.

    `frames` is the range of source frames that was extracted, by default all. Where it cuts the clip, true
    crossings within a second of the cut are optional.
    """
    with av.open(camera(name)) as container:
        second = float(container.streams.video[0].average_rate)
    start, stop = (0, np.inf) if frames is None else (frames.start, frames.stop)
    vehicles = points.take(np.isin(classes, VEHICLES)[points.labels])
    tally = Tally()
    for line in true_crossings(name):
        found = find_crossings(vehicles, [Line(line["name"], tuple(line["start"]), tuple(line["end"]))]).frame
        true = [f for f in line["frames"] if (start + second if start else 0) <= f < stop - second]
        optional = [f for f in line["frames"] if f not in true] + line["optional_frames"]
        optional = [f for f in optional if start - second <= f < stop + second]
        tally += match_crossings(found[(start <= found) & (found < stop)], true, second, optional)
    return tally


@dataclass(frozen=True)
class TrueTracks:
    points: TrackPoints
    fps: float
    size: Size
    frame_count: int


def true_tracks(name):
    """The scored boxes of one of `TRACK_SETS` or of `pets09-s2l1`, all under label 0."""
    if name == "pets09-s2l1":
        folder, fps, size, frame_count = data_path("cameras", name), 7.0, Size(768, 576), 795
    else:
        folder = data_path("tracks", name)
        parser = configparser.ConfigParser()
        parser.read(folder / "seqinfo.ini")
        info = parser["Sequence"]
        fps, frame_count = info.getfloat("frameRate"), info.getint("seqLength")
        size = Size(info.getint("imWidth"), info.getint("imHeight"))
    rows = np.loadtxt(folder / "gt.txt", delimiter=",")
    rows = rows[rows[:, 6] != 0]
    rows = rows[np.lexsort((rows[:, 0], rows[:, 1]))]
    frame = rows[:, 0].astype(np.int64) - 1
    points = TrackPoints(
        track=rows[:, 1].astype(np.int64),
        frame=frame,
        time_s=frame / fps,
        boxes=np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]).astype(np.float32),
        scores=np.ones(len(rows), np.float32),
        labels=np.zeros(len(rows), np.int32),
        inferred=np.zeros(len(rows), bool),
    )
    return TrueTracks(points, fps, size, frame_count)
