import json
import shutil
import subprocess
import sys
from dataclasses import replace

import av
import numpy as np
import pyarrow.parquet as pq
import pytest

import otif
from otif.evaluate.tracks import idf1
from otif.query.interpolate import every_frame
from otif.records.classes import ROAD_USERS
from otif.records.points import TrackPoints
from otif.runtime.device import choose_device
from otif.simulate.drawing import write_video
from tests.handmade import track_through
from tests.scoring import assert_same_crossings

L = otif.Line("L", (100, 120), (220, 120))
CAR, TRUCK = ROAD_USERS.index("car"), ROAD_USERS.index("truck")


def test_a_simulated_junction_gives_its_true_tracks_and_crossings(junction, junction_run):
    assert_same_crossings(junction_run, junction.traffic)
    assert idf1(every_frame(junction_run.points()), junction.traffic.points) > 0.95


def test_the_manifest_records_what_was_done(junction, junction_run):
    manifest = json.loads((junction_run.path / "manifest.json").read_text())
    (entry,) = manifest["inputs"]
    assert (manifest["format"], manifest["version"], manifest["complete"]) == ("otif-run", 1, True)
    assert manifest["engine"]["runtime"] == choose_device().runtime.name
    assert manifest["job"]["setting"]["sampling"]["gap_s"] == 0.2
    assert entry["path"] == str(junction.video)
    assert (entry["frame_count"], entry["frames_looked_at"]) == (750, 151)
    assert (entry["covered_s"], entry["missing_s"]) == ([[0, pytest.approx(30)]], [])
    assert entry["decoders"] == [choose_device().readers[0].name]
    table = pq.read_table(junction_run.path / "tracks.parquet")
    assert sorted(set(table["track"].to_pylist())) == list(range(1, len(junction_run) + 1))
    assert otif.open(junction_run.path).table().to_pylist() == table.to_pylist()


@pytest.mark.parametrize(
    "options", [{"gap": 1}, {"gap": 8}, {"from_s": 3, "until_s": 7}, {"resolution": "500x282"}], ids=str
)
def test_frames_and_times_are_the_sources_under_any_sampling(extract, one_car, options):
    tracks = extract(one_car, **options)
    (event,) = tracks.events(L).to_pylist()
    assert (event["class"], event["direction"]) == ("car", "forward")
    assert event["frame"] == pytest.approx(125, abs=3)
    assert event["time_s"] == pytest.approx(5, abs=0.12)
    points = tracks.points()
    assert points.time_s == pytest.approx(points.frame / 25)
    assert options.get("from_s", 0) == points.time_s.min() < points.time_s.max() < options.get("until_s", 10)
    assert np.median(np.diff(points.frame)) == options.get("gap", 5)


def test_spans_and_threads_change_nothing(extract, junction, monkeypatch, request):
    whole = extract(junction.video).table()
    request.getfixturevalue("short_spans")
    monkeypatch.setattr(
        "otif.api.extract.choose_device", lambda name: replace(choose_device(name), parallel_spans=3)
    )
    assert extract(junction.video).table().to_pylist() == whole.to_pylist()


def test_asking_for_one_class_does_not_relabel_the_others(extract, tmp_path):
    ys = np.linspace(40, 200, 50)
    both = [track_through(130, ys, label=CAR), track_through(200, ys, track=1, label=TRUCK)]
    write_video(TrackPoints.concatenate(both), tmp_path / "two.mp4")
    counts = extract(tmp_path / "two.mp4", classes=[" Truck"]).counts(L).to_pylist()
    assert [(row["class"], row["direction"], row["count"]) for row in counts] == [
        ("truck", "forward", 1),
        ("truck", "backward", 0),
    ]


def test_tracks_do_not_leak_from_one_video_to_the_next(extract, tmp_path):
    write_video(track_through(160, np.linspace(40, 110, 40), label=CAR), tmp_path / "a.mp4")
    write_video(track_through(160, np.linspace(130, 200, 40), label=CAR), tmp_path / "b.mp4", size=(400, 240))
    tracks = extract(tmp_path)
    assert (len(tracks), len(tracks.events(L))) == (2, 0)
    tracks.export(tmp_path / "mot")
    assert sorted(path.name for path in (tmp_path / "mot").iterdir()) == ["0-a.txt", "1-b.txt"]


def test_a_video_with_nothing_in_it_counts_zero(extract, one_car, tmp_path):
    tracks = extract(one_car, classes=["bus"], until_s=1)
    assert (len(tracks), len(tracks.table())) == (0, 0)
    assert tracks.counts(L)["count"].to_pylist() == [0, 0]
    tracks.export(tmp_path / "none.txt")
    assert (tmp_path / "none.txt").read_text() == ""


