"""DALI, on its CPU backend and on a GPU, and NVDEC against the PyAV reader."""

from dataclasses import replace

import av
import numpy as np
import pytest

import otif
from otif.records.errors import VideoError
from otif.records.frames import Size
from otif.records.sampling import Sampling
from otif.runtime.device import choose_device
from otif.runtime.torch_pixels import TorchPixels
from otif.simulate.drawing import write_video
from otif.simulate.traffic import simulate_traffic
from otif.video.decode import decode_span
from otif.video.excerpt import cut_excerpts
from otif.video.index import index_frames
from otif.video.nvdec import NvdecReader
from otif.video.picture import semi_planar_picture, yuv_to_rgb
from otif.video.probe import probe
from otif.video.pyav import PyAVReader
from otif.video.spans import cut_spans
from tests.clips import HEIGHT, WIDTH, numbers_shown, write_numbered
from tests.footage import data_path
from tests.gpu import need_library, needs_gpu, on_gpu
from tests.scoring import assert_same_crossings

SIZE = Size(WIDTH, HEIGHT)
VP9 = {"codec": "libvpx-vp9", "options": {"deadline": "realtime", "cpu-used": "8"}}
EVERY_FRAME = Sampling(gap_frames=1)


def dali_on_cpu():
    need_library("nvidia.dali")
    from otif.video.dali import DaliReader

    return DaliReader(TorchPixels("cpu"), "cpu")


class Subject:
    """A reader, the way to see its pixels, and a codec that it takes."""

    def __init__(self, name):
        if name == "dali-cpu":
            self.reader, self.download, self.codec = dali_on_cpu(), np.asarray, VP9
            return
        pixels = TorchPixels() if name == "nvdec-torch" else choose_device("cuda").runtime.pixels
        self.reader, self.download, self.codec = NvdecReader(pixels), pixels.download, {}
        if name == "dali-gpu":
            pytest.importorskip("nvidia.dali")
            from otif.video.dali import DaliReader

            self.reader = DaliReader(pixels)

    def assert_equals_pyav(self, span, size=SIZE, batch=7):
        found, expected = (list(reader.read(span, size, batch)) for reader in (self.reader, PyAVReader()))
        assert all(len(frames) <= batch for frames in found)
        for field in ("numbers", "times_s"):
            assert np.array_equal(
                *(np.concatenate([getattr(f, field) for f in x]) for x in (found, expected))
            )
        pixels = np.concatenate([self.download(frames.pixels) for frames in found])
        apart = np.abs(pixels.astype(int) - np.concatenate([frames.pixels for frames in expected]))
        assert apart.mean(axis=(1, 2, 3)).max() < 2.5
        return pixels


@pytest.fixture(params=["dali-cpu", on_gpu("dali-gpu"), on_gpu("nvdec"), on_gpu("nvdec-torch")])
def subject(request):
    return Subject(request.param)


def spans_of(path, sampling=EVERY_FRAME, **range_s):
    return cut_spans(index_frames(probe(path)), sampling, **range_s)


def reencoded_as_vp9(source, target, **attributes):
    with av.open(str(source)) as original, av.open(str(target), "w") as output:
        picture = original.streams.video[0]
        stream = output.add_stream(
            "libvpx-vp9", picture.guessed_rate, {**VP9["options"], "g": "50", "b": "2M"}
        )
        stream.cctx.width, stream.cctx.height = picture.cctx.width, picture.cctx.height
        for name, value in attributes.items():
            setattr(stream.codec_context, name, value)
        for frame in original.decode(picture):
            frame.pict_type = 0
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return target


@pytest.mark.parametrize("sampling", [EVERY_FRAME, Sampling(gap_frames=7), Sampling(gap_s=2.5)])
def test_every_span_gives_its_own_frames(subject, tmp_path, sampling):
    path = write_numbered(tmp_path / "clip.mp4", 203, **subject.codec)
    spans = spans_of(path, sampling, from_s=0.5, span_s=3)
    assert len(spans) > 2
    for span in spans:
        assert np.array_equal(numbers_shown(subject.assert_equals_pyav(span)), span.frames)


