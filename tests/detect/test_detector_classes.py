"""From a detector's columns of scores to the labels of a run."""

from types import SimpleNamespace

import numpy as np
import pytest

from otif.detect.detector import Detector
from otif.detect.model import DetectorModel
from otif.learn.coco import COCO_80
from otif.records.classes import ROAD_USERS
from otif.records.errors import OtifError, UsageError
from otif.records.recipe import Recipe

VISDRONE = ("pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle", "bus", "motor")
MIO_TCD = ("articulated_truck", "car", "pedestrian", "pickup_truck", "work_van")


def make_model(classes, output="yolo", **aliases):
    recipe = Recipe(onnx="model.onnx", output=output, class_aliases=aliases)
    return DetectorModel(recipe, tuple(classes), None, "digest", lambda size: None)


def detect(model, requested, *scores_by_query):
    """Return the class and score of each detection. All queries have the same box."""
    scores = np.float32([[[query.get(name, 0) for name in model.classes] for query in scores_by_query]])
    box = [0.5] * 4 if model.recipe.is_detr_style else [32] * 4
    boxes = np.float32([[box] * len(scores_by_query)])
    engine = SimpleNamespace(run=lambda pixels: (boxes, scores))
    engines = SimpleNamespace(runtime=None, get=lambda graph, size: engine)
    classes = model.tracked_classes(model.wanted_classes(requested))
    detections = Detector(model, engines, classes, 0.5).detect(np.zeros((1, 64, 64, 3), np.uint8))
    pairs = zip(detections.labels, detections.scores.tolist(), strict=True)
    return [(classes[label], round(score, 2)) for label, score in pairs]


@pytest.mark.parametrize(
    ("classes", "requested", "expected"),
    [
        (VISDRONE, None, VISDRONE),
        (VISDRONE, "person", ("pedestrian", "people")),
        (VISDRONE, "Pedestrian,car", ("pedestrian", "car")),
        (VISDRONE, "motorbike", ("tricycle", "motor")),
        (MIO_TCD, "truck", ("articulated_truck", "pickup_truck")),
        (MIO_TCD, "articulated truck,van", ("articulated_truck", "work_van")),
        (COCO_80, "pedestrians", ("person",)),
        (COCO_80, "vehicle", ("car", "motorcycle", "bus", "truck")),
    ],
)
def test_requested_names_select_the_detectors_classes(classes, requested, expected):
    model = make_model(classes)
    assert model.wanted_classes(requested) == model.wanted_classes(expected) == expected


def test_a_subclass_that_the_detector_lacks_is_refused():
    with pytest.raises(UsageError, match="no class 'van'"):
        make_model(COCO_80).wanted_classes(["van"])


@pytest.mark.parametrize(
    ("requested", "column", "expected"),
    [
        ("pedestrian", "people", "pedestrian"),
        ("car", "van", "car"),
        ("car,van", "van", "van"),
        ("van", "car", "car"),
        ("person", "motor", "motor"),
    ],
)
def test_a_column_gets_the_most_specific_tracked_class(requested, column, expected):
    assert detect(make_model(VISDRONE), requested, {column: 0.9}) == [(expected, 0.9)]


def test_subclass_columns_of_a_large_model_count_by_default():
    assert detect(make_model([*COCO_80, "woman"]), None, {"woman": 0.9}) == [("person", 0.9)]


@pytest.mark.parametrize("names", [("pedestrian", "people"), ("van", "truck"), ("motor", "bicycle")])
def test_boxes_of_one_class_group_are_duplicates(names):
    assert detect(make_model(VISDRONE), None, {names[0]: 0.9}, {names[1]: 0.8}) == [(names[0], 0.9)]


@pytest.mark.parametrize(("output", "expected_score"), [("yolo", 0.5), ("detr-softmax", 0.8)])
def test_all_columns_with_one_alias_target_are_read(output, expected_score):
    model = make_model(["pkw", "kombi", "reh"], output, PKW="car", kombi="Cars")
    assert model.wanted_classes(None) == ("car", "reh")
    assert detect(model, "pkw", {"pkw": 0.3, "kombi": 0.5}) == [("car", expected_score)]


def test_aliases_extend_the_default_classes_of_a_coco_model():
    model = make_model(COCO_80, truck="heavy truck", horse="vehicle")
    assert model.wanted_classes(None) == (*ROAD_USERS[:-1], "heavy truck", "vehicle")


@pytest.mark.parametrize(
    ("aliases", "message"),
    [
        ({"vann": "car"}, "not one of the classes; did you mean 'van'"),
        ({"van": "kar"}, "unknown class 'kar'"),
    ],
)
def test_an_invalid_recipe_alias_is_refused(aliases, message):
    with pytest.raises(OtifError, match=message):
        make_model(VISDRONE, **aliases)
