"""Opens an HLS playlist over HTTPS, with the same TLS options for every request.

FFmpeg passes neither `ca_file` nor `tls_verify` on to the requests for segments, keys and nested playlists. It
verifies those against a compiled-in path, which on Linux exists only in Red Hat's distributions.
"""

import io
import ssl
from collections.abc import Generator, Mapping
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

import av
from av.container import InputContainer

from otif.video.container import DECODER_LIMITS

_CHUNK_BYTES = 1 << 16


def open_hls(url: str, options: Mapping[str, str], timeout_s: float) -> InputContainer:
    """Open the playlist at `url`. The FFmpeg `options` apply to the demuxer and to each request."""
    errors: list[av.FFmpegError] = []

    def download(resource_url: str, request_options: dict[str, str]) -> Generator[bytes]:
        # The `data` demuxer returns the response body as it is, so FFmpeg still handles authentication,
        # byte ranges, decryption and `protocol_whitelist`.
        all_options = {**options, **request_options, "raw_packet_size": str(_CHUNK_BYTES)}
        try:
            with av.open(resource_url, "r", "data", container_options=all_options, timeout=timeout_s) as body:
                yield from map(bytes, body.demux())
        except av.FFmpegError as error:
            # PyAV may print an exception from a callback, URL included. The demuxer sees a short body instead.
            errors[:] = [error]

    try:
        return av.open(
            _resolve_redirects(url, options, timeout_s),
            "r",
            "hls",
            options=DECODER_LIMITS,
            # The demuxer aborts the process if it reuses a connection that FFmpeg did not open.
            container_options={**options, "http_persistent": "0", "http_multiple": "0"},
            timeout=timeout_s,
            io_open=lambda resource_url, _, request_options: _ChunkReader(
                download(resource_url, request_options)
            ),
        )
    except av.FFmpegError as error:
        raise errors[0] if errors else error from None


def _resolve_redirects(url: str, options: Mapping[str, str], timeout_s: float) -> str:
    """Return the URL that `url` redirects to, which is the base of the playlist's relative URLs.

    The demuxer cannot see a redirect that `io_open` follows. Errors are left for its own request to report.
    """
    try:
        parts = urlsplit(url)
        anonymous_url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        context = ssl.create_default_context(cafile=options.get("ca_file"))
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # As FFmpeg; cameras' certificates often fail it.
        if options.get("tls_verify") == "0":
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        response = urlopen(anonymous_url, timeout=timeout_s, context=context)
    except HTTPError as error:
        response = error
    except (OSError, ValueError, HTTPException):
        return url
    with response:
        final_parts = urlsplit(response.url)
    is_same_origin = final_parts[:2] == urlsplit(anonymous_url)[:2]
    return (final_parts._replace(netloc=parts.netloc) if is_same_origin else final_parts).geturl()


class _ChunkReader:
    """A file object that reads from a generator of chunks, so that a segment is never in memory at once."""

    def __init__(self, chunks: Generator[bytes]) -> None:
        self._chunks, self._buffer = chunks, io.BytesIO()

    def read(self, size: int) -> bytes:
        if data := self._buffer.read(size):
            return data
        self._buffer = io.BytesIO(next(self._chunks, b""))
        return self._buffer.read(size)

    def close(self) -> None:
        self._chunks.close()
