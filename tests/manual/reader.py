"""What a reader of the manual has at hand: the files and variables that its examples name."""

import re
import shutil
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import xlsxwriter

import otif
from otif.api import pages
from otif.records.classes import ROAD_USERS
from otif.records.scene import GroundPoint, Movement, Zone
from otif.records.setting import DEFAULT_DETECTOR
from otif.simulate.drawing import draw_frames, write_video
from otif.simulate.junction import PX_PER_M
from otif.tuning.modules import PRESETS
from tests.handmade import Replay, detections_of
from tests.steady_clock import steady_clock

_FIRST_HOUR, _SECOND_HOUR = "2026-03-04_07-00-00.mp4", "2026-03-04_08-00-00.mp4"
_COPIES_OF_THE_VIDEO = (
    "east.mp4",
    f"pole-12/{_SECOND_HOUR}",
    *(f"{folder}/{_FIRST_HOUR}" for folder in ("pole-12", "junction", "camera", "recordings")),
    f"s3/archive/junction/{_FIRST_HOUR}",
)
_TRUE_COUNTS = (("line", "class", "count"), ("north", "car", 9))


@contextmanager
def stand_ins(recipes: Path, detector_file: Path):
    """For the default detector, for the minutes that training takes, and for the reader at a browser."""
    (recipes / f"{DEFAULT_DETECTOR}.toml").write_text(f"onnx = '{detector_file}'", "utf-8")
    edit_scene = pages.edit_scene

    def edit_and_save(tracks, path=None, **options):
        if not (file := Path(path or tracks.path / pages.SCENE_FILE)).exists():
            pages.propose_scene(tracks, file)
        return edit_scene(tracks, path, **options)

    with pytest.MonkeyPatch.context() as patch, steady_clock():
        patch.setattr("otif.learn.detectors.RECIPES", recipes)
        patch.setattr("otif.learn.detectors.resolve_default_detector", lambda: DEFAULT_DETECTOR)
        patch.setitem(PRESETS, "all", PRESETS["resolution-and-rate"])
        patch.setattr(pages, "edit_scene", edit_and_save)
        patch.setattr("otif.report.server.Page.show", _open_and_close)
        yield


def _open_and_close(page, browser=True):
    address = urlsplit(page.url)
    with page:
        connection = HTTPConnection(address.netloc)
        connection.request("GET", address.path)
        response = connection.getresponse()
        assert (response.status, bool(response.read())) == (200, True)
        connection.close()


def with_local_addresses(code):
    """A camera becomes a recording and a bucket a folder, so that no example reaches the network."""
    code = re.sub(r"""\b(rtsps?|https?)://[^\s"']+""", "junction.mp4", code)
    code = code.replace("s3://", f"{Path('s3').absolute().as_uri()}/")
    assert not re.search(r"(?<!file)://|--ray\b|\bray=", code), "this example would leave the machine"
    return code


def write_files(folder: Path, traffic):
    video = folder / "junction.mp4"
    write_video(traffic, video, options={"preset": "ultrafast"})
    for name in _COPIES_OF_THE_VIDEO:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(video, folder / name)
    plan = otif.tune(video)
    for name in ("junction.plan", "east.plan"):
        plan.save(folder / name)
    _scene(traffic).save(folder / "scene.toml")
    otif.extract(folder / "junction", folder / "run", plan="none").export(folder / "gt.txt")
    (folder / "tracks.txt").write_text("".join(map(_row_of_a_car, range(1, 10))))
    (folder / "counts.csv").write_text("\n".join(",".join(map(str, row)) for row in _TRUE_COUNTS))
    with xlsxwriter.Workbook(folder / "counts.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(_TRUE_COUNTS):
            sheet.write_row(number, 0, row)


def lengthen_the_run(traffic):
    """To a whole quarter of an hour, which UTDF needs. So much video would take long, so it is imported."""
    Path("longer.txt").write_text(Path("gt.txt").read_text() + _row_of_a_car(round(901 * traffic.fps)))
    options = {"fps": traffic.fps, "size": traffic.size, "classes": ["car"], "start": "2026-03-04T07:00"}
    otif.import_tracks("longer.txt", "run", overwrite=True, **options)


def _row_of_a_car(frame):
    """In MOTChallenge text."""
    return f"{frame},9999,0,0,40,20,1,2,-1,-1\n"


def _scene(traffic):
    corners = [(x, y) for x, y in np.multiply([(0, 0), (1, 0), (1, 1), (0, 1)], traffic.size).tolist()]
    return otif.Scene(
        lines=traffic.lines,
        movements=Movement.between_arms({line.name: line.name for line in traffic.lines}),
        zones=[Zone(name="bus stop", corners=corners)],
        ground=[GroundPoint(pixel=(x, y), metres=(x / PX_PER_M, y / PX_PER_M)) for x, y in corners],
    )


def variables(traffic):
    frames = np.arange(traffic.frame_count)
    return {
        "frames": ((pixels, n / traffic.fps) for n, pixels in enumerate(islice(draw_frames(traffic), 10))),
        "classes": ROAD_USERS,
        "frame_size": traffic.size,
        "spans": [detections_of(traffic.points, part, traffic.fps) for part in np.array_split(frames, 2)],
        "tracker": Replay(traffic.points),
        "reference_tracks_of_each_clip": [traffic.points],
    }
