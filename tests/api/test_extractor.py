import io
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone
from types import SimpleNamespace

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import otif
from otif.api import extractor as extractor_module
from otif.api.extractor import Extractor
from otif.runtime.openvino import OpenVinoRuntime
from otif.video.live.sources import Link
from tests.gpu import needs_gpu
from tests.rtsp import wait_until
from tests.streams import Pipe, crossing_clip, paths_of, pictures, serving, states, tables

NOON = datetime(2026, 6, 1, 12, tzinfo=timezone(timedelta(hours=2)))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return crossing_clip(tmp_path_factory.mktemp("streams") / "clip.ts")


@pytest.fixture(scope="module")
def expected(clip, detector_file):
    """The three cars, as `extract` finds them."""
    paths = paths_of(otif.extract(clip, plan="none", detector=detector_file).table())
    assert len(paths) == 3
    return paths


@pytest.fixture
def clock(monkeypatch):
    """What the lanes read. It stands still, so a busy machine makes no piece late."""
    clock = SimpleNamespace(now_s=0.0, monotonic=lambda: clock.now_s)
    monkeypatch.setattr("otif.pipeline.lanes.time", clock)
    return clock


@pytest.fixture
def make(detector_file, clock):
    made, others = [], set(threading.enumerate())

    def make(**options):
        made.append(Extractor(**{"detector": detector_file, "device": "cpu", "delay_s": 4, **options}))
        return made[-1]

    yield make
    for extractor in made:
        extractor.close()
    left = set(threading.enumerate()) - others
    assert not [thread for thread in left if thread.name.startswith(("otif-source", "otif-piece"))]


@pytest.fixture
def gate(monkeypatch):
    """Holds up detection until it is set, and counts the pieces that have reached it."""
    gate, detect_span = threading.Event(), extractor_module.detect_span
    gate.reached = []

    def held(rig, setting, span, reached):
        gate.reached.append(span.index.video.name)
        while not gate.wait(0.01):
            reached(span.start_s)
        return detect_span(rig, setting, span, reached)

    monkeypatch.setattr(extractor_module, "detect_span", held)
    return gate


def assert_same_paths(tracks, expected):
    """Only a file's last frame is looked at off the grid."""
    found = paths_of(tracks)
    assert len(found) == len(expected)
    for path, true_path in zip(found, expected, strict=True):
        np.testing.assert_allclose(path, true_path[: len(path)], atol=1)
        assert len(path) >= len(true_path) - 1


@pytest.mark.parametrize("kind", ["path", "file", "pipe", "http"])
def test_each_kind_of_recording_gives_the_tracks_of_extract(make, clip, expected, kind, capfd):
    with serving(clip.read_bytes()) as server:
        sources = {"path": clip, "file": io.BytesIO(clip.read_bytes()), "pipe": Pipe(clip.read_bytes())}
        stream = make().stream(sources.get(kind, server.address))
        tracks, coverage = tables(stream.updates())
    assert_same_paths(tracks, expected)
    assert states(coverage) == [("seen", 0, 8)]
    assert tracks["time"].null_count == len(tracks)
    assert (stream.counters.frames, stream.counters.tracks, stream.counters.missing_s) == (200, 3, 0)
    assert capfd.readouterr() == ("", "")


def test_an_open_file_keeps_its_name_and_its_batches_go_to_parquet(make, clip, expected, tmp_path):
    with clip.open("rb") as file, pq.ParquetWriter(tmp_path / "out", otif.Stream.tracks_schema) as writer:
        for tracks, coverage in make().stream(file).updates():
            writer.write_batch(tracks)
            assert coverage.schema == otif.Stream.coverage_schema
    tracks = pq.read_table(tmp_path / "out")
    assert_same_paths(tracks, expected)
    assert set(tracks["source"].to_pylist()) == {str(clip)}
    with pytest.raises(otif.UsageError, match="file is closed"):
        make().stream(file)


def test_pushed_frames_give_the_same_tracks_though_their_buffer_is_used_again(make, clip, expected):
    feed, buffer, updates = make().feed(), np.empty((240, 320, 3), np.uint8), []
    for number, picture in enumerate(pictures(clip)):
        buffer[:] = picture
        updates += feed.push(buffer, NOON + timedelta(seconds=number / 25))
        assert feed.counters.waiting_pieces <= 3
    tracks, coverage = tables([*updates, *feed.end()])
    assert_same_paths(tracks, expected)
    assert states(coverage) == [("seen", 0, 8)]
    assert coverage["start"][0].as_py() == NOON


def test_a_pause_and_another_size_between_pushed_frames(make, clip):
    feed, frames = make().feed(), pictures(clip)
    updates = [update for n in range(50) for update in feed.push(frames[n], 100 + n / 25)]
    larger = [frame.repeat(2, 0).repeat(2, 1) for frame in frames[50:75]]
    updates += [update for n in range(25) for update in feed.push(larger[n], 110 + n / 25)]
    tracks, coverage = tables([*updates, *feed.end()])
    assert states(coverage) == [("seen", 100, 102), ("no frames", 102, 110), ("seen", 110, 111)]
    widths = tracks.group_by("track").aggregate([("frame_width", "distinct")])["frame_width_distinct"]
    assert {tuple(each) for each in widths.to_pylist()} == {(320,), (640,)}


