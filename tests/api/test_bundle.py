import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pyarrow as pa
import pytest
from typer.testing import CliRunner

import otif
from otif.api.bundle import write_bundle
from otif.api.engines import build_engines
from otif.cli import app
from otif.learn.paths import learn_paths
from otif.pipeline.audit.looks import Looks
from otif.records.frames import Size
from otif.records.setting import LOOKS_MODEL, PATHS_MODEL, Auditing, Camera, Setting
from otif.runtime.host import HostPixels
from otif.runtime.openvino import OpenVinoRuntime
from otif.simulate.drawing import write_pictures
from otif.store.plan import Findings, Trial
from tests.rtsp import free_port
from tests.streams import Pipe, crossing_clip, paths_of, pictures, states, tables

SERVICE = Path(__file__).parents[2] / "examples" / "ingest_service.py"
# No network, nothing to write to, and a user who is not root and has no entry in /etc/passwd.
LOCKED_DOWN = [
    *("unshare", "--map-root-user", "--mount", "--net", "sh", "-ec"),
    f"""for folder in / /tmp /dev/shm . {shlex.join([sys.prefix, otif.__path__[0]])}; do
      mount -o remount,bind,ro "$(findmnt --noheadings --first-only --output TARGET --target "$folder")"
    done
    exec unshare --map-user=54321 --map-group=54321 "$@"
    """,
    "sh",
]
CHECKED_SERVICE = f"""
import os, runpy, sys
assert os.getuid() and not any(os.access(folder, os.W_OK) for folder in (".", "/tmp", "/dev/shm", sys.prefix))
sys.modules["torch"] = sys.modules["transformers"] = None
runpy.run_path({str(SERVICE)!r}, run_name="__main__")
"""


BLIND_CAMERA_MODEL = """
<ir_version: 8, opset_import: ["": 17]>
blind (uint8[n, h, w, 3] pixels) => (float[n, 6, rows, columns] cells) <float zero = {0}> {
    levels = Cast <to = 1> (pixels)
    planes = Transpose <perm = [0, 3, 1, 2]> (levels)
    means = AveragePool <kernel_shape = [8, 8], strides = [16, 8]> (planes)
    doubled = Concat <axis = 1> (means, means)
    cells = Mul (doubled, zero)
}
"""


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return crossing_clip(tmp_path_factory.mktemp("clip") / "clip.mkv")


@pytest.fixture(scope="module")
def plan(clip, detector_file):
    """With a model of each kind. Its camera model sees nothing, so every track is the audit's work."""
    size, run = Size(320, 240), otif.extract(clip, plan="none", detector=detector_file)
    thumbnails = HostPixels().thumbnails(np.stack(pictures(clip)[::40]))
    models = {
        "camera.onnx": onnx.parser.parse_model(BLIND_CAMERA_MODEL).SerializeToString(),
        LOOKS_MODEL: Looks.of([thumbnails]).to_bytes(),
        PATHS_MODEL: learn_paths([run.points()], size).to_bytes(),
    }
    setting = Setting(
        detector=str(detector_file),
        resolution=(320, 256),
        camera=Camera(model="camera.onnx", patch_px=4, classes=["car"]),
        refine=True,
        audit=Auditing(resolution=(320, 256)),
    )
    curve = [Trial(setting=setting, cost=1, accuracy=1)]
    return otif.Plan(
        Findings(
            classes=["car"], frame_size=size, curve=curve, chosen=0, max_loss=0.05, events=2, machine={}
        ),
        models,
    )