def test_a_bad_file_does_not_stop_a_folder(extract, one_car, tmp_path):
    for name in ("a.mp4", "c.mp4"):
        shutil.copy(one_car, tmp_path / name)
    (tmp_path / "b.mp4").touch()
    tracks = extract(tmp_path)
    assert tracks.events(L)["file"].to_pylist() == [str(tmp_path / "a.mp4"), str(tmp_path / "c.mp4")]
    assert tracks.unreadable == {str(tmp_path / "b.mp4"): f"{tmp_path / 'b.mp4'} is empty."}


def _packet_offsets(path):
    with av.open(str(path)) as container:
        return [packet.pos for packet in container.demux(video=0) if packet.size]


def test_damage_is_missing_coverage_and_the_rest_is_read(extract, one_car, tmp_path):
    content, offsets = bytearray(one_car.read_bytes()), _packet_offsets(one_car)
    content[offsets[30] : offsets[45]] = bytes(offsets[45] - offsets[30])
    (tmp_path / "damaged.mp4").write_bytes(content)
    tracks = extract(tmp_path / "damaged.mp4")
    (entry,) = tracks.manifest.inputs
    assert 1 <= entry.missing_s[0][0] < entry.missing_s[-1][1] <= 2
    assert entry.covered_s[-1][1] == pytest.approx(10)
    assert len(tracks.events(L)) == 1


def _remuxed(video, path):
    with (
        av.open(str(video)) as source,
        av.open(str(path), "w", container_options={"movflags": "faststart"}) as copy,
    ):
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux(video=0)):
            packet.stream = stream
            copy.mux(packet)
    return path


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv"])
def test_a_file_cut_short_names_its_lost_tail(extract, one_car, tmp_path, name):
    path = _remuxed(one_car, tmp_path / name)
    path.write_bytes(path.read_bytes()[: _packet_offsets(path)[175] + 10])
    tracks = extract(path)
    assert tracks.manifest.inputs[0].missing_s == (pytest.approx((7, 10), abs=0.25),)
    assert len(tracks.events(L)) == 1


def test_packets_lost_from_a_transport_stream_spoil_the_rest_of_their_group(extract, one_car, tmp_path):
    path = _remuxed(one_car, tmp_path / "lossy.ts")
    content, offsets = path.read_bytes(), _packet_offsets(path)
    path.write_bytes(content[: offsets[55]] + content[offsets[59] :])
    (missing_s,) = extract(path).manifest.inputs[0].missing_s
    assert 1.6 <= missing_s[0] <= 2.6
    assert missing_s[1] == pytest.approx(3)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_unicode_is_recorded(extract, one_car, tmp_path):
    shutil.copy(one_car, tmp_path / "caf\udce9.mp4")
    assert extract(tmp_path).events(L)["file"].to_pylist() == [f"{tmp_path}/caf\\udce9.mp4"]


@pytest.mark.parametrize("line", ["L=1000,1200,2200,1200", "L=0.3,0.5,0.7,0.5", "L=10,-9,90,-9"])
def test_a_line_off_the_picture_is_refused(junction_run, line):
    with pytest.raises(otif.UsageError, match="not on the 640x360 picture"):
        junction_run.counts(line)


def test_progress_rises_to_the_whole_range(extract, one_car):
    heard = []
    extract(one_car, from_s=2, progress=lambda *report: heard.append(report))
    assert heard == sorted(heard)
    assert heard[-1] == pytest.approx((8, 8))


def test_a_run_of_a_newer_format_says_so(junction_run, tmp_path):
    manifest = json.loads((junction_run.path / "manifest.json").read_text())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"version": 2}))
    with pytest.raises(otif.OtifError, match="newer otif"):
        otif.open(tmp_path)


def test_a_second_start_is_silent_and_compiles_and_exports_nothing(extract, one_car, detector_file):
    extract(one_car, until_s=1)
    script = f"""
import sys, otif
from otif.runtime.openvino import ov
ov.Core.compile_model = None
assert len(otif.extract({str(one_car)!r}, detector={str(detector_file)!r}, until_s=1, device="cpu")) == 1
assert not {{"torch", "transformers", "pandas", "onnx", "numba", "huggingface_hub"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_scene_stays_with_its_video_when_a_run_is_replaced(extract, one_car, tmp_path):
    run, scene = tmp_path / "run", 'time_zone = "Europe/Oslo"'
    (other := tmp_path / "elsewhere.mp4").write_bytes(one_car.read_bytes())
    extract(one_car, run, until_s=1)
    (run / "scene.toml").write_text(scene)
    assert extract(one_car, run, until_s=2, overwrite=True).scene().time_zone == "Europe/Oslo"
    assert extract(other, run, until_s=2, overwrite=True).scene().time_zone is None
    assert [file.read_text() for file in run.glob("scene-*.toml")] == [scene]
