import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import otif
from otif.detect.proxy import proxy_resolutions
from otif.pipeline import clip, workers
from otif.records.classes import ROAD_USERS
from otif.simulate.drawing import write_video
from otif.simulate.drawing_detector import drawing_detector
from otif.simulate.traffic import Traffic, simulate_traffic
from otif.video.spans import cut_spans
from tests.camera_plan import KEPT, with_detector
from tests.handmade import track_through
from tests.steady_clock import AMPLE_BUDGET_S, steady_clock

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keeps the tests' models and engines out of the user's cache."""
    os.environ.setdefault("OTIF_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def detector_file(tmp_path_factory):
    """Finds what the simulator draws."""
    path = tmp_path_factory.mktemp("detector") / "drawings.onnx"
    path.write_bytes(drawing_detector())
    return path


@dataclass(frozen=True)
class Simulated:
    traffic: Traffic
    video: Path


def _simulated(folder, traffic):
    write_video(traffic, folder / "traffic.mp4")
    return Simulated(traffic, folder / "traffic.mp4")


@pytest.fixture(scope="session")
def junction(tmp_path_factory):
    """Thirty seconds of a busy junction at 640x360."""
    return _simulated(tmp_path_factory.mktemp("junction"), simulate_traffic(30, seed=1))


@pytest.fixture(scope="session")
def junction_run(junction, detector_file, tmp_path_factory):
    return otif.extract(
        junction.video, tmp_path_factory.mktemp("runs") / "junction", detector=detector_file, plan="none"
    )


@pytest.fixture(scope="session")
def quiet_junction(tmp_path_factory):
    """A minute of sparse traffic at 1280x720, where windows pay."""
    traffic = simulate_traffic(60, (1280, 720), fps=10, seed=2, per_minute=14)
    return _simulated(tmp_path_factory.mktemp("quiet"), traffic)


@pytest.fixture(scope="session")
def quiet_plan(quiet_junction, detector_file):
    """A real plan of OTIF's methods, tuned on the first half of `quiet_junction`, with every model trained."""
    from otif.learn.tracker import train_tracker
    from otif.tuning.training import Trainer

    def eager(*arguments):
        trainer = Trainer(*arguments)
        assert trainer.has_tracker
        assert trainer.has_paths
        return trainer

    with steady_clock(), pytest.MonkeyPatch.context() as patch:
        patch.setattr("otif.tuning.search.Trainer", eager)
        patch.setattr("otif.learn.proxy._FIRST_STEPS", 400)
        patch.setattr("otif.learn.proxy._LATER_STEPS", 1)
        # The smaller proxies are then all but untrained, so the search is not offered them.
        patch.setattr("otif.tuning.proxies.proxy_resolutions", lambda size: proxy_resolutions(size)[:1])
        patch.setattr("otif.learn.tracker.train_tracker", partial(train_tracker, steps=60))
        options = {"resolution": "1280x736", "preset": "otif", "budget_s": AMPLE_BUDGET_S}
        return otif.tune(quiet_junction.video, until_s=30, detector=detector_file, **options)


@pytest.fixture(scope="session")
def one_car(tmp_path_factory):
    """Ten seconds in which a car's bottom centre passes (160, 120) at frame 125."""
    path = tmp_path_factory.mktemp("one-car") / "car.mp4"
    points = track_through(160, 30 + 0.72 * np.arange(250), label=ROAD_USERS.index("car"))
    write_video(points, path, options={"g": "25"})
    return path


@pytest.fixture
def extract(detector_file):
    return lambda *args, **options: otif.extract(
        *args, **{"detector": detector_file, "device": "cpu", "plan": "none", **options}
    )


@pytest.fixture
def short_spans(monkeypatch):
    monkeypatch.setattr(clip, "cut_spans", partial(cut_spans, span_s=2))


@pytest.fixture
def detected_spans(monkeypatch):
    """The start of each span that went to the detector."""
    starts_s, detect_span = [], workers.detect_span

    def recorded(rig, setting, span, reached):
        result = detect_span(rig, setting, span, reached)
        starts_s.append(span.start_s)
        return result

    monkeypatch.setattr(workers, "detect_span", recorded)
    return starts_s


@pytest.fixture(scope="session")
def camera_plan(detector_file):
    return with_detector(otif.Plan.load(KEPT), detector_file)
