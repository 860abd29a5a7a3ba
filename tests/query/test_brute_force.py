from collections import Counter

import numpy as np
import pytest

from otif.store import run
from tests.query.study import (
    CLASSES,
    FPS,
    SCENE,
    crossings_of,
    is_covered,
    is_ignored,
    is_inside,
    movement_of,
    random_run,
)

BAY = SCENE.zones[0]


@pytest.fixture(scope="module", params=range(8))
def study(request, tmp_path_factory):
    return random_run(tmp_path_factory.mktemp("run"), request.param)


def counted(table, *keys, value="count"):
    return Counter({tuple(row[key] for key in keys): row[value] or 0 for row in table.to_pylist()})


def test_events(study):
    tracks, walks = study
    expected = sorted(
        (*crossing, walk.number, walk.kind) for walk in walks for crossing in crossings_of(walk)
    )
    events = tracks.events(SCENE).to_pylist()
    found = sorted((e["time_s"], e["line"], e["direction"], e["track"], e["class"]) for e in events)
    assert [e["time_s"] for e in events] == pytest.approx([row[0] for row in expected], abs=0.0011)
    assert Counter(row[1:] for row in found) == Counter(row[1:3] + row[4:] for row in expected)
    assert all(e["covered"] == is_covered(e["time_s"]) for e in events)
    assert all(abs(e["frame"] - e["time_s"] * FPS) <= 0.51 for e in events)


def test_counts(study):
    tracks, walks = study
    seen, guessed, unseen = Counter(), Counter(), Counter()
    for walk in walks:
        for time_s, line, direction, inferred in crossings_of(walk):
            key = time_s // 20 * 20, line, walk.kind, direction
            (seen if is_covered(time_s) else unseen)[key] += 1
            guessed[key] += inferred and is_covered(time_s)
    table, keys = tracks.counts(SCENE, every="20s"), ("start_s", "line", "class", "direction")
    assert len(table) == 6 * (4 * len(CLASSES) + 1) * 2
    assert counted(table, *keys) == seen
    assert counted(table, *keys, value="uncovered") == unseen
    shares = counted(table, *keys, value="inferred_share")
    assert all(shares[key] == pytest.approx(guessed[key] / seen[key], abs=1e-3) for key in seen)
    for row in table.to_pylist():
        assert (row["count"] is None) == (row["start_s"] == 40)
        assert row["coverage"] == {20: 0.9025, 40: 0, 60: 0.9475}.get(row["start_s"], 1)
        assert row["partial"] == (row["start_s"] in (20, 40, 60))