def test_a_pause_after_a_pieces_first_frame_is_not_taken_for_a_slow_rate(make, clip):
    feed, picture = make(delay_s=4).feed(), pictures(clip)[0]
    times_s = [*np.arange(26) / 25, 1000, *2000 + np.arange(10) / 25]
    updates = [update for time_s in times_s for update in feed.push(picture, time_s)]
    _, coverage = tables([*updates, *feed.end()])
    assert [row[1:] for row in states(coverage) if row[0] == "no frames"] == [(1, 1000), (1000, 2000)]


@pytest.mark.parametrize(
    ("pixels", "time", "words"),
    [
        (np.zeros((8, 8), np.uint8), 2, "height, width, 3"),
        (np.zeros((8, 8, 3)), 2, "uint8"),
        (np.zeros((0, 8, 3), np.uint8), 2, "Each side"),
        (np.zeros((8, 8, 3), np.uint8), 1, "cannot follow"),
        (np.zeros((8, 8, 3), np.uint8), float("nan"), "after the start"),
        (np.zeros((8, 8, 3), np.uint8), NOON, "only seconds"),
        (np.zeros((8, 8, 3), np.uint8), np.datetime64("2025-01-01", "ns"), "seconds, or a datetime"),
    ],
)
def test_a_wrong_frame_is_refused(make, pixels, time, words):
    feed = make().feed()
    feed.push(np.zeros((8, 8, 3), np.uint8), 1)
    with pytest.raises(otif.UsageError, match=words):
        feed.push(pixels, time)


def test_a_long_track_comes_in_pieces_with_one_id(make, clip, expected):
    updates = list(make(hold_s=1).stream(clip).updates())
    tracks, _ = tables(updates)
    assert_same_paths(tracks, expected)
    assert tracks["ended"].to_pylist().count(True) == 3
    for update in updates[:-1]:
        ages_s = update.coverage["end_s"][-1].as_py() - update.tracks["time_s"].to_numpy()
        assert ages_s.max(initial=0) < 4.5  # The hold, a piece, and the tracker's patience.
    parked = max(set(ids := tracks["track"].to_pylist()), key=ids.count)
    assert sum(parked in update.tracks["track"].to_pylist() for update in updates) >= 3


def test_ids_and_times_are_the_same_after_a_restart_and_differ_between_sources(make, clip):
    first, again, other = (
        pa.Table.from_batches(make().stream(clip, name=name, start=NOON))
        for name in ("north", "north", "south")
    )
    assert first == again
    assert not set(first["track"].to_pylist()) & set(other["track"].to_pylist())
    for row in first.to_pylist():
        assert row["time"] == NOON.astimezone(UTC) + timedelta(seconds=row["time_s"])


def test_sources_on_many_threads_share_one_engine(make, clip, expected, monkeypatch):
    loads, engine = [], OpenVinoRuntime.engine
    monkeypatch.setattr(OpenVinoRuntime, "engine", lambda *args: loads.append(args) or engine(*args))
    extractor = make()
    with ThreadPoolExecutor(3) as threads:
        for tracks in threads.map(lambda _: pa.Table.from_batches(extractor.stream(clip)), range(3)):
            assert_same_paths(tracks, expected)
    assert len(loads) == 1
    assert extractor.counters() == {}


def test_a_recording_waits_for_its_reader(make, clip, gate):
    gate.set()
    stream = make(threads=1).stream(clip)
    wait_until(lambda: len(gate.reached) >= 2 and stream.counters.waiting_pieces >= 2)
    stream.thread.join(0.3)  # Time to read on, were it wrong.
    assert len(gate.reached) == stream.counters.waiting_pieces == 2
    assert states(tables(stream.updates())[1]) == [("seen", 0, 8)]


def test_the_thread_limit_holds_and_live_pieces_go_first(make, clip, gate):
    extractor = make(threads=1, delay_s=400)
    recordings = [extractor.stream(io.BytesIO(clip.read_bytes()), name=name) for name in ("first", "second")]
    wait_until(lambda: all(stream.counters.waiting_pieces for stream in recordings))
    live = extractor.stream(Pipe(clip.read_bytes()), name="live", live=True)
    wait_until(lambda: live.counters.waiting_pieces and gate.reached)
    assert len(gate.reached) == 1
    gate.set()
    wait_until(lambda: len(gate.reached) == 3)
    assert gate.reached[1] == "live"


def test_a_live_source_that_cannot_be_kept_up_with_has_gaps(make, clip, gate, caplog):
    feed, frames = make().feed(live=True), pictures(clip)
    assert not [update for n in range(150) for update in feed.push(frames[n], n / 25)]
    assert feed.counters.overload_s == pytest.approx(2, abs=0.1)
    gate.set()
    updates = []
    for number in range(150, 200):
        updates += feed.push(frames[number], number / 25)
        wait_until(lambda: len(gate.reached) >= 3)
    found = states(tables([*updates, *feed.end()])[1])
    assert found[0] == ("seen", 0, 3)
    assert found[1][:2] == ("overload", 3)
    assert found[-1][2] == 8
    assert "to keep up" in caplog.text


