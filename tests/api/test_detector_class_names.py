"""Extractions with a detector whose class names are not the standard ones."""

import numpy as np
import onnx
import pytest

from otif.records.classes import ROAD_USERS
from otif.records.points import TrackPoints
from otif.records.scene import Crosswalk, Line, Movement, Scene
from otif.simulate.drawing import write_video
from tests.handmade import track_through

SCENE = Scene(
    lines=(Line("w", (60, 20), (60, 235)), Line("e", (260, 20), (260, 235))),
    movements=Movement.between_arms({"west": "w", "east": "e"}),
    crosswalks=[Crosswalk(name="zebra", corners=[(135, 70), (175, 70), (175, 150), (135, 150)])],
)


@pytest.fixture(scope="module")
def street_video(tmp_path_factory):
    """A car and two persons go from west to east, and a third person uses the crosswalk."""
    path = tmp_path_factory.mktemp("street") / "street.mp4"
    person = {"label": ROAD_USERS.index("person"), "size": (10, 24), "fps": 10}
    tracks = [
        track_through(np.linspace(25, 295, 40), 120, track=0, label=ROAD_USERS.index("car"), fps=10),
        track_through(np.linspace(10, 310, 100), 224, track=1, **person),
        track_through(np.linspace(10, 310, 100), 224, track=2, frames=np.arange(15, 115), **person),
        track_through(155, np.linspace(34, 180, 60), track=3, frames=np.arange(50, 110), **person),
    ]
    write_video(TrackPoints.concatenate(tracks), path, fps=10)
    return path


def save_renamed_detector(detector_file, path, person_name):
    model = onnx.load(detector_file)
    names = [person_name, "bicycle", "motor", "car", "bus", "truck"]
    onnx.helper.set_model_props(model, {"names": str(dict(enumerate(names)))})
    onnx.save(model, path)
    return path


def count_vehicles_and_crosswalk_users(run):
    crosswalk_count = sum(row["count"] for row in run.counts(SCENE).to_pylist() if row["line"] == "zebra")
    return run.volumes(SCENE)["total"][0].as_py(), crosswalk_count


@pytest.mark.parametrize("classes", [None, ["person", "car"]])
@pytest.mark.parametrize("name", ["person", "pedestrian"])
def test_pedestrians_are_no_motor_vehicles(extract, detector_file, street_video, tmp_path, name, classes):
    detector = save_renamed_detector(detector_file, tmp_path / "model.onnx", name)
    run = extract(street_video, detector=detector, classes=classes)
    assert count_vehicles_and_crosswalk_users(run) == (1, 1)


def test_a_recipe_maps_an_unknown_name(extract, detector_file, street_video, tmp_path):
    save_renamed_detector(detector_file, tmp_path / "model.onnx", "Fussgaenger")
    (tmp_path / "recipe.toml").write_text('onnx = "model.onnx"\n[class_aliases]\nFussgaenger = "person"\n')
    run = extract(street_video, detector=tmp_path / "recipe.toml")
    assert run.classes[0] == "person"
    assert count_vehicles_and_crosswalk_users(run) == (1, 1)