def test_movements_and_quality(study):
    tracks, walks = study
    made = [(*movement, walk.kind) for walk in walks if (movement := movement_of(walk))]
    expected = Counter((time_s // 20 * 20, name, kind) for time_s, name, kind in made if is_covered(time_s))
    assert counted(tracks.movements(SCENE, every=20), "start_s", "movement", "class") == expected
    entries = [e for e in tracks.events(SCENE).to_pylist() if e["movement"] and e["covered"]]
    assert Counter((e["timeline_s"] // 20 * 20, e["movement"], e["class"]) for e in entries) == expected
    for row in tracks.quality(SCENE).to_pylist():
        own = [walk for walk in walks if walk.kind == row["class"]]
        assert row["tracks"] == len(own) == row["no_line"] + row["no_movement"] + row["assigned"]
        assert row["no_line"] == sum(not crossings_of(walk) for walk in own)
        assert row["assigned"] == sum(kind == row["class"] and len(name) == 2 for _, name, kind in made)


@pytest.mark.parametrize("zone", ["(picture)", "bay"])
def test_stays_and_occupancy(study, zone):
    tracks, walks = study
    step_s, visible_s = 0.002, Counter()
    stays = {row["track"]: row for row in tracks.stays(SCENE).to_pylist() if row["zone"] == zone}
    for walk in walks:
        times_s = np.arange(walk.frames[0] / FPS, walk.frames[-1] / FPS + 1e-9, step_s)
        places = walk.at(times_s * FPS)
        inside = times_s[
            is_covered(times_s) & ~is_ignored(places) & (zone != "bay" or is_inside(BAY, places))
        ]
        stay = stays.get(walk.number, {"stay_s": 0})
        assert stay["stay_s"] == pytest.approx(len(inside) * step_s, abs=0.02)
        assert not len(inside) or inside[0] - 1e-3 <= stay["until_s"]
        assert not len(inside) or stay["from_s"] <= inside[0] + 1e-3
        for start_s, steps in zip(*np.unique(inside // 20 * 20, return_counts=True), strict=True):
            visible_s[start_s, walk.kind] += steps * step_s
    for row in tracks.occupancy(SCENE, every=20).to_pylist():
        key = row["start_s"], row["class"]
        own = [s["stay_s"] for s in stays.values() if (s["from_s"] // 20 * 20, s["class"]) == key]
        if row["start_s"] == 40:
            assert row["count"] is row["mean_visible"] is None
        elif row["zone"] == zone:
            assert row["count"] == len(own)
            assert row["mean_stay_s"] == (pytest.approx(np.mean(own), abs=0.01) if own else None)
            assert row["mean_visible"] == pytest.approx(visible_s[key] / (20 * row["coverage"]), abs=0.003)


def frames_by_hand(walks, needs, zone=None, radius=None, centre=None, limit=25, spacing_s=5):
    def enough(objects):
        return all(sum(name in (None, walk.kind) for walk, _ in objects) >= n for name, n in needs.items())

    walks = [walk for walk in walks if (None in needs or walk.kind in needs) and not walk.inferred.all()]
    matches = []
    for frame in sorted({frame for walk in walks for frame in walk.frames[~walk.inferred].tolist()}):
        objects = []
        for walk in walks:
            frames, places = walk.frames[~walk.inferred], walk.places[~walk.inferred]
            if frames[0] <= frame <= frames[-1]:
                place = np.array([np.interp(frame, frames, axis) for axis in places.T])
                near = centre is None or np.hypot(*(place - centre)) <= radius
                if near and not is_ignored(place) and (zone is None or is_inside(BAY, place)):
                    objects.append((walk, place))
        sets = [objects]
        if radius and not centre:
            sets = [[o for o in objects if np.hypot(*(o[1] - middle)) <= radius] for _, middle in objects]
        if (counts := [len(each) for each in sets if enough(each)]) and is_covered(frame / FPS):
            matches.append((-min(np.ptp(walk.frames) for walk, _ in objects), -max(counts), frame))
    chosen = []
    for _, count, frame in sorted(matches):
        if len(chosen) < limit and all(abs(frame - other) >= spacing_s * FPS for other, _ in chosen):
            chosen.append((frame, -count))
    return chosen


@pytest.mark.parametrize(
    ("at_least", "options"),
    [
        (3, {}),
        (2, {"zone": "bay", "spacing_s": 1, "limit": 7}),
        ({"bus": 1, "car": 2}, {"spacing_s": 0}),
        (2, {"radius": 90, "centre": (150, 120), "spacing_s": 2}),
        ({"person": 1, "car": 1}, {"radius": 70, "spacing_s": 0.5}),
        (3, {"radius": 80, "zone": "bay"}),
    ],
)
def test_find(study, at_least, options):
    tracks, walks = study
    expected = frames_by_hand(walks, at_least if isinstance(at_least, dict) else {None: at_least}, **options)
    found = tracks.find(at_least, SCENE, **options).to_pylist()
    assert [(row["frame"], row["count"]) for row in found] == expected


def test_row_groups_change_nothing(tmp_path, monkeypatch):
    whole, _ = random_run(tmp_path / "whole", 0)
    monkeypatch.setattr(run, "_ROWS_PER_GROUP", 9)
    parted, _ = random_run(tmp_path / "parted", 0)
    assert len(list(run.read_tracks(parted.path))) > 10
    for query in ("events", "counts", "movements", "quality", "occupancy", "stays"):
        assert getattr(parted, query)(SCENE) == getattr(whole, query)(SCENE)
    assert parted.find(2, SCENE) == whole.find(2, SCENE)
