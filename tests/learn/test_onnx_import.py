"""ONNX files as their exporters write them: the layout, the input range and the batch size."""

import math
from functools import partial

import av
import numpy as np
import onnx
import pytest
import torch

import otif
from otif.detect.detector import Detector
from otif.learn.detectors import load_detector
from otif.learn.onnx_import.graph_edit import replace_outputs
from otif.learn.onnx_import.probe import run_model
from otif.records.classes import ROAD_USERS
from otif.records.errors import OtifError
from otif.records.frames import Size
from otif.runtime.device import choose_device, runtime_named
from otif.runtime.engines import Engines
from otif.runtime.half import converted
from otif.runtime.onnx_graph import has_free_batch
from otif.runtime.torch_program import TorchModel
from otif.simulate.drawing import HUES_DEGREES, tint
from tests.footage import camera, data_path
from tests.gpu import need_library
from tests.learn.exports import (
    NAMES,
    SIZE,
    append_nms,
    attach_head,
    create_export,
    create_official_export,
    create_yolox_head,
    encode_with_objectness,
    encode_yolo_nas,
    export_function,
    join_columns,
    make_outputs_symbolic,
    select_top_queries,
    to_coco,
    to_corners,
    to_fractions,
    to_score_and_label,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning", "ignore:Constant folding"
)

OBJECTS = [("car", (200, 40, 260, 70)), ("bus", (30, 150, 130, 200))]
YOLOX_INPUT = {"weight_scale": 1 / 255, "is_bgr": True}
UNINFORMATIVE_NAMES = ("output1", "output2")
BOXES_AND_SCORES = ("boxes", "scores")


def scale_bytes(images):
    return images.float() / 255


def undo_imagenet_normalisation(images):
    return images * torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1) + torch.tensor(
        [0.485, 0.456, 0.406]
    ).view(3, 1, 1)


def encode_yolo(boxes, scores, extra_column_count=0):
    return join_columns(boxes, scores, boxes[..., :extra_column_count]).transpose(1, 2)


def encode_rtdetr(boxes, scores):
    return join_columns(to_fractions(boxes), to_coco(scores))


EXPORTS = {
    "yolox": lambda: create_export(create_yolox_head(), **YOLOX_INPUT),
    "yolox with stride 64": lambda: create_export(create_yolox_head((8, 16, 32, 64)), **YOLOX_INPUT),
    "yolox that scales its input": lambda: create_export(create_yolox_head(), preprocess=scale_bytes),
    "yolox with legacy weights": lambda: create_export(
        create_yolox_head(), preprocess=undo_imagenet_normalisation, weight_scale=2
    ),
    "decoded yolox": lambda: make_outputs_symbolic(create_export(encode_with_objectness, **YOLOX_INPUT)),
    "yolov5": lambda: create_export(encode_with_objectness),
    "yolo-nas": lambda: create_export(encode_yolo_nas, UNINFORMATIVE_NAMES),
    "yolo-nas trained on 0..255": lambda: create_export(
        encode_yolo_nas, UNINFORMATIVE_NAMES, weight_scale=1 / 255
    ),
    "yolo-nas in float16": lambda: create_export(
        lambda *parts: tuple(output.half() for output in encode_yolo_nas(*parts)),
        UNINFORMATIVE_NAMES,
        preprocess=torch.Tensor.float,
        dtype=torch.float16,
    ),
    "yolo-nas with four classes, scores first": lambda: create_export(
        lambda boxes, scores: (
            scores[..., [ROAD_USERS.index(name) for name in ("car", "bus", "truck", "person")]],
            to_corners(boxes),
        ),
        UNINFORMATIVE_NAMES,
        metadata={"names": "car, bus, truck, person"},
    ),
    "yolo-nas with preprocessing and nms": lambda: append_nms(
        create_export(encode_yolo_nas, BOXES_AND_SCORES, preprocess=scale_bytes, dtype=torch.uint8)
    ),
    "yolo-nas with the tensorrt plugin": lambda: append_nms(
        create_export(encode_yolo_nas, BOXES_AND_SCORES), is_plugin=True
    ),
    "rtdetr": lambda: create_export(encode_rtdetr),
    "rtdetr with two classes": lambda: create_export(
        lambda boxes, scores: join_columns(
            to_fractions(boxes), scores[..., [ROAD_USERS.index(name) for name in ("car", "bus")]]
        ),
        metadata={"names": '{"0": "car", "1": "bus"}'},
    ),
    "rtdetr with labels": lambda: create_export(
        lambda boxes, scores: join_columns(to_fractions(boxes), to_score_and_label(scores)), metadata=NAMES
    ),
    "yolov10": lambda: create_export(
        lambda boxes, scores: join_columns(to_corners(boxes), to_score_and_label(scores)), metadata=NAMES
    ),
    "official": create_official_export,
    "official with symbolic outputs": lambda: make_outputs_symbolic(create_official_export()),
    "official on channels-last 0..255": lambda: create_official_export(
        preprocess=lambda images: images.permute(0, 3, 1, 2) / 255, is_channels_last=True
    ),
    "pose": lambda: create_export(
        partial(encode_yolo, extra_column_count=3), metadata={**NAMES, "task": "pose"}
    ),
}


