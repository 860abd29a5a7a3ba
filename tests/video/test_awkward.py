"""Damaged and odd files, against what the clean file shows."""

import io
import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from otif.records.errors import UsageError, VideoError
from otif.records.frames import Size
from otif.records.sampling import Sampling
from otif.video.index import index_frames
from otif.video.probe import probe
from otif.video.pyav import read_frames
from tests.clips import B_FRAMES, EVERY_FRAME, HEIGHT, HEVC, WIDTH, numbers_shown, read, write_numbered

FRAGMENTED = {"movflags": "frag_keyframe+empty_moov+default_base_moof"}
DAMAGED_KINDS = {
    "clip.mp4": {},
    "hevc.mp4": HEVC,
    "fragmented.mp4": FRAGMENTED,
    "clip.mkv": {},
    "clip.ts": {},
    "clip.avi": {},
    "no-b-frames.avi": {"options": {"bf": "0"}},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"sc_threshold": "1000000000", "qmin": "5", "qmax": "5"}},
    "raw.h264": {},
    "no-b-frames.h264": {"options": {"bf": "0"}},
}


def zeroed(data, start, stop):
    return data[:start] + bytes(stop - start) + data[stop:]


def assert_true_times(source, sampling=EVERY_FRAME):
    """Gives the frames of the clean file that were seen whole."""
    _, times_s, pixels = read(source, sampling)
    shown = numbers_shown(pixels)
    assert times_s == pytest.approx(shown / 25, abs=1e-3)
    return shown


def remuxed(source, target, restamp, **options):
    with av.open(str(source)) as original, av.open(str(target), "w", container_options=options) as output:
        stream = output.add_stream_from_template(original.streams.video[0])
        for row, packet in enumerate(packet for packet in original.demux(video=0) if packet.size):
            packet.pts, packet.dts = restamp(row, packet)
            packet.stream = stream
            output.mux(packet)
    return target


