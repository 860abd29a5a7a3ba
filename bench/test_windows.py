"""The proxy and three window sizes against whole frames, tuned on one half of a clip and scored on the other."""

import time
from collections import Counter

import pytest

import otif
from bench.extraction import crossing_figures
from bench.targets import at_most
from otif.detect.detector import Detector
from otif.records.classes import VEHICLES
from otif.records.frames import size_of
from tests.footage import camera, score_crossings

HALF_S, SECOND_HALF = 30, range(900, 1802)


@pytest.fixture
def detector_use(monkeypatch):
    """Seconds in the detector, and pictures of each size."""
    use, detect = Counter(), Detector.detect
    # Else waiting for a core would count.
    monkeypatch.setattr("otif.runtime.device._PARALLEL_SPANS_ON_CPU", 1)

    def timed(self, pixels):
        started_s = time.perf_counter()
        found = detect(self, pixels)
        use.update({"seconds": time.perf_counter() - started_s, str(size_of(pixels)): pixels.shape[0]})
        return found

    monkeypatch.setattr(Detector, "detect", timed)
    return use


def test_windows_on_the_roundabout(record, detector_use):
    video, held = camera("roundabout"), {"classes": VEHICLES, "resolution": "1280x736", "device": "cpu"}
    plan = otif.tune(video, until_s=HALF_S, preset="otif", budget_s=600, **held)

    def run(**options):
        detector_use.clear()
        tracks = otif.extract(video, from_s=HALF_S, **options)
        return {
            "detector_s": detector_use.pop("seconds"),
            "pictures": ", ".join(f"{count} of {size}" for size, count in detector_use.most_common()),
            "wall_s": tracks.manifest.elapsed_s,
            **crossing_figures(
                score_crossings("roundabout", tracks.points(), tracks.classes, SECOND_HALF), 1
            ),
        }

    whole = run(gap=round(plan.setting.sampling.gap_s * 30), **held)
    record("windows", "Whole frames", **whole)
    windows = run(plan=plan, device="cpu")
    share = at_most(windows["detector_s"] / whole["detector_s"], 0.6)
    record("windows", "Proxy and windows", **windows, share=share, setting=plan.setting.summary())
