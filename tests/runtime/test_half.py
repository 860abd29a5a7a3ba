"""FP16 models against their FP32 originals."""

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto

from otif.learn.detectors import load_detector
from otif.records.frames import size_of
from otif.runtime.half import converted
from otif.runtime.onnx_graph import element_types
from otif.runtime.torch_program import TorchModel
from tests.gpu import onnx_runtime_outputs
from tests.runtime.models import KINDS, parsed


def in_true_half(model, pixels):
    """ONNX Runtime widens most FP16 operators on a CPU, and so hides their rounding; PyTorch does not."""
    images = torch.from_numpy(pixels)
    return [output.numpy() for output in TorchModel(model, torch.device("cpu")).trace(images)(images)]


def types_by_operator(model, operator):
    types = element_types(model)
    return [types[node.output[0]] for node in model.graph.node if node.op_type == operator]


@pytest.mark.parametrize("kind", KINDS)
def test_models_stay_valid_and_look_up_places_in_fp32(kind, model_file):
    model = converted(model_file(kind), "fp16")
    onnx.checker.check_model(model, full_check=True)
    assert {value.type.tensor_type.elem_type for value in model.graph.output} == {TensorProto.FLOAT}
    for operator in ("GridSample", "TopK", "Log", "Sqrt"):
        assert TensorProto.FLOAT16 not in types_by_operator(model, operator)
    if kind != "drawings":
        assert types_by_operator(model, "Conv").count(TensorProto.FLOAT) <= 2


@pytest.mark.hub
def test_the_default_detector_finds_the_same_on_real_frames(real_frames, record_property):
    original = load_detector("detr-resnet-50").onnx(size_of(real_frames))
    model = converted(original, "fp16")
    assert model.ByteSize() < 0.55 * original.stat().st_size
    boxes, scores = onnx_runtime_outputs(original, real_frames)
    half_boxes, half_scores = onnx_runtime_outputs(model.SerializeToString(), real_frames)
    sure = scores.max(axis=2) > 0.7
    box_px = np.abs(half_boxes - boxes)[sure] * (size_of(real_frames) * 2)
    record_property(
        "apart",
        f"{sure.sum()} boxes, {box_px.max():.2f} px, score {np.abs(half_scores - scores)[sure].max():.3f}",
    )
    assert sure.sum() >= 5
    assert box_px.max() < 1
    assert np.abs(half_scores - scores)[sure].max() < 0.05


def test_boxes_in_pixels_keep_their_precision(model_file, drawn_frames):
    boxes, _ = onnx_runtime_outputs(model_file("yolo"), drawn_frames[:1])
    half_boxes, _ = in_true_half(converted(model_file("yolo"), "fp16"), drawn_frames[:1])
    assert np.abs(half_boxes - boxes).max() < np.abs(boxes.astype(np.float16) - boxes).max() / 2


@pytest.mark.parametrize(
    "middle",
    [
        "s = Mul(p, p) m = ReduceMean<axes = [3]>(s) d = Sqrt(m) q = Div(p, d)",
        "s = Mul(p, large) q = Div(s, large)",
        "z = Sub(p, p) s = Add(z, tiny) q = Div(z, s)",
    ],
)
def test_what_would_overflow_or_vanish_stays_in_fp32(tmp_path, middle):
    first, eye = np.full((3, 8), 2, np.float32), np.eye(8, dtype=np.float32)
    constants = {"a": first, "b": eye, "large": np.array(5e3, "f"), "tiny": np.array(1e-9, "f")}
    model = parsed(f"p = MatMul(x, a) {middle} r = MatMul(q, b) y = MatMul(r, b)", **constants)
    onnx.save(model, tmp_path / "model.onnx")
    pixels = np.random.default_rng(0).integers(100, 256, (1, 4, 4, 3), np.uint8)
    half = converted(tmp_path / "model.onnx", "fp16")
    assert types_by_operator(half, "MatMul") == [TensorProto.FLOAT16, TensorProto.FLOAT16, TensorProto.FLOAT]
    assert np.allclose(
        in_true_half(half, pixels), onnx_runtime_outputs(tmp_path / "model.onnx", pixels), 2e-3
    )
