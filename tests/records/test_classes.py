"""The class table and the lookups in it."""

import pytest

from otif.records.class_table import SUBCLASSES, SYNONYMS
from otif.records.classes import (
    find_standard_name,
    get_class_group_indices,
    normalize_imported_name,
    resolve_class,
)
from otif.records.errors import UsageError
from otif.records.scene import Scene

DATA_SET_NAMES = {
    "crosswalk": "pedestrian,people,Person_sitting,rider,other person,Man,Girl,static_person,Cyclist,bike,"
    "human.pedestrian.adult,vehicle.bicycle",
    "motorcycle": "motor,motorbike,Motor-Bikes,tricycle,awning-tricycle,vehicle.motorcycle",
    "light": "Car,Van,work_van,pickup_truck,Pick-up,Taxi,vehicle.car",
    "heavy": "Buses,coaches,articulated_truck,ARTICULATED-TRUCK,single unit truck,construction_vehicle,"
    "vehicle.bus.bendy",
    "unsized truck": "Truck,lorries,vehicle.truck,Ambulance",
    "other motor vehicle": "others,other vehicle,motorized_vehicle,Land vehicle,caravan",
    "excluded": "Tram,train,trailer,non-motorized_vehicle,traffic sign,traffic_cone,DontCare,Misc,"
    "ignored regions,occluder_on_the_ground,distractor",
    "unknown": "object,deer,vanes,Lkw,自行车",
}


def get_category(name):
    object_class = resolve_class(name)
    conditions = {
        "unknown": not object_class.is_known,
        "crosswalk": object_class.is_crosswalk_user,
        "excluded": not object_class.is_motor_vehicle,
        "heavy": object_class.is_heavy,
        "unsized truck": object_class.is_unsized_truck,
        "light": Scene().get_group(object_class) == "light",
        "motorcycle": object_class.is_any_of("motorcycle"),
    }
    return next((category for category, is_met in conditions.items() if is_met), "other motor vehicle")


@pytest.mark.parametrize("category", DATA_SET_NAMES)
def test_data_set_names_resolve_in_any_spelling(category):
    names = DATA_SET_NAMES[category].split(",")
    assert {name: get_category(name) for name in names} == dict.fromkeys(names, category)


def test_each_table_entry_has_one_meaning():
    subclasses = [name for names in SUBCLASSES.values() for name in names]
    assert len(subclasses) == len(set(subclasses))
    assert [find_standard_name(name) for name in subclasses] == subclasses
    for name, synonyms in SYNONYMS.items():
        assert {find_standard_name(synonym) for synonym in synonyms} == {name}


def test_an_import_renames_synonyms_and_keeps_subclasses():
    names = ["Pedestrians", "cyclist", "lorries", "Van", "articulated_truck", "Deer"]
    expected = ["person", "bicycle", "truck", "van", "articulated_truck", "deer"]
    assert [normalize_imported_name(name) for name in names] == expected


def test_subclasses_share_the_class_group_of_their_superclass():
    names = ["pedestrian", "people", "van", "vehicle", "articulated_truck", "motor", "bicycle", "dog", "tram"]
    assert get_class_group_indices(names) == [0, 0, 2, 2, 2, 5, 5, 7, 8]


def test_the_group_with_the_most_specific_name_wins():
    scene = Scene(groups={"private": ["car"], "goods": ["van", "truck"], "walking": ["pedestrian"]})
    classes = scene.resolve_classes(["taxi", "work_van", "pickup_truck", "person", "bus"])
    assert [scene.get_group(each) for each in classes] == ["private", "goods", "goods", "walking", "bus"]


def test_scene_aliases_override_the_table_and_are_saved(tmp_path):
    scene = Scene(class_aliases={"Van": "Heavy_Truck", "bus": "car", "tuk tuk": "motorbike"})
    van, bus, tuk_tuk = scene.resolve_classes(["van", "bus", "tuk_tuk"])
    assert (scene.get_group(van), scene.get_group(bus), bus.is_heavy) == ("heavy", "light", False)
    assert tuk_tuk.is_any_of("motorcycle")
    scene.save(tmp_path / "scene.toml")
    assert Scene.load(tmp_path / "scene.toml") == scene


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ('pkw = "car"\nlkw = "truk"', "line 3: .*'lkw' to the unknown class 'truk'; did you mean 'truck'"),
        ('lkw = "xyz"', "line 2: .*use one of person, bicycle"),
        ('tuk_tuk = "car"\ntuk-tuk = "bus"', "line 3: .*'tuk-tuk' twice"),
    ],
)
def test_an_invalid_scene_alias_is_refused_with_its_line(tmp_path, entries, message):
    (tmp_path / "scene.toml").write_text(f"[class_aliases]\n{entries}\n")
    with pytest.raises(UsageError, match=message):
        Scene.load(tmp_path / "scene.toml")
