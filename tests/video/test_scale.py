import av
import numpy as np
import pytest
from PIL import Image

from otif._core.scaling import YuvScaler
from otif.records.frames import Size
from otif.video.picture import yuv_to_rgb
from otif.video.scale import Scaler

BT601, BT709, STUDIO, FULL = 5, 1, 1, 2


def picture(width, height):
    """Smooth colours, with detail in the light."""
    random = np.random.default_rng(0)
    colours = Image.fromarray(random.integers(30, 225, (4, 5, 3), np.uint8)).resize(
        (width, height), Image.BILINEAR
    )
    return (np.asarray(colours) + random.integers(-30, 30, (height, width, 1))).astype(np.uint8)


@pytest.mark.parametrize("format", ["yuv420p", "yuvj422p", "yuv444p", "yuv420p10le", "yuv422p12le"])
@pytest.mark.parametrize(
    ("source", "target"),
    [
        ((1280, 720), (736, 416)),
        ((1920, 1080), (256, 144)),
        ((321, 241), (641, 479)),
        ((500, 282), (500, 282)),
    ],
)
def test_scaling_agrees_with_pillow(format, source, target):
    rgb = picture(*source)
    found = Scaler(Size(*target))(av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(format=format))
    apart = np.abs(found.astype(int) - np.asarray(Image.fromarray(rgb).resize(target, Image.BILINEAR)))
    assert apart.mean() < 1.2
    assert apart.max() <= 8


@pytest.mark.parametrize("space", [BT601, BT709])
@pytest.mark.parametrize("levels", [STUDIO, FULL])
def test_colours_agree_with_ffmpeg_over_all_levels(space, levels):
    scale = Scaler(Size(8, 8))
    for colour in np.random.default_rng(0).integers(16, 236, (100, 3, 1, 1), np.uint8):
        frame = av.VideoFrame.from_ndarray(np.tile(colour, (8, 8)), "yuv444p")
        frame.colorspace, frame.color_range = space, levels
        assert np.abs(scale(frame).astype(int) - frame.to_ndarray(format="rgb24")).max() <= 1


@pytest.mark.parametrize(("source", "target"), [((2, 2), (7, 5)), ((4000, 2), (1, 1)), ((3, 900), (2, 1))])
def test_a_plain_picture_stays_plain_at_any_size(source, target):
    frame = av.VideoFrame.from_ndarray(np.full((3, *source[::-1]), 128, np.uint8), "yuv444p")
    assert np.all(Scaler(Size(*target))(frame) == 130)


def test_the_kernel_checks_its_buffers():
    scaler, out = YuvScaler((8, 8), (4, 4), (4, 4), yuv_to_rgb(None, 0)), np.empty((4, 4, 3), np.uint8)
    with pytest.raises(ValueError, match="too small"):
        scaler.scale([bytes(63), bytes(16), bytes(16)], [8, 4, 4], out, 8)
    with pytest.raises(ValueError, match="too small"):
        scaler.scale([bytes(64), bytes(16), bytes(16)], [8, 4, 4], out, 10)
    with pytest.raises(ValueError, match="wrong shape"):
        scaler.scale([bytes(64), bytes(16), bytes(16)], [8, 4, 4], out[:3], 8)
