"""Whether a GPU gives the CPU's answers, and how much sooner."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from otif.records.errors import OtifError
from otif.records.frames import Pixels, Size
from otif.records.sampling import Sampling
from otif.runtime.device import Device
from otif.runtime.engine import Runtime
from otif.runtime.failures import first_line
from otif.runtime.gpu import GpuRuntime
from otif.simulate.drawing import write_pictures
from otif.video.index import index_frames
from otif.video.probe import probe
from otif.video.pyav import PyAVReader
from otif.video.reader import Reader
from otif.video.spans import cut_spans

_CLIP_FRAMES = 150
_CLIP_SIZE, _FRAME_SIZE, _WINDOW_SIZE = Size(1280, 720), Size(736, 416), Size(256, 192)
# FFmpeg rounds in its own way and halves the colours' resolution; FP16 has three digits.
_MEAN_LEVELS_APART, _MEAN_SCORE_APART = 2.5, 0.005
_NETWORK = """
<ir_version: 8, opset_import: ["": 17]>
network (uint8[batch, height, width, 3] pixels) => (float[batch, 1, rows, columns] scores) {
    levels = Cast<to = 1>(pixels)
    planes = Transpose<perm = [0, 3, 1, 2]>(levels)
    first = Conv<strides = [4, 4]>(planes, first_weights)
    first_active = Relu(first)
    second = Conv<strides = [2, 2]>(first_active, second_weights)
    second_active = Relu(second)
    logits = Conv(second_active, last_weights)
    scores = Sigmoid(logits)
}"""


class Finding(NamedTuple):
    subject: str
    status: Literal["ok", "absent", "failed"]
    detail: str


def self_test(device: Device, cpu: Runtime) -> list[Finding]:
    """Gives each stage a short clip, on `device` and on the CPU, and compares and times the two."""
    with tempfile.TemporaryDirectory() as folder:
        video, model = Path(folder, "clip.mp4"), Path(folder, "network.onnx")
        write_pictures(_colour_waves(), video, fps=30)
        onnx.save(_network(), model)
        return [_compared(*stage) for stage in _stages(device, cpu, video, model)]


def _stages(
    device: Device, cpu: Runtime, video: Path, model: Path
) -> Iterator[tuple[str, Callable[[], list], Callable[[], list], Callable[[Pixels], NDArray], float]]:
    runtime = device.runtime
    assert isinstance(runtime, GpuRuntime)
    download = runtime.pixels.download
    (span,) = cut_spans(index_frames(probe(video)), Sampling(gap_frames=1))

    def decode(reader: Reader) -> list[Pixels]:
        batches = list(reader.read(span, _FRAME_SIZE, runtime.batch))
        if not np.array_equal(np.concatenate([frames.numbers for frames in batches]), span.frames):
            raise OtifError("it gave other frames than were asked for")
        return [frames.pixels for frames in batches]

    for reader in device.readers[:-1]:
        on_both = partial(decode, reader), partial(decode, PyAVReader())
        yield f"decode ({reader.name})", *on_both, download, _MEAN_LEVELS_APART

    frames = decode(PyAVReader())[0]
    count = frames.shape[0]
    inputs: dict[Runtime, Pixels] = {runtime: runtime.pixels.upload(frames), cpu: frames}
    patches = np.array([(i, 7 * i, 3 * i, 201, 150, count - 1 - i, i, 9) for i in range(count)], np.int32)
    engine = {on: cache(partial(on.engine, model, _FRAME_SIZE)) for on in inputs}

    def resize(on: Runtime) -> list[Pixels]:
        return [on.resize(inputs[on], _WINDOW_SIZE)]

    def paste(on: Runtime) -> list[Pixels]:
        canvases = on.blank(count, _WINDOW_SIZE)
        on.paste(inputs[on], canvases, patches)
        return [canvases]

    def infer(on: Runtime) -> list[NDArray[np.float32]]:
        return engine[on]().run(inputs[on])

    yield "resize", partial(resize, runtime), partial(resize, cpu), download, _MEAN_LEVELS_APART
    yield "crop and pack", partial(paste, runtime), partial(paste, cpu), download, 0
    yield (
        f"engine ({runtime.name})",
        partial(infer, runtime),
        partial(infer, cpu),
        np.asarray,
        _MEAN_SCORE_APART,
    )


def _compared(
    subject: str,
    on_gpu: Callable[[], list],
    on_cpu: Callable[[], list],
    download: Callable[[Pixels], NDArray],
    allowed: float,
) -> Finding:
    try:
        (gpu_parts, gpu_s), (cpu_parts, cpu_s) = _timed(on_gpu), _timed(on_cpu)
        found, expected = np.concatenate([download(part) for part in gpu_parts]), np.concatenate(cpu_parts)
    except (OtifError, RuntimeError) as error:
        return Finding(subject, "failed", first_line(error))
    apart = np.abs(np.subtract(found, expected, dtype=np.float32)).mean()
    rates = f"{len(found) / gpu_s:,.0f} images a second, against {len(found) / cpu_s:,.0f} on the CPU"
    return Finding(
        subject, "ok" if apart <= allowed else "failed", f"{apart:.2g} from the CPU's on average; {rates}"
    )


def _timed[Result](work: Callable[[], Result]) -> tuple[Result, float]:
    work()
    started_s = time.perf_counter()
    return work(), time.perf_counter() - started_s


def _colour_waves() -> Iterator[NDArray[np.uint8]]:
    """They move fast, so a wrong frame, place or channel shows in every pixel."""
    width, height = _CLIP_SIZE
    y, x = np.indices((height, width + 12 * _CLIP_FRAMES))
    waves = (128 + 80 * np.sin(x[..., None] / [40, 65, 90] + y[..., None] / [70, -50, 110])).astype(np.uint8)
    return (np.ascontiguousarray(waves[:, 12 * i : 12 * i + width]) for i in range(_CLIP_FRAMES))


def _network() -> onnx.ModelProto:
    model, random = onnx.parser.parse_model(_NETWORK), np.random.default_rng(0)
    layers = {"first": ((32, 3, 4, 4), 1e-3), "second": ((32, 32, 3, 3), 0.1), "last": ((1, 32, 1, 1), 0.2)}
    for layer, (shape, spread) in layers.items():
        weights = random.normal(0, spread, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, f"{layer}_weights"))
    return model
