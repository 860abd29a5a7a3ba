import pickle
from fractions import Fraction

import av
import numpy as np
import pytest

from otif.records.frames import Size
from otif.records.sampling import Sampling
from otif.video.index import index_frames
from otif.video.probe import probe
from otif.video.pyav import PyAVReader, read_frames
from otif.video.scale import Scaler
from otif.video.spans import cut_spans
from tests.clips import (
    B_FRAMES,
    EVERY_FRAME,
    HEIGHT,
    HEVC,
    OPEN_GROUPS,
    WIDTH,
    numbers_shown,
    read,
    read_spans,
    write_numbered,
)
from tests.footage import data_path

KINDS = {
    "b-frames.mp4": {"options": B_FRAMES},
    "no-b-frames.mp4": {"options": {"bf": "0"}},
    "open-gop.mp4": {"options": OPEN_GROUPS},
    "open-gop.ts": {"options": OPEN_GROUPS},
    "b-frames.mkv": {"options": B_FRAMES},
    "b-frames.avi": {"options": B_FRAMES},
    "b-frames.flv": {"options": B_FRAMES},
    "raw.h264": {"options": B_FRAMES},
    "raw.dav": {"options": {"bf": "0"}, "format": "h264"},
    "open-gop.h264": {"options": OPEN_GROUPS},
    "open-gop.avi": {"options": OPEN_GROUPS},
    "fragmented.mp4": {"options": B_FRAMES, "movflags": "frag_keyframe+empty_moov"},
    "raw.hevc": HEVC,
    "raw.m2v": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "raw.mjpeg": {"codec": "mjpeg"},
    "program-stream.mp4": {"options": {"bf": "0"}, "format": "mpeg"},
    "windows.wmv": {"codec": "wmv2"},
    "msmpeg4.avi": {"codec": "msmpeg4"},
    "10-bit.mkv": {"pix_fmt": "yuv420p10le"},
    "interlaced.ts": {"options": {"flags": "+ildct+ilme"}},
    "anamorphic.mp4": {"width": WIDTH // 2, "sample_aspect_ratio": 2},
    "anamorphic.mkv": {"width": WIDTH * 4 // 5, "sample_aspect_ratio": Fraction(5, 4)},
    "hevc.mp4": HEVC,
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"deadline": "realtime"}},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "mpeg2.mpg": {"codec": "mpeg2video", "options": {"bf": "2", "sc_threshold": "1000000000"}},
    "mjpeg.avi": {"codec": "mjpeg"},
    "turned-90.mp4": {"rotation": 90},
    "turned-180.mp4": {"rotation": 180},
    "turned-270.mp4": {"rotation": -90},
}


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_of_file_gives_the_frames_asked_for(tmp_path, name):
    path = write_numbered(tmp_path / name, **KINDS[name])
    assert probe(path).size == (WIDTH, HEIGHT)
    for gap, first in ((1, 0), (8, 0), (45, 0), (3, 48)):
        numbers, times_s, pixels = read(path, Sampling(gap_frames=gap), from_s=first / 25)
        assert numbers.tolist() == sorted({*range(first, 100, gap), 99})
        assert numbers_shown(pixels).tolist() == numbers.tolist()
        assert times_s == pytest.approx(numbers / 25, abs=1e-3)


def test_skipping_frames_changes_no_pixel_of_the_others(tmp_path):
    path = write_numbered(tmp_path / "clip.mp4", options=B_FRAMES)
    *_, every = read(path, Sampling(gap_frames=1))
    numbers, _, some = read(path, Sampling(gap_frames=7))
    assert np.array_equal(some, every[numbers])


def test_dropping_b_frames_moves_samples_to_other_frames(tmp_path):
    path = write_numbered(
        tmp_path / "clip.mp4", options={"x264-params": "bframes=3:b-adapt=0:b-pyramid=none"}
    )
    with av.open(str(path)) as container:
        is_b = np.array(
            [frame.pict_type == av.video.frame.PictureType.B for frame in container.decode(video=0)]
        )
    numbers, _, pixels = read(path, Sampling(drop_b_frames=True))
    assert is_b.mean() > 0.5
    assert not is_b[numbers].any()
    assert np.diff(numbers).max() <= 8
    assert numbers_shown(pixels).tolist() == numbers.tolist()


