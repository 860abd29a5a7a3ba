"""Choosing a device, the gate, `otif doctor`, and whole runs on a GPU."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import typer
from typer.testing import CliRunner

import otif
from otif.api.self_test import self_test
from otif.cli.doctor import doctor
from otif.records.errors import OtifError, UsageError
from otif.records.setting import Packing
from otif.runtime.device import Device, choose_device, runtime_named
from otif.runtime.gate import Gate
from otif.runtime.gpu import GpuRuntime
from otif.runtime.nvidia import Gpu, find_gpu
from otif.runtime.torch_pixels import TorchPixels
from otif.simulate.drawing import write_video
from otif.simulate.traffic import simulate_traffic
from otif.video.pyav import PyAVReader
from tests.gpu import OnnxRuntime, needs_gpu
from tests.runtime.models import SIZE
from tests.scoring import assert_same_crossings
from tests.tuning.test_tune import PROXY, WINDOWS, at

without_gpu = pytest.mark.skipif(bool(find_gpu()), reason="needs a machine with no GPU")


@without_gpu
def test_without_a_driver_auto_is_the_cpu_and_loads_no_gpu_library():
    script = (
        "import sys; from otif.runtime.device import choose_device; device = choose_device();"
        "print(device.runtime.name, device.torch_device,"
        "*{'torch', 'tensorrt_rtx', 'pycuda', 'nvidia', 'onnx'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("openvino cpu\n", "")


@without_gpu
def test_cuda_without_a_driver_says_what_to_install():
    with pytest.raises(OtifError, match="install NVIDIA's driver"):
        choose_device("cuda")


@without_gpu
def test_a_gpu_that_nothing_can_use_fails_cuda_and_leaves_auto_on_the_cpu(monkeypatch, caplog):
    monkeypatch.setattr("otif.runtime.device.find_gpu", lambda: Gpu("Made-up GPU", (8, 6), "13.0", 8 << 30))
    with pytest.raises(OtifError, match="install a CUDA build of PyTorch"):
        choose_device("cuda")
    assert choose_device("auto").runtime.name == "openvino"
    assert "Running on the CPU. PyTorch" in caplog.text


def test_wrong_names_are_usage_errors(monkeypatch):
    with pytest.raises(UsageError, match="tensorrt-rtx"):
        runtime_named("trt")
    monkeypatch.setenv("OTIF_GPU_PRECISION", "int8")
    with pytest.raises(UsageError, match="fp32"):
        runtime_named("pytorch")


def test_an_openvino_engine_compiled_ahead_is_the_one_that_is_loaded(
    model_file, drawn_frames, tmp_path, monkeypatch
):
    runtime, model = runtime_named("openvino"), model_file("proxy")
    compiled = runtime.compile(model, SIZE, tmp_path)
    monkeypatch.setenv("OTIF_CACHE", str(tmp_path))
    runtime.engine(model, SIZE).run(drawn_frames)
    assert list(tmp_path.rglob("*.blob")) == [compiled]


def test_nobody_is_inside_the_gate_beside_its_owner():
    gate, inside, seen = Gate(), set(), []

    def work(number):
        is_owner = number % 10 == 0
        with gate.exclusive() if is_owner else gate.shared():
            inside.add(number)
            threading.Event().wait(0.001)
            with gate.shared():
                seen.extend([inside == {number}] * is_owner)
            inside.remove(number)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(200)))
    assert seen == [True] * 20


@without_gpu
def test_doctor_without_a_gpu():
    app = typer.Typer()
    app.command()(doctor)
    result = CliRunner().invoke(app)
    rows = {line.split("  ")[0]: line.split() for line in result.stdout.splitlines()}
    assert result.exit_code == 0
    assert rows["GPU"][1] == "absent"
    assert rows["device"][1:3] == ["ok", "openvino"]
    assert torch.__version__.startswith(rows["PyTorch"][2])


class _SwappedChannels(TorchPixels):
    def resize(self, pixels, size):
        return super().resize(pixels, size).flip(3)


class _OnCpu(GpuRuntime, OnnxRuntime):
    pixels = _SwappedChannels("cpu")
    engine = OnnxRuntime.engine


def test_a_runtime_must_give_a_right_answer_before_it_is_chosen(monkeypatch):
    _OnCpu().check()
    monkeypatch.setattr(_OnCpu.pixels, "resize", lambda pixels, size: pixels[:, :32, :32] // 2)
    with pytest.raises(OtifError, match="wrong answers"):
        _OnCpu().check()
    monkeypatch.setattr(_OnCpu.pixels, "resize", None)
    with pytest.raises(OtifError, match="fails on this GPU"):
        _OnCpu().check()


def test_the_self_test_names_the_stage_that_is_wrong(monkeypatch):
    monkeypatch.setattr("otif.api.self_test._CLIP_FRAMES", 4)
    findings = self_test(Device(_OnCpu(), (PyAVReader(),)), OnnxRuntime())
    assert [finding[:2] for finding in findings] == [
        ("resize", "failed"),
        ("crop and pack", "ok"),
        ("engine (onnxruntime)", "ok"),
    ]


@needs_gpu
def test_the_self_test_passes(record_property):
    findings = self_test(choose_device("cuda"), OnnxRuntime())
    for finding in findings:
        record_property(finding.subject, finding.detail)
    assert [finding for finding in findings if finding.status != "ok"] == []


@needs_gpu
@pytest.mark.parametrize("pixels", ["the best", "PyTorch"])
def test_extraction_finds_the_true_crossings(junction, detector_file, monkeypatch, pixels):
    if pixels == "PyTorch":
        monkeypatch.setattr("otif.runtime.pytorch.TorchRuntime.pixels", TorchPixels())
    tracks = otif.extract(junction.video, detector=detector_file, device="cuda")
    assert tracks.manifest.engine["device"] == find_gpu().name
    assert tracks.manifest.inputs[0].decoders in (("dali",), ("nvdec",))
    assert_same_crossings(tracks, junction.traffic)


@needs_gpu
def test_a_plan_tuned_on_the_gpu_finds_the_true_crossings(quiet_junction, quiet_plan, record_property):
    assert find_gpu().name in quiet_plan.findings.machine.values()
    record_property("chosen", quiet_plan.setting.summary())
    windows, canvases = (
        at(quiet_plan, proxy=PROXY, windows=WINDOWS),
        at(quiet_plan, proxy=PROXY, packing=Packing()),
    )
    for plan in (quiet_plan, windows, canvases):
        tracks = otif.extract(quiet_junction.video, plan=plan, from_s=30, device="cuda")
        assert_same_crossings(tracks, quiet_junction.traffic, from_s=30)


@needs_gpu
def test_a_camera_model_counts_on_the_gpu(camera_plan, tmp_path):
    traffic = simulate_traffic(20, fps=10, seed=1, mix={"car": 1})
    write_video(traffic, tmp_path / "cars.mp4")
    assert_same_crossings(otif.extract(tmp_path / "cars.mp4", plan=camera_plan, device="cuda"), traffic)
