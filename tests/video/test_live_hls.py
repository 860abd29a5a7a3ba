"""HLS over HTTPS, from servers on loopback with their own certificate authorities."""

import base64
import shutil
import ssl
import subprocess
import threading
import warnings
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import av
import pytest
import trustme

from otif.video.container import demux
from otif.video.live.address import Address
from tests.streams import crossing_clip, serving

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")

FRAME_COUNT, SEGMENT_FRAME_COUNT = 200, 50


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return crossing_clip(tmp_path_factory.mktemp("clip") / "clip.mp4")


@pytest.fixture
def write_playlist(clip, tmp_path):
    def write(*arguments):
        command = ["ffmpeg", "-v", "error", "-i", clip, "-c", "copy", "-hls_time", "2", "-hls_list_size", "0"]
        subprocess.run([*command, *arguments, "index.m3u8"], cwd=tmp_path, check=True)
        return tmp_path / "index.m3u8"

    return write


@pytest.fixture
def start_server(tmp_path):
    """Each server has its own CA, and serves `tmp_path` under /video/. Other paths redirect to the playlist."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/video/"):
                return self.respond(302, Location="/video/index.m3u8")
            if self.server.authorization not in (None, self.headers["Authorization"]):
                return self.respond(401, **{"WWW-Authenticate": 'Basic realm="camera"'})
            path = tmp_path / self.path.removeprefix("/video/").partition("?")[0]
            if not path.exists():
                return self.respond(404)
            body = path.read_bytes()
            first, last = (self.headers["Range"] or "bytes=0-").removeprefix("bytes=").split("-")
            first, last = int(first), int(last or len(body) - 1)
            self.respond(
                206, body[first : last + 1], **{"Content-Range": f"bytes {first}-{last}/{len(body)}"}
            )

        def respond(self, status, body=b"", **headers):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            with suppress(OSError):
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    def start(credentials=None):
        authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.authorization = credentials and f"Basic {base64.b64encode(credentials.encode()).decode()}"
        server.origin = f"https://{f'{credentials}@' if credentials else ''}127.0.0.1:{server.server_port}"
        server.url = f"{server.origin}/video/index.m3u8"
        server.options = {"ca_file": stack.enter_context(authority.cert_pem.tempfile())}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


def count_frames(url, options):
    with Address(url, options).open(5) as container:
        return sum(1 for _ in container.decode(video=0))


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        ("-hls_segment_type", "fmp4"),
        ("-hls_flags", "single_file"),
        ("-hls_enc", "1", "-hls_enc_key", "0123456789abcdef"),
    ],
    ids=["mpegts", "fmp4", "byte-ranges", "aes-128"],
)
def test_ca_file_applies_to_segments(write_playlist, start_server, arguments):
    write_playlist(*arguments)
    server = start_server()
    assert count_frames(server.url, server.options) == FRAME_COUNT


def test_the_default_ca_file_applies_to_nested_playlists(write_playlist, start_server, monkeypatch):
    write_playlist("-master_pl_name", "master.m3u8", "-b:v", "100k")
    server = start_server()
    monkeypatch.setenv("SSL_CERT_FILE", server.options["ca_file"])
    assert count_frames(f"{server.origin}/video/master.m3u8", {}) == FRAME_COUNT


def test_an_untrusted_playlist_is_read_only_without_verification(write_playlist, start_server):
    write_playlist()
    url = f"{start_server().origin}/redirect.m3u8"
    with pytest.raises(av.FFmpegError):
        count_frames(url, {})
    assert count_frames(url, {"tls_verify": "0"}) == FRAME_COUNT


def test_segments_from_an_untrusted_server_are_refused(write_playlist, start_server, capfd):
    server, segment_server = start_server(), start_server()
    write_playlist("-hls_base_url", f"{segment_server.origin}/video/")
    with pytest.raises(av.FFmpegError):
        count_frames(server.url, server.options)
    assert count_frames(server.url, {"tls_verify": "0"}) == FRAME_COUNT
    assert capfd.readouterr() == ("", "")


def test_a_playlist_cannot_name_local_files(write_playlist, start_server, tmp_path):
    write_playlist("-hls_base_url", f"{tmp_path.as_uri()}/")
    server = start_server()
    with pytest.raises(av.FFmpegError):
        count_frames(server.url, server.options)


def test_credentials_apply_to_segments_after_a_redirect(write_playlist, start_server):
    write_playlist()
    server = start_server("viewer:secret")
    assert count_frames(f"{server.origin}/redirect.m3u8", server.options) == FRAME_COUNT
    with pytest.raises(av.HTTPUnauthorizedError):
        count_frames(server.url.replace("secret", "wrong"), server.options)


def test_a_missing_segment_is_skipped(write_playlist, start_server, capfd):
    write_playlist().with_name("index2.ts").unlink()
    server = start_server()
    assert count_frames(server.url, server.options) == FRAME_COUNT - SEGMENT_FRAME_COUNT
    assert capfd.readouterr() == ("", "")


def test_a_live_playlist_is_reloaded_until_it_disappears(write_playlist, start_server, capfd):
    playlist, server = write_playlist("-hls_flags", "omit_endlist"), start_server()
    complete_text = playlist.read_text()
    playlist.write_text(complete_text.partition("index2.ts\n")[0] + "index2.ts\n")
    with Address(server.url, server.options).open(5) as container:
        playlist.write_text(complete_text)
        packets = demux(container, container.streams.video[0])
        assert len(list(islice(packets, SEGMENT_FRAME_COUNT + 1))) == SEGMENT_FRAME_COUNT + 1
        playlist.unlink()
        assert len(list(packets)) == SEGMENT_FRAME_COUNT - 1
    assert capfd.readouterr() == ("", "")


def test_unused_options_are_not_printed(clip, write_playlist, start_server):
    write_playlist()
    hls_server = start_server()
    with serving(clip.read_bytes()) as file_server, warnings.catch_warnings(record=True) as caught:
        for url in (file_server.address, hls_server.url):
            warnings.simplefilter("always")
            assert count_frames(url, {**hls_server.options, "unknown_option": "secret"}) == FRAME_COUNT
    assert [warning for warning in caught if warning.category is av.UnusedOptionWarning] == []
