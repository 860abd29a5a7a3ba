import wave

import pytest
from PIL import Image

from otif.records.errors import UsageError, VideoError
from otif.video.files import find_videos
from otif.video.probe import probe
from tests.clips import write_numbered


def test_a_folder_gives_its_videos_in_order_and_each_file_once(tmp_path):
    for name in ("b.MP4", "a.dav", "day/c.mkv", "notes.txt", "._b.MP4", ".trash/d.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = find_videos([tmp_path, tmp_path / "day" / ".." / "a.dav"])
    assert [path.relative_to(tmp_path).as_posix() for path in found] == ["a.dav", "b.MP4", "day/c.mkv"]


def test_linked_folders_are_read_once_and_a_runs_own_videos_not_at_all(tmp_path):
    for name in ("in/day1/a.mp4", "disk2/b.mp4", "beside/c.mp4", "in/run/counts.mp4"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for name in ("manifest.json", "tracks.parquet"):
        (tmp_path / "in" / "run" / name).touch()
    for link, target in {
        "in/day2": "disk2",
        "in/current": "in/day1",
        "in/up": "",
        "disk2/again": "disk2",
    }.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert find_videos(tmp_path / "in") == [tmp_path / "in/day1/a.mp4", tmp_path / "in/day2/b.mp4"]


@pytest.mark.parametrize("as_given", [str, lambda path: path.as_uri()], ids=["path", "address"])
def test_a_large_file_of_an_unknown_kind_is_not_passed_over_in_silence(tmp_path, caplog, as_given):
    for name, byte_count in {"a.mp4": 1, "b.g64": 50 << 20, "notes.txt": 100}.items():
        with (tmp_path / name).open("wb") as file:
            file.truncate(byte_count)
    assert len(find_videos(as_given(tmp_path))) == 1
    assert ["b.g64 has no video's suffix;" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("address", ["rtsp://host/user=a&password=secret", "rtsp://a:secret?s@host/main"])
def test_a_stream_is_refused_without_its_password(address):
    with pytest.raises(UsageError, match="Extractor") as refusal:
        find_videos(address)
    assert "secret" not in str(refusal.value)


def test_a_folder_without_video_says_so(tmp_path):
    with pytest.raises(VideoError, match="holds no video files"):
        find_videos(tmp_path)


def _sound(path):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(16000))


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("absent.mp4", lambda path: None, "does not exist"),
        ("empty.mp4", lambda path: path.touch(), "is empty"),
        ("text.mp4", lambda path: path.write_text("hello\n" * 500), "is not a video"),
        ("notes.txt", lambda path: path.write_text("hello\n" * 500), "is not a video"),
        ("photo.jpg", lambda path: Image.new("RGB", (64, 64)).save(path), "is not a video"),
        ("photo.png", lambda path: Image.new("RGB", (64, 64)).save(path), "is not a video"),
        ("sound.wav", _sound, "holds no video stream"),
    ],
)
def test_what_is_not_video_is_named_with_the_cause(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(VideoError, match=f"{name} {cause}"):
        probe(tmp_path / name)


@pytest.mark.parametrize("name", ["cam 12:30:00.mp4", "straße 100%d.mp4", "-dash.mp4"])
def test_any_file_name_is_a_file_name(tmp_path, monkeypatch, name):
    write_numbered(tmp_path / "clip.mp4", 3).rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert probe(find_videos(name)[0]).codec == "h264"