def save_model(model, directory):
    onnx.save(model, directory / "model.onnx")
    return directory / "model.onnx"


def draw_objects():
    """Return an image for each of `OBJECTS`."""
    images = np.full((len(OBJECTS), SIZE.height, SIZE.width, 3), 128, np.uint8)
    for image, (name, (left, top, right, bottom)) in zip(images, OBJECTS, strict=True):
        image[top:bottom, left:right] = 145 + 75 * tint(HUES_DEGREES[name])
    return images


def detect_objects(path, images):
    model = load_detector(str(path))
    classes = model.wanted_classes(None)
    detections = Detector(model, Engines(choose_device("cpu").runtime), classes, 0.5).detect(images)
    detections = detections.take(detections.scores >= 0.5)
    return detections, [classes[label] for label in detections.labels]


def read_frames(size, count=2):
    with av.open(camera("detrac-39031")) as container:
        frames = (frame for index, frame in enumerate(container.decode(video=0)) if index % 40 == 0)
        return np.stack([next(frames).to_ndarray(format="rgb24", **size._asdict()) for _ in range(count)])


def run_with_pytorch(path, images):
    pixels = torch.from_numpy(images)
    program = TorchModel(converted(path, "fp32"), torch.device("cpu")).trace(pixels)
    return [output.numpy() for output in program(pixels)]


@pytest.mark.parametrize("name", EXPORTS)
def test_export_gives_the_drawn_boxes_on_every_runtime(tmp_path, name):
    path, images = save_model(EXPORTS[name](), tmp_path), draw_objects()
    detections, class_names = detect_objects(path, images)
    assert (detections.frame.tolist(), class_names) == ([0, 1], ["car", "bus"])
    assert detections.boxes == pytest.approx(np.array([box for _, box in OBJECTS]), abs=1)

    graph_path = load_detector(str(path)).onnx(SIZE)
    model = onnx.load(graph_path)
    onnx.checker.check_model(model, full_check=True)
    assert has_free_batch(model)
    # TensorRT supports uint8 only as the input of a Cast.
    assert [node.op_type for node in model.graph.node if model.graph.input[0].name in node.input] == ["Cast"]
    assert onnx.TensorProto.UINT8 not in [
        node.attribute[0].i for node in model.graph.node if node.op_type == "Cast"
    ]
    (expected,) = run_model(model, images[None])
    actual = run_with_pytorch(graph_path, images)
    for actual_output, expected_output in zip(actual, expected, strict=True):
        assert actual_output[actual[1].max(axis=2) > 0.5] == pytest.approx(
            expected_output[expected[1].max(axis=2) > 0.5], rel=2e-3, abs=1e-3
        )


@pytest.mark.parametrize(
    "name", ["yolox that scales its input", "yolo-nas", "rtdetr with labels", "official"]
)
def test_extraction_counts_the_car(tmp_path, one_car, name):
    detector = save_model(EXPORTS[name](), tmp_path)
    tracks = otif.extract(one_car, detector=detector, device="cpu", plan="none")
    points = tracks.points()
    assert (len(set(points.track)), {tracks.classes[label] for label in points.labels}) == (1, {"car"})


