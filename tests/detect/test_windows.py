"""Windows with a proxy that is told the cells, on drawn frames."""

from dataclasses import dataclass

import numpy as np
import pytest

from otif._core.windows import mark_cells
from otif.api.inputs import make_rig
from otif.detect.detector import Detector
from otif.detect.whole_frames import WholeFrames
from otif.detect.windows import ProxyWindows
from otif.evaluate.detections import match_detections
from otif.records.frames import Frames, Size
from otif.records.points import TrackPoints
from otif.records.setting import Setting, Window
from otif.simulate.drawing import draw_frames
from otif.simulate.traffic import Traffic, simulate_traffic
from tests.handmade import track_through


@dataclass
class GivenCells:
    batches: object

    def cells(self, pixels):
        return next(self.batches)


@pytest.fixture(scope="module")
def detector(detector_file):
    setting = Setting(detector=str(detector_file))
    return make_rig(setting, None, "cpu", None).detector(setting)


def windows_of(*sizes):
    return [Window(size=size, seconds=1e4 + size[0] * size[1]) for size in sizes]


def test_windows_find_what_whole_frames_do_in_batches_that_span_frames(detector, monkeypatch):
    traffic = simulate_traffic(40, (640, 352), fps=2, seed=3, per_minute=12)
    pixels, points = np.stack(list(draw_frames(traffic))), traffic.points
    cells = mark_cells(points.frame, points.boxes, len(pixels), 640, 352, 20, 11)
    parts = np.array_split(np.arange(len(pixels)), len(pixels) // 2)
    span = [Frames(100 + 7 * part, part / 2, pixels[part]) for part in parts]
    whole = WholeFrames(detector).find(span)

    calls, detect = [], Detector.detect
    monkeypatch.setattr(Detector, "detect", lambda self, p: calls.append(p.shape[:3]) or detect(self, p))
    proxy = GivenCells(cells[part] for part in parts)
    found = ProxyWindows(detector, proxy, windows_of((640, 352), (256, 192), (128, 128))).find(span)

    assert found.frames.tolist() == whole.frames.tolist()
    assert len(whole) > 100
    assert match_detections(found, whole, 0.8, by_class=True).f1 == 1
    assert len({call[1:] for call in calls}) >= 2
    assert sum(count < detector.runtime.batch for count, *_ in calls) <= 3


def test_an_object_cut_by_a_neighbours_window_is_found_once_and_whole(detector):
    # Two clusters too far apart for one window; the first one's window reaches into the second car.
    cars = [track_through([x], 60, track=i, label=3) for i, x in enumerate((30, 170, 290))]
    traffic = Traffic(TrackPoints.concatenate(cars), Size(640, 352), 1, 1)
    pixels, boxes = np.stack(list(draw_frames(traffic))), traffic.points.boxes
    cells = mark_cells(np.zeros(3, np.int64), boxes, 1, 640, 352, 20, 11)
    finder = ProxyWindows(detector, GivenCells(iter([cells])), windows_of((640, 352), (160, 96)))
    found = finder.find([Frames(np.array([0]), np.array([0.0]), pixels)])
    assert found.boxes[np.argsort(found.boxes[:, 0])] == pytest.approx(boxes, abs=1.5)


def test_a_frame_with_no_positive_cell_skips_the_detector(detector, monkeypatch):
    monkeypatch.setattr(Detector, "detect", None)
    finder = ProxyWindows(detector, GivenCells(iter([np.zeros((1, 2, 2), bool)])), windows_of((64, 64)))
    found = finder.find([Frames(np.array([5]), np.array([0.2]), np.zeros((1, 64, 64, 3), np.uint8))])
    assert (found.frames.tolist(), len(found)) == ([5], 0)