@pytest.mark.parametrize("name", DAMAGED_KINDS)
def test_damage_costs_only_the_groups_that_it_touches(tmp_path, name):
    data = write_numbered(tmp_path / name, 250, **DAMAGED_KINDS[name]).read_bytes()
    for share in (0.42, 0.58):
        damaged = zeroed(data, int(len(data) * share), int(len(data) * (share + 0.05)))
        lost = np.setdiff1d(range(250), assert_true_times(damaged))
        assert len(lost) >= 8
        assert share * 250 - 30 < lost.min() < lost.max() < (share + 0.05) * 250 + 50
        assert assert_true_times(damaged, Sampling(avoid_b_frames=True))[-1] > 240


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.avi", "clip.ts", "raw.h264"])
def test_a_file_cut_short_keeps_what_is_there(tmp_path, name):
    data = write_numbered(tmp_path / name, 250, options={"bf": "0"}).read_bytes()
    cut = data[: len(data) * 6 // 10]
    shown = assert_true_times(cut)
    assert shown.tolist() == list(range(len(shown)))
    assert 140 < len(shown) < 155
    if name.endswith((".mp4", ".mkv", ".avi")):
        assert index_frames(probe(cut)).promised_end_s == pytest.approx(10)


@pytest.mark.parametrize("movflags", [FRAGMENTED["movflags"], "frag_keyframe"])
def test_a_fragmented_mp4_may_be_cut_or_damaged_anywhere_in_a_fragments_header(tmp_path, movflags):
    data = write_numbered(tmp_path / "clip.mp4", movflags=movflags).read_bytes()
    last = data.rindex(b"moof") - 4
    for cut in range(last, data.index(b"mdat", last) + 20, 13):
        assert len(index_frames(probe(data[:cut]))) in (75, 76)
    third = data.rindex(b"moof", 0, last) - 4
    for start in (third - 9, third + 30, third + 150):
        shown = assert_true_times(zeroed(data, start, start + 600))
        assert {*range(45), *range(75, 100)} <= set(shown)


def test_a_damaged_first_group_does_not_move_the_start(tmp_path):
    data = write_numbered(tmp_path / "clip.mp4").read_bytes()
    start = data.index(b"mdat") + 4
    assert assert_true_times(zeroed(data, start, start + 3000)).tolist() == list(range(25, 100))


def test_an_edit_list_hides_frames_without_damage(tmp_path):
    clip = write_numbered(tmp_path / "clip.mp4", options=B_FRAMES)
    early = 13 * 512
    path = remuxed(clip, tmp_path / "cut.mp4", lambda row, packet: (packet.pts - early, packet.dts - early))
    numbers, _, pixels = read(path)
    assert numbers.tolist() == (numbers_shown(pixels) - 13).tolist() == list(range(87))
    assert index_frames(probe(path)).promised_end_s == pytest.approx(87 / 25)


def test_stamps_in_the_order_of_decoding_do_not_shuffle_frames(tmp_path):
    clip = write_numbered(tmp_path / "clip.mp4", options=B_FRAMES)
    path = remuxed(clip, tmp_path / "copied.mp4", lambda row, packet: (row * 512, row * 512))
    assert assert_true_times(path).tolist() == list(range(100))


def test_frames_that_share_a_stamp_are_all_kept(tmp_path):
    clip = write_numbered(tmp_path / "clip.mp4", options={"bf": "0"})
    path = remuxed(clip, tmp_path / "coarse.mkv", lambda row, packet: (row // 2 * 1024,) * 2)
    assert assert_true_times(path).tolist() == list(range(100))


@pytest.mark.parametrize("row", [0, 40, 99])
def test_one_damaged_stamp_moves_no_frame(tmp_path, row):
    path = write_numbered(tmp_path / "clip.flv", options={"bf": "0"})
    with av.open(str(path)) as container:
        position = [packet.pos for packet in container.demux() if packet.size][row]
    data = bytearray(path.read_bytes())
    data[position + 4] = 0x50  # The high byte of its tag's milliseconds.
    assert len(assert_true_times(bytes(data))) == 100


def test_the_rate_of_a_file_without_timestamps_can_be_set(tmp_path):
    raw, stamped = (write_numbered(tmp_path / name, 30) for name in ("raw.h264", "clip.mp4"))
    assert index_frames(probe(raw, fps=10)).times_s == pytest.approx(np.arange(30) / 10)
    assert probe(raw, fps=10).revision != probe(raw).revision
    assert probe(stamped, fps=10) == probe(stamped)
    with pytest.raises(UsageError, match="above 0"):
        probe(raw, fps=0)


@pytest.mark.parametrize("suffix", ["ts", "h264"])
def test_frames_of_another_size_are_scaled_to_the_first(tmp_path, suffix):
    sizes = [(WIDTH, HEIGHT), (2 * WIDTH, 2 * HEIGHT), (WIDTH, HEIGHT // 2)]
    parts = [write_numbered(tmp_path / f"{w}x{h}.{suffix}", 50, width=w, height=h) for w, h in sizes]
    joined = b"".join(part.read_bytes() for part in parts)
    numbers, times_s, pixels = read(joined, Sampling())
    assert probe(joined).size == (WIDTH, HEIGHT)
    assert len(numbers) >= 30
    assert numbers_shown(pixels).tolist() == (numbers % 50).tolist()
    assert times_s == pytest.approx(numbers / 25, abs=1e-3)


def test_a_dahua_recording_is_timed_by_its_own_stamps(tmp_path):
    raw = write_numbered(tmp_path / "raw.h264", 900, options={"bf": "0", "preset": "ultrafast"})
    about = bytes([0x80, 0, WIDTH // 8, HEIGHT // 8, 0x81, 0, 2, 25])
    chunks = []
    with av.open(str(raw)) as container:
        for number, packet in enumerate(packet for packet in container.demux() if packet.size):
            kind, length = 0xFD if packet.is_keyframe else 0xFC, 32 + len(about) + packet.size
            date = 26 << 26 | 5 << 22 | 4 << 17 | number // 25
            header = struct.pack("<4sB3xIIIHBx", b"DHAV", kind, number, length, date, number * 40, len(about))
            chunks += [header, about, bytes(packet), struct.pack("<4sI", b"dhav", length)]
    numbers, times_s, pixels = read(b"".join(chunks), Sampling(), from_s=30)
    assert numbers.tolist() == numbers_shown(pixels).tolist() == [*range(750, 900, 5), 899]
    assert times_s == pytest.approx(numbers / 25, abs=1e-3)


def encoded(pictures, pix_fmt="yuv420p", codec="libx264", **options):
    file = io.BytesIO()
    with av.open(file, "w", "matroska") as output:
        stream = output.add_stream(codec, 25, options)
        (stream.cctx.height, stream.cctx.width, _), stream.cctx.pix_fmt = pictures[0].shape, pix_fmt
        for picture in pictures:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        output.mux(stream.encode(None))
    return file.getvalue()


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv422p10le"])
def test_an_interlaced_picture_shows_a_moving_box_once(pix_fmt):
    picture = np.zeros((240, 320, 3), np.uint8)
    picture[100:120:2, 100:140] = picture[101:120:2, 130:170] = 255
    ((_, rgb),) = read_frames(index_frames(probe(encoded([picture] * 8, pix_fmt, flags="+ildct+ilme"))), [3])
    rows, columns = np.nonzero(rgb[..., 1] > 128)
    assert (columns.min(), columns.max(), rows.min(), rows.max(), len(rows)) == (100, 139, 100, 119, 800)


@pytest.mark.parametrize(("size", "pix_fmt"), [((500, 282), "yuv420p"), ((321, 241), "yuv444p")])
def test_odd_sizes_keep_a_box_in_the_corner(size, pix_fmt):
    picture = np.full((*size[::-1], 3), 40, np.uint8)
    picture[-20:, -40:] = 220
    ((_, rgb),) = read_frames(index_frames(probe(encoded([picture] * 2, pix_fmt, qp="1"))), [1])
    assert np.abs(rgb.astype(int) - picture).max() <= 3


def test_a_frame_beyond_the_limit_is_refused():
    with pytest.raises(VideoError, match="is 8200x16, beyond the limit of 8192 pixels a side"):
        probe(encoded([np.zeros((16, 8200, 3), np.uint8)] * 2, codec="ffv1"))


def test_the_video_is_found_among_sound_a_preview_and_a_time_code(tmp_path):
    path = tmp_path / "action.mp4"
    with av.open(str(write_numbered(tmp_path / "clip.mp4"))) as clip, av.open(str(path), "w") as output:
        output.metadata.update(timecode="01:00:00:00", creation_time="2026-05-04T03:02:01Z")
        sound, preview = output.add_stream("aac", 8000, layout="mono"), output.add_stream("mpeg4", 25)
        preview.cctx.width = preview.cctx.height = 32
        video = output.add_stream_from_template(clip.streams.video[0])
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 6 * 8000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts, silence.time_base = 8000, 0, Fraction(1, 8000)
        output.mux(sound.encode(silence) + sound.encode(None))
        output.mux(preview.encode(av.VideoFrame(32, 32, "yuv420p")) + preview.encode(None))
        for packet in clip.demux(video=0):
            if packet.size:
                packet.stream = video
                output.mux(packet)
    found = probe(path)
    assert (found.size, found.created.isoformat()) == (Size(WIDTH, HEIGHT), "2026-05-04T03:02:01+00:00")
    assert index_frames(found).promised_end_s == pytest.approx(4)
    assert assert_true_times(path).tolist() == list(range(100))


def test_tags_that_are_not_utf8_are_ignored(tmp_path):
    path, latin1_text = tmp_path / "tags.mkv", b"Stra\xdfe".decode(errors="surrogateescape")
    with av.open(str(write_numbered(tmp_path / "clip.mp4"))) as clip, av.open(str(path), "w") as output:
        stream = output.add_stream_from_template(clip.streams.video[0])
        output.metadata["title"] = stream.metadata["title"] = latin1_text
        for packet in filter(lambda packet: packet.size, clip.demux(video=0)):
            packet.stream = stream
            output.mux(packet)
    assert b"Stra\xdfe" in path.read_bytes()
    assert assert_true_times(path).tolist() == list(range(100))