def test_yolox_grids_follow_a_free_input_size_at_opset_11(tmp_path):
    def encode_bright_cells(images):
        cells = torch.cat([torch.max_pool2d(images[:, :1], stride).flatten(2) for stride in (8, 16, 32)], 2)
        scores = cells.transpose(1, 2) / 255
        return join_columns(scores * 0 + torch.tensor([0.5, 0.5, math.log(4), math.log(4), 1]), scores)

    model = export_function(
        encode_bright_cells,
        {"images": torch.zeros(1, 3, 64, 64)},
        ["output"],
        dynamic_axes={"images": {0: "batch", 2: "height", 3: "width"}},
        opset_version=11,
    )
    onnx.helper.set_model_props(model, {"names": "car"})
    images = np.zeros((1, 96, 160, 3), np.uint8)
    images[0, 41, 105, 2] = 255
    graph_path = load_detector(str(save_model(model, tmp_path))).onnx(Size(160, 96))
    for boxes, scores in (
        *run_model(onnx.load(graph_path), images[None]),
        run_with_pytorch(graph_path, images),
    ):
        expected = [[108, 44, 32, 32], [104, 40, 64, 64], [112, 48, 128, 128]]
        assert boxes[scores[..., 0] > 0.5] == pytest.approx(np.array(expected), abs=0.01)


@pytest.mark.parametrize("name", ["yolox", "yolo-nas with preprocessing and nms", "official"])
def test_tensorrt_builds_the_export(tmp_path, name):
    need_library("tensorrt_rtx")
    graph_path = load_detector(str(save_model(EXPORTS[name](), tmp_path))).onnx(SIZE)
    assert runtime_named("tensorrt-rtx").compile(graph_path, SIZE, tmp_path).stat().st_size > 1000


def test_import_works_without_openvino(tmp_path, monkeypatch):
    monkeypatch.setattr("otif.learn.onnx_import.probe.find_spec", lambda _: None)
    model = load_detector(str(save_model(create_export(create_yolox_head(), **YOLOX_INPUT), tmp_path)))
    assert (model.recipe.output, model.recipe.channel_order) == ("yolox", "bgr")
    assert has_free_batch(onnx.load(model.onnx(SIZE)))


def test_recipe_overrides_the_measured_input(tmp_path):
    save_model(EXPORTS["decoded yolox"](), tmp_path)
    recipe_path = tmp_path / "recipe.toml"
    for setting in (f"std = {[1 / 255] * 3}", 'channel_order = "rgb"'):
        recipe_path.write_text(f'onnx = "model.onnx"\n{setting}')
        assert detect_objects(recipe_path, draw_objects())[1] == ["bus", "car"]  # Their colours are opposite.


REFUSED_EXPORTS = {
    "oriented boxes": (
        lambda: create_export(partial(encode_yolo, extra_column_count=1), metadata={**NAMES, "task": "obb"}),
        r"\(1, 11, 256\).*oriented boxes",
    ),
    "oriented boxes without a task": (
        lambda: create_export(partial(encode_yolo, extra_column_count=1), metadata=NAMES),
        r"\(1, 11, 256\).*does not fit 6 classes",
    ),
    "classifier": (lambda: create_export(lambda _, scores: to_coco(scores).amax(1)), r"\(1, 80\)"),
    "logits in a yolo table": (
        lambda: create_export(lambda boxes, scores: encode_yolo(boxes, scores * 9 - 5), metadata=NAMES),
        r"\(1, 10, 256\).*encoded differently",
    ),
    "fractions in a yolo table": (
        lambda: create_export(lambda boxes, scores: encode_yolo(to_fractions(boxes), scores), metadata=NAMES),
        r"\(1, 10, 256\).*encoded differently",
    ),
    "corners in a yolo table": (
        lambda: create_export(lambda boxes, scores: encode_yolo(to_corners(boxes), scores), metadata=NAMES),
        r"\(1, 10, 256\).*encoded differently",
    ),
    "centres beside scores": (
        lambda: create_export(lambda boxes, scores: (boxes, to_coco(scores)), BOXES_AND_SCORES),
        r"boxes \(1, 256, 4\), scores \(1, 256, 80\).*encoded differently",
    ),
    "labels of unnamed classes": (
        lambda: create_official_export(torch.clone),
        r"labels \(1, 300\).*needs a recipe",
    ),
}


