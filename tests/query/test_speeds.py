import numpy as np
import pytest

from otif.records.errors import UsageError
from otif.records.ground import fit_ground
from otif.records.scene import GroundPoint, Line, Scene
from tests.handmade import input_of, run_of, track_through

MARKS_M = [(-4, 0), (4, 0), (4, 40), (-4, 40), (0, 15), (3, 25)]


def pixel(across_m, along_m):
    """Seen from 14 m up, with the horizon above the picture."""
    return 640 + 1800 * across_m / (along_m + 30), 1800 * 14 / (along_m + 30) - 150


SCENE = Scene(
    lines=[Line("trap", pixel(-5, 20), pixel(5, 20))],
    ground=[GroundPoint(pixel=pixel(*mark), metres=np.add(mark, (5e5, 5e6))) for mark in MARKS_M],
)


def driving(rng, along_m, gap, first_frame=0, jitter_px=1.0):
    frames = np.arange(0, len(along_m), gap)
    xs, ys = pixel(1, along_m[frames])
    return track_through(*rng.normal(np.array([xs, ys]), jitter_px), frames=frames + first_frame)


def run_with(folder, tracks):
    return run_of(folder, tracks, [input_of(600, size=(1280, 720))], ["car"])


@pytest.mark.parametrize("gap", [1, 4, 16])
def test_speeds_agree_with_the_true_ones(tmp_path, gap):
    rng = np.random.default_rng(gap)
    true_kmh, firsts = rng.uniform(20, 80, 40), np.cumsum(rng.integers(150, 400, 40))
    tracks = [
        driving(rng, np.arange(2, 60, kmh / 90), gap, first)
        for kmh, first in zip(true_kmh, firsts, strict=True)
    ]
    run = run_with(tmp_path, tracks)
    assert run.events(SCENE)["speed_kmh"].to_pylist() == pytest.approx(true_kmh, abs=1)
    headways_s = np.diff(firsts / 25 + 18 * 3.6 / true_kmh, prepend=-np.inf)
    for least_s in (0, 10):
        sample = true_kmh[headways_s >= least_s]
        towards, away = run.speeds(SCENE, min_headway_s=least_s).to_pylist()
        assert (towards["count"], towards["mean_kmh"], away["count"]) == (0, None, len(sample))
        expected = sample.mean(), np.median(sample), np.percentile(sample, 85)
        assert (away["mean_kmh"], away["median_kmh"], away["p85_kmh"]) == pytest.approx(expected, abs=0.5)
    assert len(run.braking(SCENE)) == 0


def test_inferred_points_and_boxes_cut_by_the_edge_give_no_speed(tmp_path):
    rng = np.random.default_rng(0)
    guessed, cut = (driving(rng, np.arange(2, 60, 0.5), 1) for _ in range(2))
    guessed.inferred[30:] = True
    cut.boxes[:, 1] = 0
    row = run_with(tmp_path, [guessed, cut]).speeds(SCENE).to_pylist()[1]
    assert (row["count"], row["unmeasured"]) == (0, 2)


@pytest.mark.parametrize("gap", [1, 4, 16])
def test_braking_agrees_with_the_true_slowing(tmp_path, gap):
    rng = np.random.default_rng(gap)
    true_ms2, times_s = np.append(rng.uniform(0.5, 2.8, 10), rng.uniform(4.2, 6, 10)), np.arange(150) / 25
    speeds = [np.clip(14 - slowing * (times_s - 1), 0, 14) for slowing in true_ms2]
    tracks = [driving(rng, 2 + np.cumsum(speed) / 25, gap, 200 * n, 0.5) for n, speed in enumerate(speeds)]
    found = run_with(tmp_path, tracks).braking(SCENE).to_pydict()
    assert found["track"] == list(range(11, 21))
    assert found["deceleration_ms2"] == pytest.approx(true_ms2[10:], abs=0.5)


def test_the_calibration_error_is_that_of_the_marks():
    rng = np.random.default_rng(0)
    marks = rng.uniform((-6, 0), (6, 40), (60, 2))
    points = [GroundPoint(pixel=pixel(*mark), metres=rng.normal(mark, 0.2)) for mark in marks]
    assert fit_ground(points).error_m == pytest.approx(0.2 * 2**0.5, rel=0.2)
    assert fit_ground(SCENE.ground).error_m == pytest.approx(0, abs=1e-6)
    assert fit_ground(SCENE.ground[:4]).error_m is None


def test_speeds_need_the_ground(tmp_path):
    with pytest.raises(UsageError, match="ground"):
        run_with(tmp_path, []).speeds(SCENE.lines)
