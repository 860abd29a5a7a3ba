"""Runs that hold a data set's class names give the same totals as runs that hold the standard names."""

from collections import Counter
from datetime import datetime

import numpy as np
import pytest

from otif.records.errors import OtifError
from otif.records.scene import Crosswalk, Line, Movement, Scene
from tests.handmade import input_of, run_of, track_through

SCENE = Scene(
    lines=(Line("top", (100, 80), (220, 80)), Line("bottom", (100, 180), (220, 180))),
    movements=Movement.between_arms({"north": "top", "south": "bottom"}),
    crosswalks=[Crosswalk(name="zebra", corners=[(100, 110), (220, 110), (220, 150), (100, 150)])],
)
NAMES = ("pedestrian", "people", "motor", "car", "van", "pickup_truck", "articulated_truck", "bus", "tram")


def make_run(directory, names, sizes=None):
    """Write an hour in which a track for each of `names` crosses both lines and the crosswalk."""
    classes = tuple(dict.fromkeys(names))
    tracks = [
        track_through(
            160,
            np.linspace(60, 230, 18),
            label=classes.index(name),
            frames=100 * index + np.arange(18),
            size=(sizes[index],) * 2 if sizes else (20, 20),
        )
        for index, name in enumerate(names)
    ]
    return run_of(directory / "run", tracks, [input_of(3600, clock=datetime(2026, 3, 4, 7))], classes)


def count_crossings(run, line, by="class", scene=SCENE):
    return Counter(row[by] for row in run.events(scene).to_pylist() if row["line"] == line)


def test_totals_crosswalks_and_heavy_share(tmp_path, caplog):
    run = make_run(tmp_path, NAMES)
    assert count_crossings(run, "top") == Counter(NAMES)
    crosswalk_rows = [row for row in run.counts(SCENE).to_pylist() if row["line"] == "zebra"]
    assert {row["class"] for row in crosswalk_rows if row["count"]} == {"pedestrian", "people"}
    assert run.volumes(SCENE)["total"].to_pylist() == [6]
    peak = run.peak_hours(SCENE).to_pylist()[0]
    assert (peak["volume"], peak["heavy_share"]) == (6, 0.333)
    groups = count_crossings(run, "top", "group")
    assert (groups["light"], groups["heavy"]) == (3, 2)
    run.export(tmp_path / "volumes.utdf", scene=SCENE)
    assert (tmp_path / "volumes.utdf").read_text().splitlines()[3].split(",")[7] == "6"
    html = run.report(scene=SCENE).read_text()
    assert "<dt>Motor vehicles<dd>6" in html
    assert "<dt>Heavy vehicles<dd>33.3%" in html
    assert "Unknown classes" not in html + caplog.text


def test_only_trucks_whose_name_has_no_size_are_measured(tmp_path):
    names = [*["sedan"] * 3, "lorry", "lorry", "vehicle.truck", "articulated_truck", "pickup_truck"]
    run = make_run(tmp_path, names, sizes=[20, 20, 20, 22, 40, 22, 22, 40])
    events = [row for row in run.events(SCENE).to_pylist() if row["line"] == "top"]
    assert [row["class"] for row in events] == names
    assert [row["heavy"] for row in events] == [False, False, False, False, True, False, True, False]


@pytest.mark.parametrize(("name", "expected"), [("person", 2), ("van", 1), ("truck", 2), ("heavy", 2)])
def test_find_includes_synonyms_and_subclasses(tmp_path, name, expected):
    assert len(make_run(tmp_path, NAMES).find({name: 1}, spacing_s=2)) == expected


def test_an_unknown_class_is_reported_until_the_scene_maps_it(tmp_path, caplog):
    run = make_run(tmp_path, ["car", "fussgaenger", "lkw"])
    run.counts("top=100,80,220,80")
    assert not caplog.text
    assert run.volumes(SCENE)["total"].to_pylist() == [3]
    assert "'fussgaenger', 'lkw'" in caplog.text
    caplog.clear()
    assert "Unknown classes" in run.report(scene=SCENE).read_text()
    assert caplog.text.count("Unknown classes") == 1
    caplog.clear()
    scene = SCENE.but(class_aliases={"Fussgaenger": "person", "lkw": "heavy truck"})
    assert run.volumes(scene)["total"].to_pylist() == [2]
    assert count_crossings(run, "zebra", scene=scene) == {"fussgaenger": 1}
    assert count_crossings(run, "top", "group", scene)["heavy"] == 1
    assert not caplog.text


@pytest.mark.parametrize(
    "expected",
    [
        {"Pedestrians": 2, "motorbike": 1, "Cars": 2, "Trucks": 2, "vehicles": 6, "two-wheelers": 1},
        {"car": 1, "Vans": 1, "Articulated Truck": 1, "truck": 1, "heavy": 2},
    ],
)
def test_true_counts_take_subclasses_that_have_no_row_of_their_own(tmp_path, expected):
    rows = "".join(f"top,{name},{count}\n" for name, count in expected.items())
    (tmp_path / "true.csv").write_text(f"line,class,count\n{rows}SBT,,6\n")
    result = make_run(tmp_path, NAMES).evaluate(tmp_path / "true.csv", SCENE)
    assert result["count"].to_pylist() == [*expected.values(), 6]


def test_a_true_count_of_a_subclass_that_the_run_lacks_is_refused(tmp_path):
    (tmp_path / "true.csv").write_text("line,class,count\ntop,van,1\n")
    with pytest.raises(OtifError, match="no class or group is named 'van'"):
        make_run(tmp_path, ["car", "truck"]).evaluate(tmp_path / "true.csv", SCENE)


def test_true_tracks_are_compared_within_their_class_group(tmp_path):
    run = make_run(tmp_path, ["pedestrian", "van"])
    run.export(tmp_path / "all.txt")
    rows = [row.split(",") for row in (tmp_path / "all.txt").read_text().splitlines()]
    (tmp_path / "gt.txt").write_text("".join(",".join([*row[:6], "1,1,1\n"]) for row in rows))
    (tmp_path / "classes.txt").write_text("person\n")
    assert run.evaluate(tmp_path / "gt.txt")["tracks"].to_pylist() == [1]
    assert run.evaluate(tmp_path / "gt.txt", classes=["person"])["tracks"].to_pylist() == [1]
