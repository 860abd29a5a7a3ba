"""An hour of 720p30 H.264 on a GPU, beside decoding alone and a plain PyTorch loop on the same machine.

DETR has random weights here, so these are times only: it finds next to nothing, and the tracker idles.
`test_drawn_traffic` has a detector that works, and gives its accuracy.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import av
import numpy as np
import pytest
import torch

import otif
from bench import long_clips
from otif.api.inputs import make_rig
from otif.evaluate.crossings import match_crossings
from otif.evaluate.tally import Tally
from otif.pipeline.clip import Clip
from otif.pipeline.loop import run_loop
from otif.query.crossings import find_crossings
from otif.records.sampling import Sampling
from otif.records.setting import Setting
from otif.runtime.device import choose_device
from otif.runtime.nvidia import find_gpu
from otif.runtime.torch_pixels import TorchPixels
from otif.simulate.drawing import write_video
from otif.simulate.drawing_detector import drawing_detector
from otif.simulate.traffic import simulate_traffic
from otif.video.nvdec import nvdec
from otif.video.probe import probe
from tests.footage import camera
from tests.random_detectors import random_detector

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not find_gpu(), reason="needs an NVIDIA GPU"),
    pytest.mark.benchmark(group="gpu"),
]

MINUTES = int(os.environ.get("OTIF_BENCH_MINUTES", 60))
FRAMES_AN_HOUR = 30 * 3600
NVDEC_THREADS = 20
PLAIN_FRAMES, PLAIN_BATCH = 960, 32


def repeated(source, times, target):
    length_s = times * probe(source).stated_duration_s
    return target, times * long_clips.repeated(source, range(sys.maxsize), target, length_s)


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    return repeated(camera("roundabout"), MINUTES, tmp_path_factory.mktemp("video") / "long.mp4")


@pytest.fixture(scope="module")
def detr(tmp_path_factory):
    """Its recipe, and the PyTorch model."""
    return random_detector("detr-resnet-50", tmp_path_factory.mktemp("detr"))


@pytest.fixture(scope="module")
def rig(detr):
    return make_rig(Setting(detector=str(detr[0])), None, "cuda", None)


@pytest.fixture(scope="module")
def rates():
    return {}


@pytest.fixture
def timed(benchmark, rates, request):
    def measure(run, frames):
        result = benchmark.pedantic(run, rounds=1)
        rates[request.node.name] = rate = frames / benchmark.stats.stats.min
        benchmark.extra_info["speed"] = f"{rate:,.0f} frames a second, {FRAMES_AN_HOUR / rate:.1f} s an hour"
        return result

    return measure


@pytest.mark.parametrize("skip", ["DEFAULT", "NONREF"])
@pytest.mark.parametrize("decoder", ["nvdec", "cpu"])
def test_decoding_alone(timed, long_video, decoder, skip):
    """Frames are left where the decoder put them. A file a thread is faster than threads within a file."""
    pixels = choose_device("cuda").runtime.pixels

    def decode(_):
        with (
            pixels.working(),
            av.open(camera("roundabout"), hwaccel=nvdec() if decoder == "nvdec" else None) as file,
        ):
            file.streams.video[0].cctx.thread_count = 1
            file.streams.video[0].codec_context.skip_frame = skip
            return sum(1 for _ in file.decode(video=0))

    threads = NVDEC_THREADS if decoder == "nvdec" else len(os.sched_getaffinity(0))
    minutes = threads * 2  # Whole rounds, so that no decoder idles at the end.
    with ThreadPoolExecutor(threads) as pool:
        timed(lambda: sum(pool.map(decode, range(minutes))), long_video[1] // MINUTES * minutes)


def test_plain_pytorch_loop(timed, detr, rig):
    """Every frame, decoded on the CPU and detected in FP16 batches at otif's resolution, with no tracker."""
    model = detr[1].cuda().half()
    size = rig.resolution(Setting(), probe(camera("roundabout")).size)

    @torch.inference_mode()
    def run(count):
        with av.open(camera("roundabout")) as file:
            file.streams.video[0].cctx.thread_type = "AUTO"
            frames = islice(file.decode(video=0), count)
            while batch := [frame.to_ndarray(format="rgb24") for frame in islice(frames, PLAIN_BATCH)]:
                images = torch.from_numpy(np.stack(batch)).cuda().permute(0, 3, 1, 2).half() / 255
                answer = model(
                    pixel_values=torch.nn.functional.interpolate(images, size[::-1], mode="bilinear")
                )
                answer.logits.softmax(-1).cpu(), answer.pred_boxes.cpu()

    run(PLAIN_BATCH)
    timed(lambda: run(PLAIN_FRAMES), PLAIN_FRAMES)


def loop(rig, setting, video):
    """The tracks of each step."""
    steps = list(run_loop(rig, setting, [Clip(probe(video))]))
    assert {step.result.notes.decoder for step in steps if step.span} == {rig.device.readers[0].name}
    return [step.tracks for step in steps]


@pytest.mark.parametrize("pixels", ["best", "pytorch"])
def test_loop(timed, benchmark, detr, long_video, pixels, monkeypatch):
    """`--plan none`, from the file to the tracks, with the engine loaded. A plain install has no PyCUDA."""
    if pixels == "pytorch":
        monkeypatch.setattr("otif.runtime.pytorch.TorchRuntime.pixels", TorchPixels())
    setting = Setting(detector=str(detr[0]))
    rig = make_rig(setting, None, "cuda", None)
    rig.warm(setting, probe(long_video[0]).size)
    benchmark.extra_info.update(rig.device.runtime.describe(), pixels=rig.device.runtime.pixels.name)
    timed(lambda: loop(rig, setting, long_video[0]), long_video[1])


def test_extract(timed, detr, long_video):
    """The same as one call, which also loads the engine and writes the run."""
    timed(lambda: otif.extract(long_video[0], detector=detr[0], plan=None, device="cuda"), long_video[1])


def test_every_frame(timed, rig, tmp_path):
    setting = Setting(sampling=Sampling(gap_frames=1))
    video, frames = repeated(camera("roundabout"), 7, tmp_path / "long.mp4")
    rig.warm(setting, probe(video).size)
    timed(lambda: loop(rig, setting, video), frames)


def test_drawn_traffic(timed, benchmark, tmp_path):
    """Crossings are scored in the first of the repeats, against the simulator's truth."""
    traffic = simulate_traffic(20, (1280, 720), fps=30, seed=5, per_minute=90)
    write_video(traffic, tmp_path / "drawn.mp4")
    video, frames = repeated(tmp_path / "drawn.mp4", 3 * MINUTES, tmp_path / "long.mp4")
    (tmp_path / "drawings.onnx").write_bytes(drawing_detector())
    tracks = timed(
        lambda: otif.extract(video, detector=tmp_path / "drawings.onnx", plan=None, device="cuda"), frames
    )
    tally, points = Tally(), tracks.points()
    for line in traffic.lines:
        found, true = (find_crossings(p.take(p.time_s < 19), [line]).time_s for p in (points, traffic.points))
        tally += match_crossings(found, true, 0.5)
    benchmark.extra_info.update(crossings=str(tally), tracks=tracks.manifest.track_count)


def test_ratios(rates, record):
    decoding = [rate for name, rate in rates.items() if "decoding_alone" in name and "DEFAULT" in name]
    if len(decoding) < 2 or "test_loop[best]" not in rates:
        pytest.skip("needs the loop and decoding alone")
    for name, rate in rates.items():
        record("ratios", name, of_fastest_decoding=rate / max(decoding))
    assert rates["test_loop[best]"] >= 0.8 * max(decoding)
