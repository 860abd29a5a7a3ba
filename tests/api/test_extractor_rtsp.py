import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

import otif
from otif.api.extractor import Extractor
from tests.rtsp import RtspServer, wait_until
from tests.streams import crossing_clip, states, tables

# Newer versions of ffmpeg send their first half second at once, ahead of the clock.
BURST_S = 1


@pytest.fixture
def server(tmp_path):
    with RtspServer(tmp_path) as server:
        yield server


def wait_for_more(stream, counter, seconds):
    before_s = getattr(stream.counters, counter)
    wait_until(lambda: getattr(stream.counters, counter) > before_s + seconds)


@contextmanager
def following(stream):
    """Reads on another thread. After the block, the list holds the tracks and the coverage."""
    with ThreadPoolExecutor() as threads:
        updates, results = threads.submit(list, stream.updates()), []
        try:
            yield results
        finally:
            stream.stop()
            updates.result()
    results += tables(updates.result())


def test_a_stream_outlives_a_restart_at_another_size(server, detector_file, tmp_path, caplog, capfd):
    caplog.set_level(1)
    small, large = crossing_clip(tmp_path / "small.mp4"), crossing_clip(tmp_path / "large.mp4", scale=2)
    with Extractor(detector=detector_file, delay_s=4, timeout_s=60) as extractor:
        extractor.warm("320x240")
        stream = extractor.stream(server.address("north"))  # The server is not up yet.
        with following(stream) as results:
            wait_for_more(stream, "missing_s", 0)
            server.start(small, ["north"])
            wait_for_more(stream, "seen_s", 1.5)
            server.stop()
            wait_until(lambda: not stream.counters.is_connected and not stream.counters.waiting_pieces)
            wait_for_more(stream, "missing_s", 1)  # An outage is told of while it lasts.
            restarted = datetime.now(UTC)
            server.start(large, ["north"])
            wait_for_more(stream, "seen_s", 1.5)

    tracks, coverage = results
    outages = [run[1:] for run in states(coverage) if run[0] == "disconnected"]
    (first_s, _), (start_s, end_s), *_ = outages
    restarted_s = (restarted - coverage["start"][0].as_py()).total_seconds()
    assert first_s == 0
    assert start_s - BURST_S < restarted_s < end_s + BURST_S
    for point in tracks.to_pylist():
        assert not start_s + 0.05 < point["time_s"] < end_s - 0.05
        assert point["frame_width"] == (320 if point["time_s"] < start_s + 0.1 else 640)
    assert set(tracks["frame_width"].to_pylist()) == {320, 640}
    assert tracks["ended"].to_pylist().count(True) == len(tracks["track"].unique())
    assert "Trying again" in caplog.text
    assert server.PASSWORD not in f"{caplog.text} {stream!r} {tracks.to_pylist()} {coverage.to_pylist()}"
    assert capfd.readouterr() == ("", "")


def test_a_silent_server_counts_as_lost_and_is_read_again(server, detector_file, tmp_path):
    server.start(clip := crossing_clip(tmp_path / "clip.mp4"), ["north"])
    with Extractor(detector=detector_file, timeout_s=4) as extractor:
        stream = extractor.stream(server.address("north"))
        wait_until(lambda: stream.counters.is_connected)
        server.freeze(signal.SIGSTOP)
        wait_until(lambda: not stream.counters.is_connected)
        server.stop()  # A server that is only thawed may have lost its camera for good.
        server.start(clip, ["north"])
        wait_until(lambda: stream.counters.reconnections)


def test_a_wrong_password_is_an_error_that_does_not_quote_it(server, detector_file, tmp_path):
    server.start(crossing_clip(tmp_path / "clip.mp4"), ["north"])
    with (
        Extractor(detector=detector_file) as extractor,
        pytest.raises(otif.VideoError, match="401") as raised,
    ):
        list(extractor.stream(server.address("north", password="hunter2")))
    assert "hunter2" not in repr(raised.value)
    assert raised.value.__context__ is None