def test_a_variable_rate_is_timed_and_sampled_by_its_timestamps(tmp_path):
    true_times_s = np.concatenate([np.arange(0, 5, 0.04), np.arange(5, 9.9, 0.2)])
    path = write_numbered(tmp_path / "vfr.mp4", len(true_times_s), times_s=true_times_s + 3)
    numbers, times_s, pixels = read(path, Sampling())
    assert times_s == pytest.approx(np.arange(0, 9.9, 0.2), abs=1e-3)
    assert times_s == pytest.approx(true_times_s[numbers_shown(pixels)], abs=1e-3)
    assert numbers[-1] == 149


def test_a_clock_that_is_reset_mid_file_keeps_frames_in_order(tmp_path):
    part = write_numbered(tmp_path / "part.ts", options=B_FRAMES).read_bytes()
    (tmp_path / "joined.ts").write_bytes(part + part)
    numbers, times_s, pixels = read(tmp_path / "joined.ts", Sampling(gap_frames=1))
    assert len(numbers) >= 195  # The demuxer takes the joint for damage.
    assert numbers_shown(pixels).tolist() == (numbers % 100).tolist()
    assert times_s == pytest.approx(numbers / 25, abs=1e-3)


def test_spans_tile_the_range_and_pick_the_same_frames_as_one_piece(tmp_path):
    index = index_frames(probe(write_numbered(tmp_path / "clip.mp4")))
    spans = cut_spans(index, Sampling(), from_s=0.5, until_s=3.5, span_s=1)
    (whole,) = cut_spans(index, Sampling(), from_s=0.5, until_s=3.5)
    assert [(span.start_s, span.end_s) for span in spans] == [(0.5, 1), (1, 2), (2, 3), (3, 3.5)]
    assert np.concatenate([span.frames for span in spans]).tolist() == whole.frames.tolist()
    assert whole.frames.tolist() == [13, *range(15, 86, 5), 87]
    assert cut_spans(index, Sampling(), from_s=9) == []


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.ts"])
@pytest.mark.parametrize("how", [{"options": OPEN_GROUPS}, HEVC], ids=["h264", "hevc"])
def test_dropped_b_frames_open_groups_and_a_variable_rate_together(tmp_path, name, how):
    true_times_s = np.concatenate([np.arange(0, 3, 0.04), np.arange(3, 9, 0.2), np.arange(9, 11, 0.04)])
    path = write_numbered(tmp_path / name, len(true_times_s), times_s=true_times_s, **how)
    numbers, times_s, pixels = read(path, Sampling(drop_b_frames=True, skip_loop_filter=True))
    assert numbers_shown(pixels).tolist() == numbers.tolist()
    assert times_s == pytest.approx(true_times_s[numbers], abs=1e-3)
    assert np.diff(times_s).max() <= 0.41
    assert times_s[-1] > 10.7


def test_avoiding_b_frames_keeps_pictures_exact_and_gaps_even(tmp_path):
    path = write_numbered(tmp_path / "clip.mp4", 97, options={**B_FRAMES, "g": "48"})
    *_, every = read(path)
    numbers, _, pixels = read(path, Sampling(gap_s=0.3, avoid_b_frames=True))
    assert numbers.tolist() == [0, 8, 16, 24, 32, 40, 47, 56, 64, 72, 80, 88, 95, 96]
    assert np.array_equal(pixels, every[numbers])


def test_the_savings_leave_a_file_without_b_frames_on_its_grid(tmp_path):
    path = write_numbered(tmp_path / "clip.mp4", options={"bf": "0", "crf": "35"})
    _, _, exact = read(path, Sampling())
    numbers, _, pixels = read(path, Sampling(drop_b_frames=True, skip_loop_filter=True))
    assert numbers.tolist() == [*range(0, 100, 5), 99]
    assert 0 < np.abs(pixels.astype(int) - exact).mean() < 3


