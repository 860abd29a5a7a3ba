"""The whole extraction on odd copies of one clip."""

from fractions import Fraction

import av
import numpy as np
import pytest

import otif
from otif.simulate.drawing import write_video
from otif.simulate.traffic import simulate_traffic

COPIES = {
    "anamorphic.mp4": {"width": 480, "sample_aspect_ratio": Fraction(4, 3)},
    "interlaced.ts": {"options": {"flags": "+ildct+ilme"}},
    "sideways.mp4": {"width": 360, "height": 640},
    "raw.h264": {},
    "ten-bits.avi": {"pix_fmt": "yuv420p10le"},
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory, detector_file):
    path = tmp_path_factory.mktemp("clean") / "clean.mp4"
    write_video(simulate_traffic(8, fps=10, seed=1), path)
    return path, otif.extract(path, detector=detector_file, plan="none").points()


def copied(source, target, options=None, **fields):
    with av.open(str(source)) as original, av.open(str(target), "w") as output:
        stream = output.add_stream("libx264", 10, {"preset": "superfast", "crf": "12", **(options or {})})
        for name, value in {"width": 640, "height": 360, **fields}.items():
            setattr(stream.codec_context, name, value)
        is_sideways = stream.cctx.height > stream.cctx.width
        if is_sideways:
            stream.set_display_rotation(90)
        for frame in original.decode(video=0):
            picture = np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), -is_sideways))
            output.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        output.mux(stream.encode(None))
    return target


@pytest.mark.parametrize("name", COPIES)
def test_an_odd_copy_gives_the_clean_files_boxes(tmp_path, clean, detector_file, name):
    path, expected = clean
    found = otif.extract(
        copied(path, tmp_path / name, **COPIES[name]), detector=detector_file, plan="none"
    ).points()
    is_same_moment = (expected.frame[:, None] == found.frame) & np.isclose(
        expected.time_s[:, None], found.time_s
    )
    apart_px = np.abs(expected.boxes[:, None] - found.boxes).max(axis=2)
    assert len(expected.frame) > 50
    assert (is_same_moment & (apart_px <= 4)).any(axis=1).mean() >= 0.95
    assert len(np.unique(found.track)) == len(np.unique(expected.track))
