"""Runs, plans and scenes that earlier versions wrote, from simulated video. Every later version must open them.

`OTIF_WRITE_FIXTURES=1 pytest tests/store/test_fixtures.py` and `python -m tests.camera_plan` write those of
this version. Once a version is released, its folder is never written again.
"""

import io
import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pyarrow.parquet as pq
import pytest

import otif
from otif.records.spans import SpanNotes
from otif.simulate.drawing import write_video
from otif.simulate.traffic import simulate_traffic
from otif.store.run import read_plans
from tests.segments import record

FIXTURES = Path(__file__).parent.parent / "fixtures"
WRITES = bool(os.environ.get("OTIF_WRITE_FIXTURES"))
LINES = ["across=320,0,320,360", "along=0,180,640,180"]
SQUARE = [(10, 10), (90, 10), (90, 60), (10, 60)]
SCENE = {
    "time_zone": "Europe/Berlin",
    "lines": [
        {"name": "west", "start": (120, 100), "end": (120, 260)},
        {"name": "east", "start": (520, 260), "end": (520, 100)},
    ],
    "movements": [
        {"name": "into town", "entry": "west", "exit": "east", "approach": "EB", "turn": "through"}
    ],
    "crosswalks": [{"name": "zebra", "corners": SQUARE}],
    "zones": [{"name": "bus stop", "corners": SQUARE}],
    "ignored": [{"name": "car park", "corners": SQUARE}],
    "groups": {"large": ["bus", "truck"]},
    "ground": [{"pixel": (x, y), "metres": (x / 10, y / 10)} for x, y in SQUARE],
}


@pytest.fixture(
    scope="module",
    params=[FIXTURES / otif.__version__] if WRITES else sorted(FIXTURES.iterdir()),
    ids=lambda path: path.name,
)
def kept(request, detector_file):
    if WRITES:
        with tempfile.TemporaryDirectory(prefix="otif-") as scratch:
            _write(request.param, Path(scratch), shutil.copy(detector_file, scratch))
    return request.param


def _write(folder, scratch, detector):
    write_video(
        simulate_traffic(60, fps=10, seed=4),
        whole := scratch / "whole.mp4",
        options={"g": "20", "sc_threshold": "0"},
    )
    shutil.rmtree(folder / "run", ignore_errors=True)
    otif.tune(whole, detector=detector, device="cpu", budget_s=60).save(folder / "junction.plan")
    videos = record(whole, scratch / "junction", (0, 6), (4, 12), (20, 26))
    (videos / "empty.mp4").touch()
    tracks = otif.extract(
        videos, folder / "run", plan=folder / "junction.plan", device="cpu", timezone="Europe/Berlin"
    )
    (folder / "run" / ".lock").unlink(missing_ok=True)
    otif.Scene(**SCENE).save(folder / "scene.toml")
    (folder / "answers.json").write_text(json.dumps(_answers(tracks), indent=2) + "\n")


def _answers(tracks):
    counts = tracks.counts(LINES).to_pylist()
    return {
        "tracks": len(tracks),
        "points": len(tracks.table()),
        "covered_s": round(tracks.manifest.covered_s, 1),
        "first_clock": tracks.manifest.inputs[0].clock.isoformat(),
        "unreadable": len(tracks.unreadable),
        "counts": {
            f"{row['line']} {row['class']} {row['direction']}": row["count"] for row in counts if row["count"]
        },
    }


def test_a_kept_run_gives_the_answers_that_it_gave(kept):
    answers = json.loads((kept / "answers.json").read_text())
    assert answers["counts"]
    assert _answers(otif.open(kept / "run")) == answers
    assert list(read_plans(kept / "run").values()) == [otif.Plan.load(kept / "junction.plan")]
    spans = list((kept / "run" / "detections").iterdir())
    assert spans
    for path in spans:
        assert len(pq.read_table(path, page_checksum_verification=True))
        SpanNotes.model_validate(json.loads(pq.read_metadata(path).metadata[b"otif.span"])["notes"])


def test_a_kept_scene_opens_whole(kept):
    assert otif.Scene.load(kept / "scene.toml") == otif.Scene(**SCENE)


@pytest.mark.parametrize("file", ["junction.plan", "camera.plan"])
def test_a_kept_plan_opens_whole_and_still_extracts(kept, junction, extract, file):
    plan = otif.Plan.load(kept / file)
    for name, content in plan.models.items():
        if name.endswith(".onnx"):
            onnx.checker.check_model(content)
        else:
            assert dict(np.load(io.BytesIO(content)))
    assert len(extract(junction.video, plan=plan, until_s=5))