def test_a_part_holds_the_frames_that_its_sampling_picks_there(tmp_path):
    index = index_frames(probe(write_numbered(tmp_path / "clip.mp4")))
    span = cut_spans(index, Sampling(gap_s=0.4), span_s=2)[1]
    part = span.part(Sampling(gap_frames=3), 1, 2.5)
    assert (part.start_s, part.end_s, part.frames.tolist()) == (2, 2.5, [50, 51, 54, 57, 60, 62])
    assert span.part(EVERY_FRAME, 0, 2) is None


@pytest.mark.parametrize("name", ["long.mp4", "long.ts", "long.mkv"])
def test_a_pickled_span_carries_only_its_own_stretch(tmp_path, name):
    index = index_frames(probe(write_numbered(tmp_path / name, 1000, fps=1, options={"preset": "veryfast"})))
    span = cut_spans(index, Sampling(gap_s=7))[12]
    sent = pickle.loads(pickle.dumps(span))
    assert len(pickle.dumps(sent)) < len(pickle.dumps(index)) / 3
    assert sent.index.period_s == index.period_s
    for here, there in ((span, sent), [each.part(Sampling(gap_s=3), 0, np.inf) for each in (span, sent)]):
        numbers, times_s, pixels = read_spans([there])
        assert numbers.tolist() == here.frames.tolist() == numbers_shown(pixels).tolist()
        assert times_s == pytest.approx(numbers)


def test_a_file_with_one_keyframe_is_cut_every_ten_minutes(tmp_path):
    options = {"g": "9999", "preset": "veryfast"}
    index = index_frames(
        probe(write_numbered(tmp_path / "clip.mp4", 300, fps=Fraction(1, 5), options=options))
    )
    spans = cut_spans(index, Sampling(gap_s=50))
    assert [span.start_s for span in spans] == [0, 600, 1200]
    numbers, _, pixels = read_spans(spans)
    assert numbers.tolist() == numbers_shown(pixels).tolist() == [*range(0, 300, 10), 299]


def test_a_batch_is_written_over_only_when_nothing_refers_to_it(tmp_path):
    (span,) = cut_spans(index_frames(probe(write_numbered(tmp_path / "clip.mp4"))), EVERY_FRAME)
    batches = PyAVReader(1).read(span, Size(WIDTH, HEIGHT), 4)
    views = [frames.pixels[1] for frames in batches if frames.numbers[0] % 20 == 0]
    assert numbers_shown(views).tolist() == [1, 21, 41, 61, 81]


def test_an_index_can_be_kept_as_plain_arrays(tmp_path):
    index = index_frames(probe(write_numbered(tmp_path / "clip.mkv")))
    np.savez(tmp_path / "index.npz", **index.arrays())
    with np.load(tmp_path / "index.npz") as arrays:
        kept = type(index).from_arrays(index.video, arrays)
    found = dict(read_frames(kept, [70, 3, 70, 500]))
    assert list(found) == numbers_shown(list(found.values())).tolist() == [3, 70]


def test_threads_change_no_pixel(tmp_path):
    index = index_frames(probe(write_numbered(tmp_path / "clip.mp4", options=B_FRAMES)))
    (span,) = cut_spans(index, Sampling(gap_frames=7))
    (frames,) = PyAVReader(4).read(span, Size(WIDTH, HEIGHT), 100)
    assert np.array_equal(frames.pixels, read_spans([span])[2])


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("av1-mkv.mkv", 125),
        ("discard-first-keyframe.mp4", 25),
        ("h264-10bit.mp4", 30),
        ("hevc.mp4", 10),
        ("multistream.mp4", 390),
        ("nonzero-start.mp4", 12),
        ("odd-size-vp9.mp4", 25),
        ("raw-h264.h264", 60),
        ("rotated.mp4", 17),
        ("vfr.mp4", 50),
    ],
)
def test_real_files_give_what_a_plain_decode_does(name, count):
    video = probe(data_path("formats", name))
    scale = Scaler(Size(64, 48), video.quarter_turns)
    with av.open(video.source.location) as container:
        plain = np.stack([scale(frame) for frame in container.decode(container.streams[video.stream])])
    numbers, times_s, pixels = read(video.source, Sampling(gap_frames=3), (64, 48))
    assert len(index_frames(video)) == len(plain) == count
    assert times_s[0] == 0
    assert np.array_equal(pixels, plain[numbers])