@pytest.mark.parametrize("count", [1, 2, 8])
def test_short_files(subject, tmp_path, count):
    (span,) = spans_of(write_numbered(tmp_path / "clip.mp4", count, **subject.codec))
    assert numbers_shown(subject.assert_equals_pyav(span)).tolist() == list(range(count))


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_rotation(subject, tmp_path, rotation):
    (span,) = spans_of(write_numbered(tmp_path / "clip.mp4", 10, rotation=rotation, **subject.codec))
    assert numbers_shown(subject.assert_equals_pyav(span)).tolist() == list(range(10))


def test_uneven_times_in_matroska(subject, tmp_path):
    times_s = np.cumsum(np.random.default_rng(0).choice([0.02, 0.04, 0.3], 60))
    (span,) = spans_of(
        write_numbered(tmp_path / "clip.mkv", 60, times_s=times_s, **subject.codec), Sampling()
    )
    assert np.array_equal(numbers_shown(subject.assert_equals_pyav(span, Size(160, 96))), span.frames)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize("share", [0.3, 0.55, 0.9])
def test_truncated_files(tmp_path, suffix, share):
    path = write_numbered(tmp_path / f"clip{suffix}", **VP9)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    (span,) = spans_of(path)
    shown = numbers_shown(Subject("dali-cpu").assert_equals_pyav(span))
    assert 10 < len(shown) < 100
    assert shown.tolist() == list(range(len(shown)))


def test_damage_gives_the_right_frames_or_an_error(subject, tmp_path):
    path = write_numbered(tmp_path / "clip.mp4", **subject.codec)
    with av.open(str(path)) as container:
        packet = list(container.demux())[40]
    content = bytearray(path.read_bytes())
    content[packet.pos : packet.pos + packet.size] = bytes(packet.size)
    path.write_bytes(content)
    (span,) = spans_of(path)
    with pytest.raises(VideoError):
        list(subject.reader.read(span, SIZE, 8))


def test_bt709_colours(tmp_path):
    write_video(simulate_traffic(1, seed=3), tmp_path / "drawn.mp4")
    with av.open(str(tmp_path / "drawn.mp4")) as container:
        assert next(container.decode()).colorspace != 1
    (span,) = spans_of(reencoded_as_vp9(tmp_path / "drawn.mp4", tmp_path / "clip.mp4", colorspace=1))
    found = Subject("dali-cpu").assert_equals_pyav(span, Size(320, 180)).astype(int)
    expected = np.concatenate([frames.pixels for frames in PyAVReader().read(span, Size(320, 180), 8)])
    colourful = np.ptp(expected, axis=3) > 60
    assert np.abs(np.median((found - expected)[colourful], axis=0)).max() <= 2


def test_dali_leaves_what_it_cannot_do_to_the_next_reader(tmp_path, monkeypatch):
    reader = dali_on_cpu()
    monkeypatch.setattr("otif.video.dali._MAX_EXCERPT_BYTES", 10 * WIDTH * HEIGHT * 3)
    one_keyframe = {"codec": VP9["codec"], "options": {**VP9["options"], "g": "1000"}}
    for name, how, cause in [("h264.mp4", {}, "h264"), ("long.mp4", one_keyframe, "too few keyframes")]:
        (span,) = spans_of(write_numbered(tmp_path / name, **how))
        with pytest.raises(VideoError, match=cause):
            list(reader.read(span, SIZE, 8))
    (span,) = spans_of(write_numbered(tmp_path / "many.mp4", **VP9), Sampling(gap_frames=2))
    assert np.array_equal(numbers_shown(Subject("dali-cpu").assert_equals_pyav(span)), span.frames)


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("b-frames.mp4", {}),
        ("open-groups.mp4", {"options": {"x264-params": "open-gop=1:b-adapt=0"}}),
        ("stream.ts", {}),
        ("hevc.mkv", {"codec": "libx265", "options": {"x265-params": "log-level=none:keyint=25"}}),
    ],
)
def test_excerpts_hold_the_wanted_frames_at_their_places(tmp_path, name, how):
    """DALI decodes these codecs only on a GPU, so FFmpeg reads the excerpts here."""
    path = write_numbered(tmp_path / name, **how)
    (span,) = spans_of(path, Sampling(gap_frames=3), from_s=1.3)
    excerpts = list(cut_excerpts(span, 10))
    assert np.array_equal(np.concatenate([excerpt.numbers for excerpt in excerpts]), span.frames)
    for excerpt in excerpts:
        (tmp_path / "excerpt.mp4").write_bytes(excerpt.mp4)
        with av.open(str(tmp_path / "excerpt.mp4")) as container:
            pictures = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode()])
            assert len(pictures) == container.streams[0].frames
        assert np.array_equal(numbers_shown(pictures[excerpt.places]), excerpt.numbers)


