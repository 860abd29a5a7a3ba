from collections import Counter

import numpy as np
import pytest

from otif.api.pages import propose_scene
from otif.evaluate.movements import count_movements
from otif.records.errors import OtifError, UsageError
from otif.records.scene import Scene
from otif.simulate.traffic import simulate_traffic
from tests.footage import true_tracks
from tests.handmade import edge_zones, input_of, run_of, track_through


def proposed_counts(folder, points, size, duration_s):
    tracks = run_of(folder, points, [input_of(duration_s, size=size)])
    scene = propose_scene(tracks)
    made = Counter(tracks.events(scene)["movement"].to_pylist())
    return scene, Counter({(way.entry, way.exit): made[way.name] for way in scene.movements})


@pytest.mark.parametrize(("seed", "size"), [(11, (640, 360)), (12, (960, 720))])
def test_a_junction_gets_its_four_arms(tmp_path, seed, size):
    points = simulate_traffic(200, size, fps=5, seed=seed, mix={"car": 8, "bus": 1}).points
    whole = (points.time_s[points.starts[:-1]] > 0) & (points.time_s[points.starts[1:] - 1] < 199)
    points = points.take(np.repeat(whole, np.diff(points.starts)))
    scene, counts = proposed_counts(tmp_path, points, size, 200)
    assert counts == count_movements(points, edge_zones(size))
    assert [(w.approach, w.turn) for w in scene.movements if w.name == "south to west"] == [("NB", "left")]


@pytest.mark.parametrize("name", ["uavdt-m0701", "uavdt-m0603"])
def test_real_junctions(tmp_path, name):
    true = true_tracks(name)
    scene, counts = proposed_counts(tmp_path, true.points, true.size, true.frame_count / true.fps)
    assert [line.name for line in scene.lines] == ["north", "east", "south", "west"]
    edge_to_edge = count_movements(true.points, edge_zones(true.size))
    assert (edge_to_edge - counts).total() <= 0.05 * edge_to_edge.total()


def test_walkers_decide_where_nothing_drives(tmp_path):
    walks = [track_through(np.linspace(10, 310, 40), 100 + 9 * i, track=i, size=(8, 20)) for i in range(5)]
    assert +proposed_counts(tmp_path, walks, (320, 240), 10)[1] == {("west", "east"): 5}


@pytest.mark.parametrize("points", [[], track_through(np.full(30, 50), 60, label=3)])
def test_nothing_to_propose_from(tmp_path, points):
    with pytest.raises(OtifError, match="No track travels"):
        propose_scene(run_of(tmp_path, points))


def test_a_file_keeps_what_it_had(tracks, tmp_path):
    path = tmp_path / "scene.toml"
    path.write_text('# Ours\ntime_zone = "Asia/Tokyo"\n')
    assert propose_scene(tracks, path) == Scene.load(path)
    assert path.read_text().startswith('# Ours\ntime_zone = "Asia/Tokyo"\n')
    with pytest.raises(UsageError, match="has lines already"):
        propose_scene(tracks, path)
