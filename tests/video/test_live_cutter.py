from itertools import pairwise

import av
import numpy as np
import pytest

from otif.records.frames import Size
from otif.records.sampling import Sampling
from otif.video.container import demux, format_of
from otif.video.live.cutter import Cutter
from otif.video.live.pieces import Gap, Piece, Timeline
from otif.video.pyav import PyAVReader
from tests.clips import HEIGHT, WIDTH, numbers_shown, write_numbered

PIECE_S = 0.5


def cut(path, is_live=True, arrival_s=lambda count: count / 25, restamp=lambda count, pts_s: pts_s):
    """Each piece and gap, with the time at which it was cut."""
    with av.open(path) as container:
        stream = container.streams.video[0]
        cutter = Cutter(
            stream,
            format_of(container),
            "camera",
            Timeline(lambda _: Sampling(gap_frames=1), PIECE_S),
            is_live,
        )
        items = []
        for count, packet in enumerate(demux(container, stream)):
            packet.pts = round(restamp(count, packet.pts * packet.time_base) / packet.time_base)
            items += [(item, arrival_s(count)) for item in cutter.add(packet, arrival_s(count))]
        items += [(item, arrival_s(count)) for item in cutter.finish()]
    assert all(before.end_s == after.start_s for (before, _), (after, _) in pairwise(items))
    return items


def read(items):
    """The number that each frame shows, the number that it was given, and its time."""
    rows = []
    for piece in (item for item, _ in items if isinstance(item, Piece)):
        for frames in PyAVReader(1).read(piece.span(), Size(WIDTH, HEIGHT), 50):
            assert not frames.spoiled
            rows.append([numbers_shown(frames.pixels), frames.numbers + piece.first_frame, frames.times_s])
    return np.hstack(rows)


@pytest.mark.parametrize("is_live", [True, False])
@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("plain.mp4", "libx264", {"bf": "0"}),
        ("b-frames.ts", "libx264", {"x264-params": "bframes=3:b-adapt=0"}),
        ("open.mkv", "libx264", {"x264-params": "bframes=3:b-adapt=0:open-gop=1:keyint=10"}),
        ("one-keyframe.mp4", "libx264", {"g": "1000", "x264-params": "bframes=2:b-adapt=0"}),
        ("hevc.ts", "libx265", {"preset": "ultrafast", "x265-params": "log-level=none:pools=none"}),
        ("mpeg4.mp4", "mpeg4", {}),
        ("mjpeg.mkv", "mjpeg", {}),
        ("vp8.webm", "libvpx", {"deadline": "realtime"}),
    ],
)
def test_every_frame_is_in_one_piece_with_its_number_and_time(tmp_path, name, codec, options, is_live):
    items = cut(write_numbered(tmp_path / name, 80, codec, options), is_live)
    shown, numbers, times_s = read(items)
    assert shown.tolist() == numbers.tolist() == list(range(80))
    assert times_s == pytest.approx(np.arange(80) / 25, abs=0.05 if is_live else 1e-3)
    if is_live:
        assert max(cut_s - item.start_s for item, cut_s in items) <= 2 * PIECE_S + 0.2


def test_a_trimmed_recording_starts_at_its_first_frame_that_is_shown(tmp_path):
    times_s = np.arange(-12, 48) / 25
    path = write_numbered(tmp_path / "trimmed.mp4", 60, times_s=times_s)
    shown, numbers, found_s = read(cut(path, is_live=False))
    assert (shown.tolist(), numbers.tolist()) == (list(range(12, 60)), list(range(48)))
    assert found_s == pytest.approx(times_s[12:], abs=1e-3)


def test_a_turned_camera_stays_upright(tmp_path):
    shown, *_ = read(cut(write_numbered(tmp_path / "turned.mp4", 50, rotation=90)))
    assert shown.tolist() == list(range(50))


@pytest.fixture(scope="module")
def sixteen_seconds(tmp_path_factory):
    options = {"bf": "0", "preset": "ultrafast"}
    return write_numbered(tmp_path_factory.mktemp("live") / "clip.mp4", 400, options=options)


@pytest.mark.parametrize("pace", [0.995, 1.005])
def test_times_follow_arrival_when_the_cameras_clock_drifts(sixteen_seconds, pace):
    jitter_s = np.random.default_rng(0).exponential(0.01, 400)
    shown, _, times_s = read(cut(sixteen_seconds, arrival_s=lambda n: 3 + n / 25 * pace + jitter_s[n]))
    assert shown.tolist() == list(range(400))
    assert times_s == pytest.approx(3 + shown / 25 * pace, abs=0.015)


def test_a_stall_of_the_network_does_not_move_times(sixteen_seconds):
    items = cut(sixteen_seconds, arrival_s=lambda n: 8 if 100 <= n < 200 else n / 25)
    *_, times_s = read(items)
    assert times_s == pytest.approx(np.arange(400) / 25, abs=0.05)
    assert not any(isinstance(item, Gap) for item, _ in items)


@pytest.mark.parametrize(("step_s", "is_live"), [(-3600, True), (3600, True), (-3600, False)])
def test_timestamps_that_are_reset_cost_only_the_rest_of_a_group(sixteen_seconds, step_s, is_live):
    items = cut(sixteen_seconds, is_live, restamp=lambda n, pts_s: pts_s + step_s * (n >= 110))
    shown, _, times_s = read(items)
    assert shown.tolist() == [*range(110), *range(125, 400)]
    assert times_s == pytest.approx(shown / 25, abs=0.01)
    (gap,) = (item for item, _ in items if isinstance(item, Gap))
    assert (gap.start_s, gap.end_s) == pytest.approx((110 / 25, 125 / 25), abs=0.01)


def test_pictures_with_one_timestamp_are_all_kept(sixteen_seconds):
    shown, *_ = read(cut(sixteen_seconds, restamp=lambda n, _: (n - (n % 7 == 3)) / 25))
    assert shown.tolist() == list(range(400))
