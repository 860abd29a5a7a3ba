import gzip
import time
from types import SimpleNamespace

import pytest
from pyarrow.fs import FileSystem

import otif
from otif.store import lease
from otif.store.folder import as_folder
from tests.segments import record

L = otif.Line("L", (100, 120), (220, 120))


@pytest.fixture(scope="module")
def address():
    """Of a path in a bucket, on a mock of S3 that listens on loopback."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        options = f"region=us-east-1&scheme=http&endpoint_override=127.0.0.1:{server.get_host_and_port()[1]}"
        files, bucket = FileSystem.from_uri(f"s3://key:secret@bucket?{options}&allow_bucket_creation=true")
        files.create_dir(bucket)
        yield lambda path: f"s3://key:secret@bucket/{path}?{options}"
        server.stop()


@pytest.fixture(autouse=True)
def _quick_leases(monkeypatch):
    monkeypatch.setattr(lease, "BEAT_S", 0.2)


def test_videos_and_a_run_in_object_storage(extract, one_car, address, tmp_path, detected_spans):
    first, second = sorted(record(one_car, tmp_path, (3, 5), (5, 7)).iterdir())
    videos = as_folder(address("videos"))
    videos.write(f"main road/{first.name}", first.read_bytes())
    extract(address("videos"), address("run"))
    videos.write(f"main road/{second.name}", second.read_bytes())
    videos.remove(f"main road/{first.name}")
    extract(address("videos"), address("run"))
    assert len(detected_spans) == 2
    tracks = otif.open(address("run"))
    assert tracks.table() == extract(tmp_path).table()
    assert tracks.events(L)["file"][0].as_py().startswith("s3://bucket/videos/main")
    run = as_folder(address("run"))
    assert not any(b"secret" in run.read(name) for name in ("manifest.json", *run.names("detections")))
    assert not any(b"secret" in gzip.decompress(run.read(name)) for name in run.names("indexes"))
    assert "secret" not in str(run)
    assert sorted(run.names()) == ["detections", "indexes", "manifest.json", "tracks.parquet"]
    run.write("scene.toml", b'time_zone = "Europe/Oslo"')
    assert otif.open(address("run")).scene().time_zone == "Europe/Oslo"


def test_a_second_writer_is_refused_but_a_dead_one_is_replaced(tmp_path, monkeypatch):
    folder = as_folder(tmp_path.as_uri())

    def wait_for_a_beat(_):
        """As long as it takes, where a real writer would give the first one up for dead."""
        seen = folder.read(".lease")
        while folder.read(".lease") == seen:
            time.sleep(0.05)

    with folder.locked(), monkeypatch.context() as patch:
        patch.setattr(lease, "time", SimpleNamespace(sleep=wait_for_a_beat))
        with pytest.raises(otif.OtifError, match="Another otif"):
            as_folder(tmp_path.as_uri()).locked().__enter__()
    folder.write(".lease", b"left by a writer that was killed")
    with folder.locked():
        assert b"killed" not in folder.read(".lease")


def test_a_run_at_a_file_address_is_a_run_on_the_disk(extract, one_car, tmp_path):
    extract(one_car.as_uri(), (tmp_path / "run").as_uri(), from_s=4, until_s=6)
    assert len(otif.open(tmp_path / "run").events(L)) == 1