@pytest.fixture(scope="module")
def bundle(plan, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    plan.save(folder / "camera.plan")
    result = CliRunner().invoke(app, ["bundle", str(folder / "camera.plan"), "-o", str(folder / "made")])
    assert result.exit_code == 0, result.output
    return (folder / "made").rename(folder / "moved")


def test_the_example_service_runs_offline_with_no_home_on_a_read_only_disk(plan, bundle, clip, detector_file):
    if not shutil.which("unshare") or subprocess.run([*LOCKED_DOWN, "true"], capture_output=True).returncode:
        pytest.skip("needs Linux's user namespaces, and unshare")
    with otif.Extractor(plan) as extractor:
        expected = pa.Table.from_batches(extractor.stream(clip, name="north"))

    hidden = detector_file.rename(detector_file.with_suffix(".hidden"))
    try:
        command = [*LOCKED_DOWN, sys.executable, "-c", CHECKED_SERVICE, "--camera", "north", bundle, clip]
        done = subprocess.run(command, cwd=bundle, env={"PATH": os.defpath}, capture_output=True, text=True)
    finally:
        hidden.rename(detector_file)
    assert done.returncode == 0, done.stderr
    assert all(line.startswith("INFO:otif.") for line in done.stderr.splitlines()), done.stderr
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [row["track"] for row in rows if row["kind"] == "tracks"] == expected["track"].to_pylist()
    assert {row["state"] for row in rows if row["kind"] == "coverage"} == {"seen"}


def test_the_example_service_tells_of_a_camera_that_is_down_and_ends_on_sigterm(bundle):
    command = [sys.executable, SERVICE, "--camera", "north", bundle, "$NORTH"]
    environment = {**os.environ, "NORTH": f"rtsp://viewer:hunter2@127.0.0.1:{free_port()}/north"}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as service:
        while b"Trying again" not in (line := service.stderr.readline()):
            assert line
        service.send_signal(signal.SIGTERM)
        out, log = service.communicate(timeout=30)
    assert service.returncode == 0
    assert {json.loads(row)["state"] for row in out.splitlines()} == {"disconnected"}
    assert b"hunter2" not in line + out + log


def test_sources_with_bundles_or_no_plan_share_the_detectors_engines(
    plan, bundle, clip, tmp_path, monkeypatch
):
    write_bundle(plan, tmp_path / "second")
    loads, engine = [], OpenVinoRuntime.engine
    monkeypatch.setattr(OpenVinoRuntime, "engine", lambda *args: loads.append(args) or engine(*args))
    with otif.Extractor(bundle) as extractor:
        warm = len(loads)
        assert list(extractor.stream(clip, tmp_path / "second"))
        assert len(loads) == warm > 0
        assert list(extractor.stream(clip, "none"))


@pytest.mark.parametrize("is_live", [False, True])
def test_a_plan_follows_its_camera_to_another_size(bundle, tmp_path, caplog, is_live):
    larger = crossing_clip(tmp_path / "larger.mkv", scale=2)
    with otif.Extractor(bundle, delay_s=400) as extractor:
        source = Pipe(larger.read_bytes()) if is_live else larger
        tracks, coverage = tables(extractor.stream(source, live=is_live).updates())
    assert states(coverage)[-1][0] == "seen"
    assert 500 < max(tracks["right"].to_pylist()) <= 640
    assert "640x480, but its plan was tuned for 320x240" in caplog.text


def test_a_plan_refuses_a_file_of_another_shape(bundle, tmp_path):
    write_pictures(np.zeros((3, 64, 64, 3), np.uint8), tmp_path / "square.mp4", fps=25)
    with otif.Extractor(bundle) as extractor, pytest.raises(otif.UsageError, match="tuned for"):
        extractor.stream(tmp_path / "square.mp4")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_engines_that_are_built_ahead_are_as_readable_as_any_new_folder(bundle, tmp_path):
    (tmp_path / "usual").mkdir()
    for _, engine in build_engines(bundle, "openvino", tmp_path / "built"):
        assert engine.parent.stat().st_mode == (tmp_path / "usual").stat().st_mode


@pytest.mark.parametrize("is_pushed", [False, True])
def test_the_audit_does_again_what_shows_another_place(plan, clip, is_pushed):
    elsewhere = Looks.of([np.random.default_rng(0).integers(256, size=(1, 60, 80, 3), dtype=np.uint8)])
    plan = otif.Plan(plan.findings, plan.models | {LOOKS_MODEL: elsewhere.to_bytes()})
    with otif.Extractor(plan, delay_s=16) as extractor:
        if is_pushed:
            source = extractor.feed()
            updates = [
                each for n, picture in enumerate(pictures(clip)) for each in source.push(picture, n / 25)
            ]
            updates += source.end()
        else:
            source = extractor.stream(Pipe(clip.read_bytes()))
            updates = list(source.updates())
    assert source.counters.redone_s > 0
    assert sum(np.ptp(path[:, 1]) > 200 for path in paths_of(tables(updates)[0])) == 2


def test_a_damaged_bundle_is_refused_and_can_be_written_again(plan, bundle, tmp_path):
    copy = shutil.copytree(bundle, tmp_path / "copy")
    (graph,) = copy.glob("*.onnx")
    graph.write_bytes(graph.read_bytes()[:100])
    with pytest.raises(otif.OtifError, match="damaged"):
        otif.Extractor(copy)
    write_bundle(plan, copy)
    otif.Extractor(copy).close()


def test_a_plan_whose_detector_has_moved_is_bundled_and_the_bundle_extracts(
    plan, clip, detector_file, tmp_path
):
    curve = [trial.but(setting=trial.setting.but(detector="/gone/d.onnx")) for trial in plan.curve]
    moved = otif.Plan(plan.findings.but(curve=curve), plan.models)
    otif.Extractor(moved, detector=detector_file).close()
    write_bundle(moved, tmp_path / "bundle", detector_file)
    assert otif.extract(clip, plan=tmp_path / "bundle").table() == otif.extract(clip, plan=plan).table()


def test_a_folder_of_other_things_is_not_made_a_bundle(plan, tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(otif.UsageError, match="not a bundle"):
        write_bundle(plan, tmp_path)
