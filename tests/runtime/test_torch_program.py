"""ONNX graphs in PyTorch, on the CPU and as engines on a GPU, against ONNX Runtime."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import torch

from otif.records.errors import OtifError
from otif.records.sampling import Sampling
from otif.runtime.half import converted
from otif.runtime.pytorch import TorchRuntime
from otif.runtime.torch_fusion import fused
from otif.runtime.torch_program import TorchModel
from otif.video.index import index_frames
from otif.video.nvdec import NvdecReader
from otif.video.probe import probe
from otif.video.spans import cut_spans
from tests.gpu import needs_gpu, onnx_runtime_outputs
from tests.runtime.models import KINDS, SIZE, distances_to_nearest, parsed

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 6, 8, 3), np.uint8)


def run_on_cpu(model, pixels):
    program = fused(
        TorchModel(model, torch.device("cpu")).trace(torch.zeros(pixels.shape, dtype=torch.uint8))
    )
    return [output.numpy() for output in program(torch.from_numpy(pixels))]


def errors(kind, found, expected):
    """Boxes in shares of the picture, and scores."""
    if kind in ("proxy", "camera"):
        return np.abs(found[0] - expected[0])
    scale = SIZE.width if kind in ("yolo", "drawings") else 1
    found, expected = (np.concatenate([boxes / scale, scores], axis=2) for boxes, scores in (found, expected))
    distances = distances_to_nearest(found, expected)
    return distances[expected[..., 4:].max(axis=2) > 0.5] if kind == "drawings" else distances


@pytest.mark.parametrize("kind", KINDS)
def test_models_give_onnx_runtimes_outputs(kind, model_file, drawn_frames):
    pixels = drawn_frames[: 1 if kind == "yolo" else 2]
    found = run_on_cpu(converted(model_file(kind), "fp32"), pixels)
    assert np.quantile(errors(kind, found, onnx_runtime_outputs(model_file(kind), pixels)), 0.98) < 1e-3


def ints(*values):
    return np.array(values, np.int64)


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        (
            "y = Slice(x, a, b, c, d)",
            {"a": ints(-2, 1), "b": ints(-99, 99), "c": ints(1, -2), "d": ints(-2, 3)},
        ),
        ("y = Gather<axis = 2>(x, a)", {"a": ints(-1, 0, 3)}),
        ("y = GatherElements<axis = 3>(x, a)", {"a": np.full((2, 6, 8, 2), -1)}),
        ("y = Pad(x, a, b)", {"a": ints(0, 1, 0, 2, 0, 0, 3, 1), "b": np.array(7, np.float32)}),
        ("y = MaxPool<kernel_shape = [2, 2], pads = [0, 0, 1, 1]>(x)", {}),
        ("y = AveragePool<kernel_shape = [3, 2], strides = [2, 2], ceil_mode = 1>(x)", {}),
        ('y = Resize<mode = "linear">(x, , a)', {"a": np.array([1, 1, 2, 2], np.float32)}),
        ("y = Conv<pads = [1, 0, 0, 1], group = 2>(x, a)", {"a": np.ones((4, 3, 2, 2), np.float32)}),
        ("y = ConvTranspose<strides = [2, 2]>(x, a)", {"a": np.ones((6, 2, 2, 2), np.float32)}),
        ("y, z = Split<axis = 2>(x)", {}),
        ("y = Reshape(x, a)", {"a": ints(0, -1, 0, 1)}),
        ("y = ReduceProd<axes = [0, 3]>(x)", {}),
        ("y = CumSum(x, a)", {"a": np.array(1)}),
        (
            "i = Cast<to = 7>(x) j = Div(i, a) k = Mod(j, b) y = Cast<to = 1>(k)",
            {"a": ints(-7), "b": ints(5)},
        ),
        (
            "y = If<then_branch = t () => (float[a, b, c, d] p) { p = Neg(x) },"
            "else_branch = e () => (float[a, b, c, d] q) { q = Abs(x) }>(a)",
            {"a": np.array(True)},
        ),
    ],
)
def test_operators_in_their_rarer_forms(body, constants):
    model = parsed(body, **constants)
    (found,), (expected,) = run_on_cpu(model, PIXELS), onnx_runtime_outputs(model.SerializeToString(), PIXELS)
    assert found.shape == expected.shape
    assert np.allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Celu(x)", "Celu operator .it is not among"),
        ("y = CumSum<reverse = 1>(x, a)", "CumSum operator .*reverse"),
        (
            "n = ReduceMax<keepdims = 0>(x) k = Cast<to = 7>(n) y = Range(a, k, a)",
            "Range .*depends on the pixels",
        ),
    ],
)
def test_what_it_cannot_run_is_named(body, message):
    with pytest.raises(OtifError, match=message):
        run_on_cpu(parsed(body, a=np.array(1)), PIXELS)


@needs_gpu
@pytest.mark.parametrize("kind", KINDS)
def test_engines_give_onnx_runtimes_outputs_at_any_batch(kind, model_file, drawn_frames, record_property):
    runtime = TorchRuntime()
    engine, expected = (
        runtime.engine(model_file(kind), SIZE),
        onnx_runtime_outputs(model_file(kind), drawn_frames),
    )

    def run(count):
        rows = (np.arange(count + 1) + count) % len(drawn_frames)
        found = engine.run(runtime.pixels.upload(drawn_frames[rows])[1:])
        return np.median(errors(kind, found, [output[rows[1:]] for output in expected]))

    with ThreadPoolExecutor(4) as threads:
        worst = max(threads.map(run, [2, 3, 8, 9, 20, 32, 45]))
    record_property("median error", worst)
    assert worst < 0.02


@needs_gpu
def test_an_engine_loads_while_spans_are_decoded(junction, model_file, drawn_frames):
    runtime, model = TorchRuntime(), model_file("proxy")
    spans = cut_spans(index_frames(probe(junction.video)), Sampling(gap_frames=1), span_s=2) * 8

    reader = NvdecReader(runtime.pixels)

    def count_frames(span):
        return sum(map(len, reader.read(span, SIZE, 4)))

    with ThreadPoolExecutor(4) as threads:
        counts = threads.map(count_frames, spans)
        found = [runtime.engine(model, SIZE).run(drawn_frames) for _ in range(4)]
    assert list(counts) == [len(span.frames) for span in spans]
    assert errors("proxy", found[-1], onnx_runtime_outputs(model, drawn_frames)).max() < 0.02


@needs_gpu
def test_an_overflow_is_an_error_with_a_way_out(tmp_path, monkeypatch):
    weights = {"a": np.full((3, 8), 1000, np.float32), "b": np.tile(np.float32([[1], [-1]]), (4, 8))}
    onnx.save(parsed("p = MatMul(x, a) y = MatMul(p, b)", **weights), tmp_path / "model.onnx")
    pixels = np.full((1, SIZE.height, SIZE.width, 3), 200, np.uint8)
    with pytest.raises(OtifError, match="OTIF_GPU_PRECISION=fp32"):
        TorchRuntime().engine(tmp_path / "model.onnx", SIZE).run(pixels)
    monkeypatch.setenv("OTIF_GPU_PRECISION", "fp32")
    assert not TorchRuntime().engine(tmp_path / "model.onnx", SIZE).run(pixels)[0].any()
