"""Each form of a user's ONNX file, as a model that always answers with the same box."""

import numpy as np
import onnx
import pytest
import torch

from otif.detect.detector import Detector
from otif.learn.detectors import load_detector
from otif.records.errors import OtifError
from otif.records.frames import Size
from otif.runtime.device import choose_device
from otif.runtime.engines import Engines

SIZE = Size(128, 96)
BOX = [32, 24, 64, 72]
CENTRED = np.array([48, 48, 32, 48.0])


class Constant(torch.nn.Module):
    def __init__(self, *answers):
        super().__init__()
        self.answers = [torch.tensor(answer, dtype=torch.float32) for answer in answers]

    def forward(self, picture, mask=None):
        zero = picture.float().mean((1, 2, 3)) * 0 if mask is None else mask.float().mean((1, 2)) - 1
        return tuple(answer + (zero + picture.float().mean() * 0)[:, None, None] for answer in self.answers)


def save(
    path, answers, names=None, shape=(1, 3, 96, 128), inputs=("images",), outputs=None, free=None, **more
):
    example = (
        torch.zeros(shape, dtype=more.pop("dtype", torch.float32)),
        torch.ones(1, 64, 64, dtype=torch.int64),
    )
    torch.onnx.export(
        Constant(*answers),
        example[: len(inputs)],
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes=free,
        dynamo=False,
        **more,
    )
    if names:
        model = onnx.load(path)
        onnx.helper.set_model_props(model, {"names": names})
        onnx.save(model, path)
    return path


def table(rows, columns, first, fill=0.0):
    """The first row holds the object."""
    values = np.full((rows, columns), fill)
    for place, value in first.items():
        values[0, place] = value
    return values


def yolo(classes, column):
    return table(200, 4 + classes, {(0, 1, 2, 3): CENTRED, 4 + column: 0.9}).T


def detr(columns, column):
    logits = table(50, columns, {column: 20}, fill=-9)
    logits[1:, -1] = 9 if columns == 92 else -9
    return logits, table(50, 4, {(0, 1, 2, 3): CENTRED / (SIZE * 2)}, fill=0.1)


DETR_NAMES = {"inputs": ("pixel_values",), "outputs": ["logits", "pred_boxes"]}
FORMS = {
    "yolo": {"answers": [yolo(80, 7)]},
    "yolo at opset 11": {"answers": [yolo(80, 7)], "opset_version": 11},
    "yolo with names": {"answers": [yolo(2, 1)], "names": "{0: 'Car', 1: 'Truck'}"},
    "yolo with free sizes": {"answers": [yolo(80, 7)], "free": {"images": {0: "b", 2: "h", 3: "w"}}},
    "yolo on a larger square": {"answers": [yolo(80, 7)], "shape": (1, 3, 160, 160)},
    "yolo on bytes": {"answers": [yolo(80, 7)], "shape": (1, 96, 128, 3), "dtype": torch.uint8},
    "yolo in half precision": {"answers": [yolo(80, 7)], "dtype": torch.float16},
    "yolo with objectness": {"answers": [table(200, 85, {(0, 1, 2, 3): CENTRED, 4: 0.9, 5 + 7: 0.9})]},
    "yolo with final boxes": {"answers": [table(300, 6, {(0, 1, 2, 3): BOX, 4: 0.9, 5: 7})]},
    "detr": {"answers": detr(92, 8), **DETR_NAMES},
    "detr with a mask": {"answers": detr(92, 8), **DETR_NAMES, "inputs": ("pixel_values", "pixel_mask")},
    "detr on a larger square": {"answers": detr(92, 8), **DETR_NAMES, "shape": (1, 3, 160, 160)},
    "detr with unnamed outputs": {"answers": detr(92, 8)},
    "rt-detr": {"answers": detr(80, 7), **DETR_NAMES},
    "rf-detr": {"answers": detr(91, 8)[::-1], "outputs": ["dets", "labels"]},
}


def detect(path, count=3):
    model = load_detector(str(path))
    classes = model.wanted_classes(None)
    detector = Detector(model, Engines(choose_device("cpu").runtime), classes, model.recipe.threshold)
    found = detector.detect(np.zeros((count, SIZE.height, SIZE.width, 3), np.uint8))
    return found, [classes[label] for label in found.labels]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_its_box_and_class(tmp_path, form):
    found, names = detect(save(tmp_path / "model.onnx", **FORMS[form]))
    assert (found.frame.tolist(), names) == ([0, 1, 2], ["truck"] * 3)
    assert found.boxes == pytest.approx(np.array([BOX] * 3), abs=0.6)


def test_only_the_models_that_want_it_get_imagenet_normalisation(tmp_path):
    means = {
        form: load_detector(str(save(tmp_path / f"{form}.onnx", **FORMS[form]))).recipe.mean[0]
        for form in ("detr", "rf-detr", "rt-detr", "yolo")
    }
    assert means == {"detr": 0.485, "rf-detr": 0.485, "rt-detr": 0, "yolo": 0}


def test_unknown_classes_need_a_recipe_and_work_with_one(tmp_path):
    path = save(tmp_path / "model.onnx", [yolo(3, 2)])
    with pytest.raises(OtifError, match="needs a recipe"):
        load_detector(str(path))
    (tmp_path / "mine.toml").write_text(
        'onnx = "model.onnx"\r\nclasses = ["cat", "dog", "fox"]\r\n', "utf-8-sig"
    )
    assert detect(tmp_path / "mine.toml", 1)[1] == ["fox"]


@pytest.mark.parametrize("stated", ['classes = ["car"]\noutput = "yolo"', 'output = "yolo-objectness"'])
def test_a_recipe_that_does_not_fit_its_graph_is_refused(tmp_path, stated):
    save(tmp_path / "model.onnx", [yolo(80, 7)])
    (tmp_path / "mine.toml").write_text(f'onnx = "model.onnx"\n{stated}')
    with pytest.raises(OtifError, match="does not fit"):
        load_detector(str(tmp_path / "mine.toml"))


def test_a_model_of_other_classes_than_cocos_tracks_them_all(tmp_path):
    assert detect(save(tmp_path / "model.onnx", [yolo(2, 1)], names="['car', 'van']"), 1)[1] == ["van"]


def test_changed_external_weights_are_not_served_from_the_cache(tmp_path):
    def class_found(column):
        model = onnx.load(save(tmp_path / "whole.onnx", [yolo(80, column)]))
        for node in [node for node in model.graph.node if node.op_type == "Constant"]:
            node.attribute[0].t.name = node.output[0]
            model.graph.initializer.append(node.attribute[0].t)
            model.graph.node.remove(node)
        (tmp_path / "weights").unlink(missing_ok=True)
        onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
        return detect(tmp_path / "model.onnx", 1)[1]

    assert (class_found(7), class_found(5)) == (["truck"], ["bus"])


def test_a_changed_file_is_not_served_from_the_cache(tmp_path):
    assert detect(save(tmp_path / "model.onnx", [yolo(80, 7)]), 1)[1] == ["truck"]
    assert detect(save(tmp_path / "model.onnx", [yolo(80, 5)]), 1)[1] == ["bus"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.onnx", "", "not an ONNX model"),
        ("pointer.onnx", "version 1\noid sha256:abc\n", "not an ONNX model"),
        ("broken.toml", "onnx = ", "line 1|end of document"),
        ("misspelt.toml", 'onnx = "a.onnx"\ntreshold = 0.5', "treshold"),
        ("sourceless.toml", "threshold = 0.5", "either `hub` or `onnx`"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(OtifError, match=cause):
        load_detector(str(tmp_path / name))