@pytest.mark.parametrize("name", REFUSED_EXPORTS)
def test_unidentified_layout_is_refused_with_its_shape(tmp_path, name):
    create_model, message = REFUSED_EXPORTS[name]
    with pytest.raises(OtifError, match=message):
        load_detector(str(save_model(create_model(), tmp_path)))


def pool_to_table(images):
    return torch.nn.functional.avg_pool2d(images, 8).repeat(1, 2, 1, 1)


BATCH_OPERATIONS = {
    "constant shape": (lambda x: x.reshape(1, 6, 48), True),
    "sequence-first shape": (
        lambda x: x.flatten(2).permute(2, 0, 1).reshape(48, 6).reshape(48, 1, 6).permute(1, 2, 0),
        True,
    ),
    "constant resize": (lambda x: torch.nn.functional.interpolate(x, (3, 4)).reshape(1, 6, 12), True),
    "constant rows": (lambda x: torch.cat([x.flatten(2), torch.zeros(1, 6, 2)], 2), True),
    "first image only": (lambda x: x.flatten(2)[0][None], False),
    "mean over the batch": (lambda x: x.flatten(2) * x.mean(), False),
}


@pytest.mark.parametrize("name", BATCH_OPERATIONS)
@pytest.mark.parametrize("dynamic_axes", [None, {"images": {0: "batch"}}], ids=["batch 1", "declared free"])
def test_batch_is_free_only_if_it_equals_single_runs(tmp_path, name, dynamic_axes):
    operation, allows_batch = BATCH_OPERATIONS[name]
    scales = torch.tensor([64, 48, 9, 9, 1, 1.0]).view(6, 1)
    model = export_function(
        lambda images: operation(pool_to_table(images)) * scales,
        {"images": torch.zeros(1, 3, 48, 64)},
        ["output"],
        dynamic_axes=dynamic_axes,
    )
    onnx.helper.set_model_props(model, {"names": "['car', 'bus']"})
    graph_path = load_detector(str(save_model(model, tmp_path))).onnx(Size(64, 48))
    assert has_free_batch(onnx.load(graph_path)) == allows_batch


@pytest.mark.parametrize("name", ["dfine-n", "yolo11n"])
def test_real_export_gives_the_same_detections_in_a_batch(name):
    path, size = data_path("models", f"{name}.onnx"), Size(640, 640)
    images = read_frames(size, 3)
    graph_path = load_detector(str(path)).onnx(size)
    assert has_free_batch(onnx.load(graph_path))
    expected_scores = choose_device("cpu").runtime.engine(graph_path, size).run(images)[1]
    actual_scores = run_with_pytorch(graph_path, images)[1]
    expected, actual = (np.sort(scores.max(axis=2))[:, -5:] for scores in (expected_scores, actual_scores))
    assert expected.min() > 0.3
    assert actual == pytest.approx(expected, abs=0.05)  # The CPU engine may run in bfloat16.


def assert_same_detections(actual_path, expected_path, images):
    (actual, actual_classes), (expected, expected_classes) = (
        detect_objects(path, images) for path in (actual_path, expected_path)
    )
    assert expected_classes.count("car") >= 3
    assert actual_classes == expected_classes
    assert actual.boxes == pytest.approx(expected.boxes, abs=2)


def test_real_yolox_gives_the_same_cars_raw_and_decoded(tmp_path):
    path = data_path("models", "yolox-nano.onnx")
    model = onnx.load(path)
    replace_outputs(model.graph, [onnx.helper.make_tensor_value_info("/head/Transpose_output_0", 1, None)])
    raw_path = save_model(model, tmp_path)
    assert load_detector(str(raw_path)).recipe.output == "yolox"
    assert_same_detections(raw_path, path, read_frames(Size(640, 360)))


def test_real_dfine_gives_the_same_cars_with_the_official_post_processing(tmp_path):
    path = data_path("models", "dfine-n.onnx")
    inputs = {
        "logits": torch.zeros(1, 300, 80),
        "pred_boxes": torch.zeros(1, 300, 4),
        "orig_target_sizes": torch.tensor([[640, 640]]),
    }
    model = attach_head(
        onnx.load(path),
        lambda logits, boxes, sizes: select_top_queries(boxes, logits.sigmoid(), sizes),
        inputs,
        ["labels", "boxes", "scores"],
    )
    assert_same_detections(save_model(model, tmp_path), path, read_frames(Size(640, 360)))
