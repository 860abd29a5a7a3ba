"""A knocked, covered or frozen camera, through the whole extraction."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from scipy import ndimage

import otif
from otif.simulate.drawing import draw_frames, write_pictures
from otif.simulate.traffic import simulate_traffic

FPS = 10
TRAFFIC = simulate_traffic(24, (560, 440), FPS, seed=3, per_minute=70)


@pytest.fixture(scope="module")
def pictures():
    return list(draw_frames(TRAFFIC))


@pytest.fixture(scope="module")
def extracted(tmp_path_factory, detector_file):
    def extract(*files):
        folder = tmp_path_factory.mktemp("view")
        (folder / "videos").mkdir()
        for start_s, part in zip(np.cumsum([0, *map(len, files)]) // FPS, files, strict=False):
            path = folder / "videos" / f"pole_2026-03-04_07-00-{start_s:02}.mp4"
            write_pictures(part, path, FPS, options={"preset": "ultrafast"})
        return otif.extract(folder / "videos", folder / "run", detector=detector_file, plan=None)

    return extract


@pytest.fixture(scope="module")
def unshifted(extracted, pictures):
    return extracted(pictures)


def journeys(tracks):
    """Each track's crossings, in order, so that a track that breaks at the knock shows."""
    crossed = defaultdict(list)
    for row in tracks.events(TRAFFIC.lines).to_pylist():
        crossed[row["track"]].append((row["line"], row["class"], row["direction"]))
    return Counter(map(tuple, crossed.values()))


def knocked(picture):
    """Some 30 pixels and two degrees, which leaves every line in the picture."""
    back = np.array([[0.9994, -0.0349], [0.0349, 0.9994]])
    planes = [
        ndimage.affine_transform(p, back, (14, -36), order=0, mode="nearest")
        for p in picture.transpose(2, 0, 1)
    ]
    return np.dstack(planes)


@pytest.mark.parametrize("between_files", [False, True])
def test_a_knocked_camera_gives_the_counts_of_the_unshifted_clip(
    extracted, pictures, unshifted, between_files
):
    before, after = pictures[:120], [knocked(picture) for picture in pictures[120:]]
    tracks = extracted(before, after) if between_files else extracted(before + after)
    last = tracks.manifest.inputs[-1]
    assert [shift.from_s for shift in last.shifts] == pytest.approx([0 if between_files else 12])
    assert not last.unusable_s
    assert journeys(unshifted).total() > 15
    assert journeys(tracks) == journeys(unshifted)


@pytest.mark.parametrize("fault", ["black", "frozen"])
def test_a_black_or_frozen_bin_has_no_count(extracted, pictures, fault):
    shown = 0 * pictures[0] if fault == "black" else pictures[80]
    tracks = extracted(pictures[:80] + [shown] * 80 + pictures[160:])
    assert np.ravel(tracks.manifest.inputs[0].unusable_s) == pytest.approx([8, 16], abs=0.3)
    counts = tracks.counts(TRAFFIC.lines, every=4).to_pylist()
    assert {row["count"] for row in counts if row["start_s"] == 12} == {None}
