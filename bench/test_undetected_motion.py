"""The check for undetected motion on real footage, with a detector that finds nothing."""

from itertools import islice

import av
import pytest

import otif
from otif.simulate.drawing import write_pictures
from tests.footage import COUNTED_CAMERAS, camera
from tests.pipeline.stub_detectors import write_failing_detector

CAMERAS = (
    *COUNTED_CAMERAS,
    "detrac-junction-clip",
    "jamcam-wet-night",
    "motorway-trucks",
    "night-motorbikes",
    "otc-junction",
    "pets09-s2l1",
    "sherbrooke-recorder",
    "street-overhead",
)
EMPTY_INTERVALS_S = (
    ("intel-cars", 0, 4.4),
    ("intel-cars", 9.5, 14),
    ("intel-cars", 19.5, 25),
    ("street-overhead", 16.5, 23),
    ("street-overhead", 32, 39),
)
EMPTY_CROPS = {
    "swaying trees": ("detrac-39031", (0, 0, 0.2, 0.7)),
    "trees and their shadows": ("cdnet-highway", (0, 0, 0.3, 0.35)),
    "trees at night": ("night-motorbikes", (0.3, 0, 0.8, 0.25)),
    "sky": ("motorway-trucks", (0, 0, 1, 0.3)),
    "sky and trees": ("sherbrooke-recorder", (0, 0, 0.7, 0.18)),
    "bare branches": ("street-overhead", (0.6, 0.65, 1, 1)),
    "clock and facade": ("otc-junction", (0.2, 0, 0.7, 0.1)),
    "clock and illuminated signs": ("jamcam-wet-night", (0, 0, 1, 0.11)),
}
"""A camera, and the left, top, right and bottom of a region without traffic, as fractions of its frame."""


@pytest.fixture(scope="module")
def is_reported(tmp_path_factory):
    detector = write_failing_detector(tmp_path_factory.mktemp("detector") / "failing.onnx")

    def extract(video, **options):
        tracks = otif.extract(video, detector=detector, plan="none", device="cpu", **options)
        return bool(tracks.manifest.inputs[0].undetected_s)

    return extract


@pytest.mark.parametrize("until_s", [10, 60])
@pytest.mark.parametrize("name", CAMERAS)
def test_traffic_is_reported(is_reported, name, until_s):
    assert is_reported(camera(name), until_s=until_s)


@pytest.mark.parametrize(("name", "from_s", "until_s"), EMPTY_INTERVALS_S)
def test_an_empty_interval_is_not_reported(is_reported, name, from_s, until_s):
    assert not is_reported(camera(name), from_s=from_s, until_s=until_s)


@pytest.mark.parametrize("subject", EMPTY_CROPS)
def test_an_empty_crop_is_not_reported(is_reported, tmp_path, subject):
    name, (left, top, right, bottom) = EMPTY_CROPS[subject]

    def crop(frame):
        rows = slice(round(top * frame.height), round(bottom * frame.height))
        columns = slice(round(left * frame.width), round(right * frame.width))
        return frame.to_ndarray(format="rgb24")[rows, columns].copy()

    with av.open(camera(name)) as container:
        fps = float(container.streams.video[0].average_rate)
        gap = round(fps / 5)
        frames = islice(container.decode(video=0), 0, round(60 * fps), gap)
        write_pictures(map(crop, frames), tmp_path / "crop.mp4", fps / gap, options={"crf": "18"})
    assert not is_reported(tmp_path / "crop.mp4")
