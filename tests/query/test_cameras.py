from dataclasses import replace

import numpy as np
import pytest

from otif.query.sight import in_sight
from otif.query.timeline import timeline_of
from otif.records.errors import UsageError
from otif.records.points import TrackPoints
from otif.records.scene import Line, Movement, Scene, Zone
from tests.handmade import input_of, run_of, track_through

L, M = Line("L", (100, 120), (220, 120)), Line("M", (100, 180), (220, 180))
SCENE = Scene(lines=[L, M], movements=[Movement(name="down", entry="L", exit="M")])


def nonzero(table, *keys):
    return [tuple(row[key] for key in (*keys, "count")) for row in table.to_pylist() if row["count"]]


def test_a_queue_on_the_line_and_its_extension(tmp_path):
    waiting = [*range(60, 120), *[118, 122] * 375]
    tracks = [
        track_through(160, [*waiting, *range(123, 200)]),
        track_through(160, [*waiting, *range(118, 60, -1)]),
    ]
    run = run_of(tmp_path, [*tracks, track_through(260, [60, 200])], [input_of(60)], ["car"])
    assert nonzero(run.counts(L), "direction") == [("forward", 1)]
    assert nonzero(run.movements(SCENE), "movement") == [("down", 1)]
    zone = Zone(name="beyond", corners=[(100, 120), (220, 120), (220, 230), (100, 230)])
    assert nonzero(run.occupancy(Scene(zones=[zone])), "zone") == [("(picture)", 3), ("beyond", 2)]


@pytest.mark.parametrize(("ys", "expected"), [([105, 155], (0, 123, 4.92)), ([85, 135], (1, 2, 0.08))])
def test_a_track_runs_on_into_the_next_file(tmp_path, ys, expected):
    points = track_through(160, [60, *ys, 200], frames=[75, 120, 5, 50])
    inputs = [input_of(5), input_of(5, offset_s=5)]
    run = run_of(tmp_path, [(np.array([0, 0, 1, 1]), points)], inputs, ["car"])
    event = run.events(SCENE).to_pylist()[0]
    assert (event["input"], event["frame"], event["time_s"]) == expected
    assert nonzero(run.movements(SCENE), "movement", "coverage") == [("down", 1, 1)]
    assert run.stays()["stay_s"].to_pylist() == [4]
    assert run.find(1, spacing_s=3).select(["input", "frame"]).to_pydict() == {
        "input": [0, 1],
        "frame": [75, 50],
    }


def test_the_runs_scene_of_one_camera_hides_no_other(tmp_path):
    crossing = track_through(160, [60, 200])
    run = run_of(tmp_path, [(0, crossing), (1, crossing)], [input_of(camera="a"), input_of(camera="b")])
    SCENE.but(camera="a").save(tmp_path / "scene.toml")
    assert nonzero(run.movements(camera="a"), "camera") == [("a", 1)]
    assert nonzero(run.occupancy(), "camera") == [("a", 1), ("b", 1)]
    for camera in (None, "b"):
        with pytest.raises(UsageError, match="No line"):
            run.counts(camera=camera)


def test_cameras_are_never_added_together(tmp_path):
    inputs = [
        input_of(camera="a", clock="2025-05-05T07:00Z"),
        input_of(camera="b"),
        input_of(camera="c", clock="2025-05-05T09:00"),
    ]
    crossing = track_through(160, [60, 200])
    run = run_of(tmp_path, [(0, crossing), (1, crossing), (0, crossing), (2, crossing)], inputs, ["car"])
    table = run.counts(L, "1h")
    assert nonzero(table, "camera") == [("a", 2), ("b", 1), ("c", 1)]
    assert [start and start.hour for start in table["start"].to_pylist()[::2]] == [7, None, 9]
    assert nonzero(run.counts(Scene(lines=[L], camera="b")), "camera") == [("b", 1)]
    assert run.find(2)["camera"].to_pylist() == ["a"]
    with pytest.raises(UsageError, match="no camera 'd', but 'a', 'b', 'c'"):
        run.counts(L, camera="d")
    with pytest.raises(UsageError, match="scene is that of 'b'"):
        run.counts(Scene(lines=[L], camera="b"), camera="a")
    assert nonzero(run.counts(Scene(lines=[L], camera="in another run"), camera="c"), "camera") == [("c", 1)]
    with pytest.raises(UsageError, match="one camera"):
        run.counts(L, start="2025-05-05T07:00")
    with pytest.raises(UsageError, match="drawn on a 640x480"):
        run.counts(Scene(lines=[L], frame_size=(640, 480)))


