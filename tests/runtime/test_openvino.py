import numpy as np
import onnx
import pytest

from otif.learn.clutter import clutter
from otif.learn.detectors import load_detector
from otif.learn.export import export_onnx
from otif.records.boxes import ious
from otif.records.errors import OtifError
from otif.records.frames import Size, size_of
from otif.runtime.int8 import calibrated, quantise
from otif.runtime.openvino import OpenVinoRuntime
from otif.runtime.quiet_openvino import ov
from otif.simulate.drawing import draw_frames
from tests.gpu import onnx_runtime_outputs


@pytest.mark.parametrize("kept_share", [0, 0.01, 0.5, 0.99])
def test_an_engine_file_that_was_cut_short_is_compiled_again(
    detector_file, junction, tmp_path, monkeypatch, kept_share
):
    monkeypatch.setenv("OTIF_CACHE", str(tmp_path))
    runtime, size = OpenVinoRuntime(), Size(640, 352)
    graph = load_detector(str(detector_file)).onnx(size)
    pixels = next(draw_frames(junction.traffic))[None, :352].copy()
    expected = runtime.engine(graph, size).run(pixels)

    path = runtime.compile(graph, size)
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content[: int(len(content) * kept_share)])
    assert all(map(np.array_equal, runtime.engine(graph, size).run(pixels), expected))
    assert path.stat().st_size > len(content) * kept_share


def convolutions(folder):
    """Signed pixels, two layers with a shortcut, and a light one."""
    import torch
    from torch import nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second, self.last = (
                nn.Conv2d(3, 32, 7, 2, 3),
                nn.Conv2d(32, 32, 3, 1, 1),
                nn.Conv2d(32, 2, 1),
            )

        def forward(self, pixels):
            early = self.first(pixels.permute(0, 3, 1, 2).float() / 64 - 1).relu()
            return self.last((early + self.second(early)).relu())

    torch.manual_seed(0)
    path = folder / "floats.onnx"
    path.write_bytes(export_onnx(Net(), {"pixels": torch.zeros(2, 64, 96, 3, dtype=torch.uint8)}, ["cells"]))
    return path


def test_a_calibrated_model_runs_in_integers_and_gives_nearly_the_same(tmp_path):
    size, floats, noted = Size(96, 64), convolutions(tmp_path), tmp_path / "noted.onnx"
    pictures = clutter(6, size)
    noted.write_bytes(calibrated(floats.read_bytes(), pictures[:4]))

    def rounded_tensors(path):
        quantise(graph := ov.Core().read_model(path))
        return [node.get_type_name() for node in graph.get_ops()].count("FakeQuantize")

    assert (rounded_tensors(floats), rounded_tensors(noted)) == (0, 4)
    (due,), (got,) = (OpenVinoRuntime().engine(path, size).run(pictures[4:]) for path in (floats, noted))
    assert np.abs(got - due).mean() < 0.05 * due.std()


def one_convolution(last_operator):
    text = f"""<ir_version: 8, opset_import: ["": 17]>
    half (uint8[n, h, w, 3] pixels) => (float[n, 32, y, x] cells) {{
        planes = Transpose<perm = [0, 3, 1, 2]>(pixels)
        halves = Cast<to = 10>(planes)
        sums = Conv<strides = [8, 8]>(halves, weights)
        floats = Cast<to = 1>(sums)
        cells = {last_operator}(floats)
    }}"""
    model = onnx.parser.parse_model(text)
    model.graph.initializer.append(
        onnx.numpy_helper.from_array(np.full((32, 3, 8, 8), 1 / 256, np.float16), "weights")
    )
    return model.SerializeToString()


def test_a_model_in_float16_stays_in_floats(tmp_path):
    size, pictures = Size(64, 64), np.full((1, 64, 64, 3), 4, np.uint8)
    (path := tmp_path / "half.onnx").write_bytes(calibrated(one_convolution("Relu"), pictures))
    assert OpenVinoRuntime().engine(path, size).run(pictures)[0] == pytest.approx(3, rel=0.02)


def test_a_model_that_cannot_be_calibrated_is_refused_in_a_sentence():
    with pytest.raises(OtifError, match="take `int8` out"):
        calibrated(one_convolution("NoSuchOperator"), clutter(1, Size(64, 64)))


@pytest.mark.hub
def test_the_default_detector_finds_in_integers_what_it_finds_in_floats(real_frames):
    size = size_of(real_frames)
    graph = load_detector("detr-resnet-50").onnx(size)
    boxes, scores = onnx_runtime_outputs(graph, real_frames)
    rough_boxes, rough_scores = OpenVinoRuntime().engine(graph, size).run(real_frames)

    def corners(centred):
        return np.concatenate([centred[..., :2] + side * centred[..., 2:] / 2 for side in (-1, 1)], axis=-1)

    overlaps = ious(corners(boxes)[:, :, None], corners(rough_boxes)[:, None])
    best = (overlaps * (rough_scores.max(axis=2) > 0.7)[:, None]).max(axis=2)[scores.max(axis=2) > 0.9]
    assert len(best) >= 5
    assert np.mean(best > 0.7) >= 0.8
