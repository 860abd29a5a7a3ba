"""A camera model for the simulated junction at 640x360, which knows only cars and trucks.

The audit's tests count single crossings, and training ends a little differently on each kind of processor.
So they share one kept plan, which `python -m tests.camera_plan` trains again.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

import otif
from otif.simulate.drawing import write_video
from otif.simulate.drawing_detector import drawing_detector
from otif.simulate.traffic import simulate_traffic
from tests.steady_clock import AMPLE_BUDGET_S, steady_clock

CARS_AND_TRUCKS = {"car": 4, "truck": 1}
KEPT = Path(__file__).parent / "fixtures" / otif.__version__ / "camera.plan"


def tuned(folder, detector_file):
    """At the first camera model that the search tries, with nothing else changed."""
    write_video(simulate_traffic(60, fps=10, seed=3, mix=CARS_AND_TRUCKS), folder / "sample.mp4")
    with steady_clock(), pytest.MonkeyPatch.context() as patch:
        patch.setattr("otif.tuning.modules.Modules.proposals", lambda self, current: ())
        patch.setattr("otif.tuning.search.curve_through", lambda kept, trials: tuple(trials))
        patch.setattr("otif.tuning.training._PATCHES_PX", (6,))
        plan = otif.tune(
            folder / "sample.mp4", detector=detector_file, resolution="640x352", budget_s=AMPLE_BUDGET_S
        )
    return plan.choose(next(point for point, trial in enumerate(plan.curve) if trial.setting.camera))


def with_detector(plan, detector_file):
    curve = [trial.but(setting=trial.setting.but(detector=str(detector_file))) for trial in plan.curve]
    return replace(plan, findings=plan.findings.but(curve=curve))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        (detector := Path(name, "drawings.onnx")).write_bytes(drawing_detector())
        with_detector(tuned(Path(name), detector), detector.name).save(KEPT)