def test_a_live_piece_that_would_be_late_is_dropped(make, clip, gate, clock):
    feed, frames = make(threads=1, delay_s=0.8).feed(live=True), pictures(clip)
    for number in range(12):
        feed.push(frames[number], number / 25)
    wait_until(lambda: gate.reached)
    clock.now_s += 1
    gate.set()
    assert states(tables(feed.end())[1]) == [("seen", 0, 0.2), ("overload", 0.2, 0.4), ("seen", 0.4, 0.5)]


def test_closing_cancels_work_and_ends_every_loop(make, clip, gate):
    extractor = make()
    with ThreadPoolExecutor(2) as threads:
        loops = [threads.submit(list, extractor.stream(clip)) for _ in range(2)]
        wait_until(lambda: gate.reached)
        extractor.close()
        assert [loop.result(30) for loop in loops] == [[], []]
    with pytest.raises(otif.UsageError, match="closed"):
        extractor.stream(clip)


def test_leaving_the_loop_closes_the_stream(make, clip):
    extractor = make()
    for _ in extractor.stream(clip, name="north"):
        with pytest.raises(otif.UsageError, match="open already"):
            extractor.stream(clip, name="north")
        break
    assert extractor.counters() == {}


@pytest.mark.parametrize("as_source", [io.BytesIO, Pipe])
def test_a_recording_that_was_cut_short_is_not_taken_for_whole(make, tmp_path, as_source):
    whole = crossing_clip(tmp_path / "clip.mp4").read_bytes()
    found = states(tables(make().stream(as_source(whole[: len(whole) * 3 // 4])).updates())[1])
    assert [state for state, *_ in found] == ["seen", "no frames"]
    assert found[-1][2] == 8


@needs_gpu
def test_a_live_source_is_decoded_on_the_gpu(make, clip, expected):
    stream = make(device="cuda", delay_s=400).stream(Pipe(clip.read_bytes()), live=True)
    assert len(paths_of(tables(stream.updates())[0])) == len(expected)
    assert stream.counters.decoder in ("dali", "nvdec")


@pytest.mark.parametrize("source", [io.BytesIO(b"not video" * 999), Pipe(b"not video" * 999), "absent.mp4"])
def test_what_is_not_video_is_one_clear_error(make, source):
    with pytest.raises(otif.VideoError):
        list(make().stream(source))


@pytest.mark.parametrize("is_served", [False, True])
def test_an_mp4_that_needs_seeking_says_so(make, tmp_path, is_served):
    late_index = tmp_path / "late.mp4"
    with av.open(late_index, "w") as container:
        stream = container.add_stream("mjpeg", 25, width=320, height=240, pix_fmt="yuvj420p")
        # Several megabytes, because FFmpeg can rewind a small HTTP response without range requests.
        noise = np.random.default_rng(0).integers(0, 255, (400, 240, 320, 3), np.uint8)
        container.mux(
            [packet for picture in noise for packet in stream.encode(av.VideoFrame.from_ndarray(picture))]
        )
    content = late_index.read_bytes()
    with serving(content) as server, pytest.raises(otif.VideoError, match="can seek"):
        list(make().stream(server.address if is_served else Pipe(content)))


def test_a_token_is_in_no_error_or_log(make, caplog):
    caplog.set_level(1)
    caplog.set_level(1, "libav")
    av.logging.set_level(av.logging.DEBUG)
    try:
        with serving(b"", status=404) as server, pytest.raises(otif.VideoError, match="404") as raised:
            list(make().stream(server.address.replace("//", "//me:hunter2@") + "?token=hunter2"))
    finally:
        av.logging.set_level(None)
    assert raised.value.__context__ is raised.value.__cause__ is None
    assert "hunter2" not in f"{raised.value!r} {caplog.text}"


def test_motion_jpeg_over_http_is_live_and_timed_as_it_arrives(make, clip, monkeypatch):
    readings = itertools.count()
    monkeypatch.setattr(Link, "now_s", lambda _: 0.2 * next(readings))
    encoder = av.CodecContext.create("mjpeg", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 320, 240, "yuvj420p"
    frames = (av.VideoFrame.from_ndarray(picture) for picture in pictures(clip)[:50:5])
    jpegs = [bytes(packet) for frame in frames for packet in encoder.encode(frame)]
    parts = [
        b"--a\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(j), j) for j in jpegs
    ]
    with serving(*parts, kind="multipart/x-mixed-replace;boundary=a") as server:
        before = datetime.now(UTC)
        stream = make(delay_s=40).stream(server.address)
        wait_until(lambda: stream.counters.reconnections)
        stream.stop()
        tracks, coverage = tables(stream.updates())
    assert before <= min(tracks["time"].to_pylist())
    start_s, end_s = next(run[1:] for run in states(coverage) if run[0] == "seen")
    assert end_s - start_s > 1  # FFmpeg would make it 0.4 s.
