from pathlib import Path

import pytest

from otif.records.errors import UsageError
from otif.video.live.address import Address, looks_like_address


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("rtsp://admin:secret@camera:554/main", "rtsp://camera:554"),
        ("RTSP://admin:se@cret@[::1]:554/main", "rtsp://[::1]:554"),
        ("rtsp://camera/user=admin_password=secret_channel=1.sdp", "rtsp://camera"),
        ("https://camera?token=secret", "https://camera"),
        ("http://secret@camera/#secret", "http://camera"),
        ("rtsp://admin:1234/secret@camera/main", "rtsp://..."),
        ("http://camera/?token=a@secret", "http://..."),
        ("rtsp://admin:secret", "rtsp://..."),
    ],
)
def test_only_the_host_is_shown(text, name):
    assert repr(Address(text, {})) == name


@pytest.mark.parametrize(
    "text",
    [
        "ftp://a:secret@camera",
        "admin:secret@camera/main",
        str(Path("rtsp://a:secret@camera")),
        "http://a\nsecret",
    ],
)
def test_a_mistaken_address_is_refused_without_being_quoted(text):
    assert looks_like_address(text)
    with pytest.raises(UsageError) as raised:
        Address(text, {})
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "text",
    ["a.mp4", "/video/12:30:00.mp4", "12:30:00.mp4", r"C:\video\a@b.mp4", "C:/video/a@b.mp4", "a@b/c.mp4"],
)
def test_paths_are_not_addresses(text):
    assert not looks_like_address(text)