def test_the_scene_follows_a_knocked_camera(tmp_path):
    steady = TrackPoints.concatenate(
        [track_through(160, range(60, 200, 2), track=n, frames=range(60 * n, 60 * n + 70)) for n in range(3)]
    )
    knocked = replace(steady, boxes=steady.boxes + np.float32([90, -30] * 2) * (steady.time_s >= 3)[:, None])
    shifts = [{"from_s": 3, "to_first_view": (1, 0, -90, 0, 1, 30)}]
    expected = run_of(tmp_path / "a", steady).events(SCENE)
    assert len(expected) == 6
    assert run_of(tmp_path / "b", knocked, [input_of(shifts=shifts)]).events(SCENE) == expected


def test_a_line_that_is_knocked_out_of_the_picture_has_no_coverage(tmp_path):
    shifts = [{"from_s": 3600, "to_first_view": (1, 0, 0, 0, 1, -80)}]
    run = run_of(
        tmp_path,
        track_through(160, [60, 200]),
        [input_of(7200, shifts=shifts, clock="2025-05-05T11:00")],
        ["car"],
    )
    assert run.counts(SCENE, "1h")["count"].to_pylist()[::2] == [1, 1, 0, None]
    assert run.movements(SCENE)["coverage"].to_pylist() == [0.5, 1]
    peaks = run.peak_hours(SCENE).to_pylist()
    assert [row["place"] for row in peaks if row["period"] == "PM"] == ["L"]


@pytest.mark.parametrize(
    "ends", [(100, 120, 220, 120), (0, 0, 0, 240), (-200, 300, 400, -50), (320, 240, 9, 240)]
)
def test_the_lost_share_of_a_line_is_that_of_points_along_it(ends):
    random, line = np.random.default_rng(0), Line("a", ends[:2], ends[2:])
    moves = [
        (1 + 0.1 * random.normal() + 0.1j * random.normal(), 60 * random.normal(size=2)) for _ in range(200)
    ]
    shifts = [
        {"from_s": s, "to_first_view": (a.real, -a.imag, x, a.imag, a.real, y)}
        for s, (a, (x, y)) in enumerate(moves)
    ]
    timeline = timeline_of("pole", {0: input_of(200, shifts=shifts)}, None, None)

    def inside(places):
        return (places.real >= 0) & (places.real <= 320) & (places.imag >= 0) & (places.imag <= 240)

    drawn = np.linspace(complex(*line.start), complex(*line.end), 5000)
    lost = np.array([1 - inside((drawn[inside(drawn)] - complex(*by)) / a).mean() for a, by in moves])
    covered = in_sight(timeline, line).covers(np.arange(200) + 0.5, bridged_s=0)
    assert (covered == (lost <= 0.15))[abs(lost - 0.15) > 0.002].all()
    assert 0 < covered.sum() < 200


@pytest.mark.parametrize(
    ("hole_s", "expected"),
    [((4.9, 5.1), (1, 1, 0, 0.98)), ((4, 6), (0, None, 1, 0.8)), ((0, 10), (None, None, 1, 0))],
)
def test_a_crossing_in_unusable_time(tmp_path, hole_s, expected):
    covered_s = [part for part in ((0, hole_s[0]), (hole_s[1], 10)) if part[0] < part[1]]
    inputs = [input_of(covered_s=covered_s, unusable_s=[hole_s])]
    row = run_of(tmp_path, track_through(160, [60, 180], frames=[90, 160]), inputs).counts(L).to_pylist()[0]
    assert (row["count"], row["inferred_share"], row["uncovered"], row["coverage"]) == expected


def test_a_pickup_is_light_and_a_distant_lorry_is_heavy(tmp_path):
    def driving(y, size, label):
        size = np.multiply((40, 20), size * y / 200)
        return track_through(range(60, 260, 4), y, size=size, label=label)

    cars = [driving(y, size, 0) for y in (80, 200) for size in (0.9, 1, 1.1)]
    trucks = [driving(200, 1.25, 1), driving(80, 1.9, 1), driving(140, 1, 1), driving(200, 2, 2)]
    run = run_of(tmp_path, cars + trucks, classes=["car", "truck", "bus"])
    scene = Scene(lines=[Line("across", (160, 10), (160, 230))])
    assert run.events(scene)["heavy"].to_pylist() == [False] * 7 + [True] * 3
    assert nonzero(run.counts(scene), "class") == [("car", 6), ("truck", 3), ("bus", 1)]
    assert nonzero(run.counts(scene, by="group"), "group") == [("light", 7), ("heavy", 3)]
    assert nonzero(run.counts(scene.but(heavy_truck_size=0), by="group"), "group") == [
        ("light", 6),
        ("heavy", 4),
    ]
    own = scene.but(groups={"vans": ["light truck"]})
    assert nonzero(run.counts(own, by="group"), "group") == [
        ("car", 6),
        ("truck", 2),
        ("bus", 1),
        ("vans", 1),
    ]
    with pytest.raises(UsageError, match="unknown class 'carr'; did you mean 'car'"):
        run.counts(scene.but(groups={"light": ["carr"]}))
    assert run.find({"heavy": 3})["count"].to_pylist() == [3]