def test_the_loop_counts_the_same_over_dali(tmp_path, monkeypatch, detector_file):
    traffic = simulate_traffic(20, fps=10, seed=1)
    write_video(traffic, tmp_path / "h264.mp4")
    vp9 = reencoded_as_vp9(tmp_path / "h264.mp4", tmp_path / "vp9.mp4")
    over_pyav = otif.extract(vp9, detector=detector_file, device="cpu")
    device = replace(choose_device("cpu"), readers=(dali_on_cpu(), PyAVReader()), parallel_spans=2)
    monkeypatch.setattr("otif.api.extract.choose_device", lambda name: device)
    over_dali = otif.extract(vp9, detector=detector_file)

    assert over_dali.manifest.inputs[0].decoders == ("dali",)
    assert_same_crossings(over_dali, traffic)
    columns = ["line", "class", "direction"]
    found, expected = (
        run.events(traffic.lines).sort_by([("line", "ascending"), ("time_s", "ascending")])
        for run in (over_dali, over_pyav)
    )
    assert found.select(columns) == expected.select(columns)
    assert np.allclose(found["time_s"], expected["time_s"], atol=0.05)
    fallen_back = otif.extract(tmp_path / "h264.mp4", detector=detector_file, until_s=2)
    assert fallen_back.manifest.inputs[0].decoders == ("pyav",)


def test_a_camera_model_and_its_audit_run_over_dali(tmp_path, monkeypatch, camera_plan):
    traffic = simulate_traffic(20, fps=10, seed=1, mix={"car": 1})
    write_video(traffic, tmp_path / "h264.mp4")
    device = replace(choose_device("cpu"), readers=(dali_on_cpu(),))
    monkeypatch.setattr("otif.api.extract.choose_device", lambda name: device)
    tracks = otif.extract(reencoded_as_vp9(tmp_path / "h264.mp4", tmp_path / "vp9.mp4"), plan=camera_plan)
    (entry,) = tracks.manifest.inputs
    assert (entry.decoders, len(entry.audits)) == (("dali",), 1)
    assert_same_crossings(tracks, traffic)


@needs_gpu
@pytest.mark.parametrize(
    "name",
    [
        *(
            "discard-first-keyframe.mp4",
            "hevc.mp4",
            "multistream.mp4",
            "nonzero-start.mp4",
            "odd-size-vp9.mp4",
        ),
        *("raw-h264.h264", "rotated.mp4", "vfr.mp4", "av1-mkv.mkv", "h264-10bit.mp4"),
    ],
)
def test_nvdec_decodes_other_formats_like_the_cpu_or_not_at_all(name):
    """These are test cards, whose sharp colours FFmpeg scales more coarsely; so both go through our scaling."""
    span = spans_of(data_path("formats", name), Sampling(gap_frames=3))[0]
    subject = Subject("nvdec")
    try:
        batches = list(subject.reader.read(span, SIZE, 8))
    except VideoError as error:
        if (
            name not in ("av1-mkv.mkv", "h264-10bit.mp4", "odd-size-vp9.mp4")
            and min(span.index.video.size) >= 144
        ):
            raise
        pytest.skip(f"left to the next reader: {error}")
    found = np.concatenate([subject.download(frames.pixels) for frames in batches]).astype(int)
    assert np.array_equal(np.concatenate([frames.numbers for frames in batches]), span.frames)
    for pixels, (_, frame) in zip(found, decode_span(span, set()), strict=True):
        nv12, to_rgb = frame.reformat(format="nv12"), yuv_to_rgb(frame.colorspace, frame.color_range)
        picture = semi_planar_picture(nv12, 1)
        expected = TorchPixels("cpu").convert([picture], to_rgb, SIZE, span.index.video.quarter_turns)
        assert np.abs(pixels - expected[0].numpy()).mean() < 1.5


def test_nvdec_leaves_odd_sides_to_the_cpu():
    span = spans_of(data_path("formats", "odd-size-vp9.mp4"), Sampling())[0]
    with pytest.raises(VideoError, match="odd side"):
        next(NvdecReader(TorchPixels("cpu")).read(span, SIZE, 8))
