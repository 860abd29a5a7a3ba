import io
from dataclasses import fields, replace

import numpy as np
import pytest

from otif.learn.paths import learn_paths
from otif.records.errors import OtifError
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.simulate.traffic import simulate_traffic
from otif.track.paths import Paths
from tests.handmade import track_through

SIZE = Size(640, 480)
TRAFFIC = simulate_traffic(240, SIZE, fps=5, seed=4).points


def test_like_tracks_cluster_by_direction_and_a_rare_one_survives():
    xs = np.linspace(0, 600, 100)
    ways = [(xs, 100), (xs, 104), (xs, 108), (xs[::-1], 104), (xs, 300)]
    tracks = [
        track_through(*way, track=i + 1, frames=np.arange(100) + 300 * i + 50) for i, way in enumerate(ways)
    ]
    parked = track_through(np.full(1500, 50), 400)
    paths = learn_paths([TrackPoints.concatenate([parked, *tracks])], SIZE)
    assert paths.members.tolist() == [3, 1, 1]
    assert paths.true_ends.all()
    np.testing.assert_allclose(paths.boxes[0], [[x, 94, 40, 20] for x in np.linspace(0, 600, 20)], atol=0.01)
    np.testing.assert_allclose(paths.times_s[0], np.linspace(0, 99 / 25, 20), atol=0.01)


def assert_true_ends_are_at_the_frames_edge(paths):
    ends = paths.boxes[:, [0, -1]][paths.true_ends]
    assert len(ends) > 10
    assert np.minimum(ends[:, :2], SIZE - ends[:, :2]).min(axis=1).max() < 90


def test_tracks_cut_by_a_clip_teach_no_false_ends():
    clips = [TRAFFIC.take(TRAFFIC.time_s // 10 == clip) for clip in range(24)]
    assert_true_ends_are_at_the_frames_edge(learn_paths(clips, SIZE))


def test_a_cut_end_is_true_where_it_leaves_the_frame():
    leaving, along_the_edge = (
        track_through(np.arange(300, 610), 200),
        track_through(np.arange(200, 510), 479, track=1),
    )
    paths = learn_paths([TrackPoints.concatenate([leaving, along_the_edge])], SIZE)
    assert paths.true_ends.tolist() == [[False, True], [False, False]]


def test_tracks_lost_on_the_way_teach_no_false_ends():
    lost = (TRAFFIC.track % 10 == 0) & (TRAFFIC.labels == 3) & (abs(TRAFFIC.boxes[:, 0] - 470) < 170)
    assert_true_ends_are_at_the_frames_edge(learn_paths([TRAFFIC.take(~lost)], SIZE))


def test_a_moving_camera_has_no_paths():
    sway = 100 * np.stack([np.sin(TRAFFIC.time_s / 3), np.cos(TRAFFIC.time_s / 4)] * 2, axis=1)
    assert len(learn_paths([replace(TRAFFIC, boxes=TRAFFIC.boxes + np.float32(sway))], SIZE)) == 0


def test_nothing_to_learn_from():
    assert len(learn_paths([], SIZE)) == len(learn_paths([TrackPoints(), track_through([5], 5)], SIZE)) == 0
    assert len(Paths.from_bytes(Paths().to_bytes())) == 0


def test_the_index_loses_no_path():
    paths, random = learn_paths([TRAFFIC], SIZE), np.random.default_rng(0)
    targets = random.uniform(-50, 700, (5000, 2))
    steps = targets + random.normal(0, 40, targets.shape), targets, np.full(5000, 40.0)
    unindexed = replace(paths)
    corner, cell_px, listed, reaches = paths._index
    vars(unindexed)["_index"] = corner, cell_px, np.ones_like(listed), reaches
    assert listed.mean() < 0.6
    assert paths.match(*steps).found.any(axis=1).sum() > 300
    np.testing.assert_equal(tuple(paths.match(*steps)), tuple(unindexed.match(*steps)))


def test_paths_survive_a_file_and_damage_is_named():
    paths = learn_paths([TRAFFIC], SIZE)
    arrays = {f.name: getattr(paths, f.name) for f in fields(paths)}
    np.testing.assert_equal(vars(Paths.from_bytes(paths.to_bytes())), arrays)
    damaged = [b"", b"junk", paths.to_bytes()[:-40]]
    for change in (
        {"members": arrays["members"][1:]},
        {"boxes": arrays["boxes"] * np.nan},
        {"members": [None]},
    ):
        np.savez(file := io.BytesIO(), **arrays | change)
        damaged.append(file.getvalue())
    for content in damaged:
        with pytest.raises(OtifError, match="damaged"):
            Paths.from_bytes(content)
