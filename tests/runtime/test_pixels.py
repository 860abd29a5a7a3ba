"""The kernels and their PyTorch equivalents against the NumPy twins, and the twins against FFmpeg."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest

from otif.records.frames import Size
from otif.runtime.engine import BLANK_LEVEL
from otif.runtime.host import HostPixels
from otif.runtime.kernel_pixels import FATBIN, kernel_pixels
from otif.runtime.torch_pixels import TorchPixels
from otif.video.picture import SAME_COLOURS, Plane, semi_planar_picture, yuv_to_rgb
from otif.video.scale import Scaler
from tests.gpu import lacking, need_library, on_gpu
from tests.runtime import twins


@pytest.fixture(params=["kernels-cpu", "torch-cpu", on_gpu("kernels-cuda"), on_gpu("torch-cuda")])
def mover(request):
    if request.param == "kernels-cpu":
        return request.getfixturevalue("kernels_on_cpu")
    if request.param == "kernels-cuda":
        need_library("pycuda.driver")
        return kernel_pixels()
    return TorchPixels(request.param.removeprefix("torch-"))


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def levels_apart(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second)


def test_the_build_holds_machine_code_and_ptx():
    if not shutil.which("nvcc"):
        lacking("nvcc")
    fatbin = FATBIN.read_bytes()
    assert fatbin.startswith(bytes.fromhex("50ed55ba"))
    known = subprocess.run(
        ["nvcc", "--list-gpu-code"], capture_output=True, text=True, check=True
    ).stdout.split()
    assert fatbin.count(b"\x7fELF") == len({f"sm_{n}" for n in (75, 80, 86, 89, 90, 100, 120)} & set(known))


@pytest.mark.parametrize(
    ("source", "size"),
    [
        ((97, 61), (97, 61)),
        ((97, 61), (40, 33)),
        ((33, 20), (70, 45)),
        ((97, 61), (1, 1)),
        ((3840, 2160), (32, 32)),
    ],
)
def test_resize_equals_its_twin(mover, source, size):
    images = noise(2, *source[::-1], 3)
    resized = mover.download(mover.resize(mover.upload(images)[1:], Size(*size)))
    expected = twins.resample(images[1].transpose(2, 0, 1), SAME_COLOURS, Size(*size))
    assert levels_apart(resized, expected[None]).max() <= 1


@pytest.mark.parametrize("quarter_turns", range(4))
def test_nv12_to_rgb_equals_its_twin(mover, quarter_turns):
    width, height, pitch, size = 75, 50, 96, Size(41, 30)
    surfaces = noise(3, 75, pitch // 3, 3)
    memory, to_rgb = mover.upload(surfaces), yuv_to_rgb(1, 1)
    starts = [mover.address(memory[i:]) for i in range(3)]
    pictures = [
        (
            Plane(at, pitch, 1, width, height),
            *(Plane(at + height * pitch + i, pitch, 2, 38, 25) for i in (0, 1)),
        )
        for at in starts
    ]
    expected = [
        twins.resample(
            (s[:height, :width], s[height:, 0:76:2], s[height:, 1:76:2]), to_rgb, size, quarter_turns
        )
        for s in surfaces.reshape(3, 75, pitch)
    ]
    converted = mover.download(mover.convert(pictures, to_rgb, size, quarter_turns))
    assert levels_apart(converted, np.stack(expected)).max() <= 1


def test_paste_equals_its_twin(mover):
    images = noise(3, 70, 90, 3)
    patches = np.array(
        [
            (0, 0, 0, 50, 64, 1, 0, 0),
            (2, 89, 69, 1, 1, 0, 49, 63),
            (1, 7, 5, 33, 17, 0, 3, 9),
            (1, 1, 1, 0, 0, 0, 0, 0),
        ],
        np.int32,
    )
    canvases = mover.blank(3, Size(50, 64))
    mover.paste(images, canvases[1:], patches)
    mover.paste(images, canvases, patches[:0])
    expected = np.full((3, 64, 50, 3), BLANK_LEVEL, np.uint8)
    expected[1:] = twins.paste(images, expected[1:], patches)
    assert np.array_equal(mover.download(canvases), expected)


@pytest.mark.parametrize(
    "patch", [(1, 0, 0, 4, 4, 0, 0, 0), (0, 5, 0, 4, 4, 0, 0, 0), (0, 0, 0, 4, 4, 0, 0, -1)]
)
def test_a_patch_outside_an_image_is_refused(mover, patch):
    with pytest.raises(ValueError, match="inside both"):
        mover.paste(noise(1, 8, 8, 3), mover.blank(1, Size(8, 8)), np.array([patch], np.int32))


def test_pixels_outlive_their_thread_and_their_batch(mover):
    def slice_of(level):
        return mover.resize(np.full((4, 40, 40, 3), level, np.uint8), Size(32, 32))[2:3]

    with ThreadPoolExecutor(4) as threads:
        slices = list(threads.map(slice_of, range(40)))
    assert [np.unique(mover.download(pixels)).tolist() for pixels in slices] == [[i] for i in range(40)]


@pytest.mark.parametrize("size", [Size(224, 128), Size(736, 416)])
def test_resize_matches_the_cpu_path_on_real_frames(real_frames, size):
    expected = HostPixels().resize(real_frames[:1], size)[0]
    apart = levels_apart(twins.resample(real_frames[0].transpose(2, 0, 1), SAME_COLOURS, size), expected)
    assert apart.mean() < 1.5
    assert np.quantile(apart, 0.99) <= 6


@pytest.mark.parametrize(
    ("layout", "sample_bytes", "colour_space", "colour_range"),
    [("nv12", 1, 2, 0), ("nv12", 1, 1, 1), ("nv12", 1, 5, 2), ("p010le", 2, 9, 1)],
)
def test_colours_match_ffmpegs(layout, sample_bytes, colour_space, colour_range):
    smooth = HostPixels().resize(noise(1, 4, 4, 3), Size(256, 256))[0]
    frame = av.VideoFrame.from_ndarray(smooth, "rgb24").reformat(format=layout)
    frame.colorspace, frame.color_range = colour_space, colour_range
    picture, size = semi_planar_picture(frame, sample_bytes), Size(160, 128)
    converted = TorchPixels("cpu").convert([picture], yuv_to_rgb(colour_space, colour_range), size, 1)
    # FFmpeg's tables round down, by up to two levels.
    assert levels_apart(converted[0].numpy(), Scaler(size, 1)(frame)).mean() < 2.5
