import io
import os
import pickle
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from otif.records.errors import VideoError
from otif.records.sampling import Sampling
from otif.video.index import index_frames
from otif.video.probe import probe
from otif.video.source import as_source
from otif.video.spans import cut_spans
from tests.clips import numbers_shown, read_spans, write_numbered

FORMS = {
    "uri": lambda path: path.as_uri(),
    "bytes": lambda path: path.read_bytes(),
    "file object": lambda path: io.BytesIO(path.read_bytes()),
}


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.ts", "clip.h264"])
@pytest.mark.parametrize("form", FORMS)
def test_any_source_can_be_read_by_several_threads(tmp_path, name, form):
    index = index_frames(probe(FORMS[form](write_numbered(tmp_path / name))))
    spans = cut_spans(index, Sampling(), span_s=1)
    if form != "file object":
        spans = pickle.loads(pickle.dumps(spans))
    with ThreadPoolExecutor(4) as threads:
        shown = list(threads.map(lambda span: numbers_shown(read_spans([span])[2]).tolist(), spans))
    assert shown == [span.frames.tolist() for span in spans]


def test_a_password_stays_out_of_names():
    source = as_source("s3://key:se/cret@bucket/a.mp4?session_token=secret")
    assert source.name == source.location == "s3://bucket/a.mp4"
    assert "cret" not in repr(source)


def test_a_file_that_goes_away_is_named(tmp_path):
    path = write_numbered(tmp_path / "clip.mp4", 10)
    spans = cut_spans(index_frames(probe(path)), Sampling())
    path.unlink()
    with pytest.raises(VideoError, match=r"clip\.mp4 can no longer be read"):
        read_spans(spans)
    with pytest.raises(VideoError, match=r"clip\.mp4 does not exist"):
        probe(path.as_uri())


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe.mp4")
    with pytest.raises(VideoError, match="not a regular file"):
        probe(tmp_path / "pipe.mp4")


PLAYLIST = "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{}\n#EXT-X-ENDLIST\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.m3u8", PLAYLIST.format("other.ts")),
        ("list.m3u8", PLAYLIST.format("http://127.0.0.1:{port}/other.ts")),
        ("list.mp4", "ffconcat version 1.0\nfile other.ts\n"),
    ],
)
def test_a_file_cannot_lead_to_another_or_to_the_network(tmp_path, monkeypatch, name, text):
    write_numbered(tmp_path / "other.ts", 10)
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        (tmp_path / name).write_text(text.format(port=server.getsockname()[1]))
        for source in (tmp_path / name, (tmp_path / name).read_bytes()):
            with pytest.raises(VideoError, match="is not a video"):
                probe(source)
        with pytest.raises(BlockingIOError):
            server.accept()
