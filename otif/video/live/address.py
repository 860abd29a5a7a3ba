"""Opens an RTSP or HTTP address, and keeps all but its host out of every message."""

import re
import ssl
import warnings
from collections.abc import Mapping

import av
from av.container import InputContainer

from otif.records.errors import UsageError
from otif.video.container import DECODER_LIMITS
from otif.video.live.hls import open_hls

# The lists keep a playlist or a session description from naming local files.
_WEB = {
    "protocol_whitelist": "http,https,httpproxy,tcp,tls,crypto",
    "reconnect": "1",
    "reconnect_delay_max": "1",
}
_RTSP = {"protocol_whitelist": "tcp,tls,udp,rtp", "rtsp_transport": "tcp", "allowed_media_types": "video"}
_OPTIONS = {"http": _WEB, "https": _WEB, "rtsp": _RTSP, "rtsps": _RTSP}
# Pieces have their own rate measured, so FFmpeg need not wait for frames to do that.
_QUICK_START = {"fpsprobesize": "0"}
# A live playlist is silent for a segment at a time, and its older segments may have been read already.
_PLAYLIST_TIMEOUT_S = 30.0
_NEWEST_SEGMENT = {"live_start_index": "-1"}


def looks_like_address(text: str) -> bool:
    """Also one that is mistyped or was made a `Path`, which a message about a missing file would quote."""
    return bool(re.search(r"^\s*[A-Za-z][\w+.-]+:[/\\]|://|^(?![A-Za-z]:/)[^/\\]+:[^\\]*@", text))


class Address:
    """Cameras take passwords in the user part, the path and the query alike, so only the host is ever shown."""

    def __init__(self, text: str, options: Mapping[str, str]) -> None:
        scheme, _, rest = text.strip().partition("://")
        scheme = scheme.lower()
        if scheme not in _OPTIONS or not rest or not rest.isprintable():
            raise UsageError(f"An address is a string that starts with one of {'://, '.join(_OPTIONS)}://.")
        self._text, self._options = (
            f"{scheme}://{rest}",
            _OPTIONS[scheme] | _QUICK_START | _NEWEST_SEGMENT | _tls() | dict(options),
        )
        self.is_rtsp = _OPTIONS[scheme] is _RTSP
        # An @ further on means a password with a / in it, and then there is no telling which part is the host.
        host = re.fullmatch(r"(?:[^/?#]*@)?([\w.-]+|\[[\da-fA-F:.]+\])(:\d+)?(?:[/?#][^@]*)?", rest)
        self.name = f"{scheme}://{host[1] + (host[2] or '') if host else '...'}"

    def __repr__(self) -> str:
        return self.name

    def open(self, timeout_s: float) -> InputContainer:
        """Its errors quote the address, so show only their `strerror`."""
        # Which options apply depends on the response, and the warning prints their values, which may be secrets.
        # The filter is set on each call because `catch_warnings` is not thread-safe and programs reset filters.
        warnings.filterwarnings("ignore", category=av.UnusedOptionWarning, module=r"otif\.video\.live\.")
        if ".m3u8" in self._text:
            timeout_s = max(timeout_s, _PLAYLIST_TIMEOUT_S)
            if self._text.startswith("https:"):
                return open_hls(self._text, self._options, timeout_s)
        return av.open(
            self._text,
            "r",
            options=DECODER_LIMITS,
            container_options=self._options,
            timeout=timeout_s,
        )


def _tls() -> dict[str, str]:
    """Verify against Python's CA file: the path that PyAV's FFmpeg uses by default is missing on Debian."""
    authorities = ssl.get_default_verify_paths().cafile
    return {"tls_verify": "1"} | ({"ca_file": authorities} if authorities else {})
