import shutil
import subprocess
import sys
from datetime import datetime

import av
import numpy as np
import pytest

import otif
from otif.pipeline import archive, whole_tracks
from otif.records.intervals import total_s
from otif.records.sampling import IdleRule, Sampling
from otif.records.setting import Setting
from otif.simulate.drawing import write_video
from otif.simulate.traffic import simulate_traffic
from otif.store.plan import Findings, Plan, Trial
from otif.store.run import read_plans
from tests.segments import START, record, write_part

L = otif.Line("L", (100, 120), (220, 120))


@pytest.fixture(scope="module")
def traffic(tmp_path_factory):
    path, traffic = tmp_path_factory.mktemp("traffic") / "whole.mp4", simulate_traffic(16, seed=3)
    write_video(traffic, path, options={"g": "25", "sc_threshold": "0", "preset": "ultrafast"})
    return path, traffic.lines


def crossings(tracks, lines):
    events = tracks.events(lines).to_pylist()
    return sorted((e["line"], e["class"], e["direction"], e["timeline_s"]) for e in events)


def test_split_into_files_a_clip_gives_the_same_tracks_and_crossings(extract, traffic, tmp_path):
    video, lines = traffic
    whole, split = extract(video), extract(record(video, tmp_path, (0, 5), (5, 6), (6, 11), (11, 16)))
    expected, found = crossings(whole, lines), crossings(split, lines)
    assert len(expected) > 5
    assert [row[:3] for row in found] == [row[:3] for row in expected]
    assert [row[3] for row in found] == pytest.approx([row[3] for row in expected], abs=0.1)
    assert len(split) == len(whole)
    for row in split.table().to_pylist():
        assert (row["camera"], row["time_s"]) == ("cam", pytest.approx(row["frame"] / 25))
        assert 0 <= row["frame"] < split.manifest.inputs[row["input"]].frame_count


def test_an_hour_between_files_is_a_reset_and_a_hole(extract, one_car, tmp_path):
    tracks = extract(record(one_car, tmp_path, (0, 5), (5, 10), late_s=3600))
    assert (len(tracks), len(tracks.events(L))) == (2, 0)
    assert [(entry.offset_s, entry.covered_s) for entry in tracks.manifest.inputs] == [
        (0, ((0, 5),)),
        (3605, ((0, 5),)),
    ]
    assert tracks.manifest.inputs[1].clock == datetime(2023, 5, 24, 8, 0, 5)


def test_overlapping_recordings_count_once(extract, one_car, tmp_path):
    tracks = extract(record(one_car, tmp_path, (0, 7), (3, 10), (4, 6)))
    assert (len(tracks), len(tracks.events(L)), tracks.manifest.covered_s) == (1, 1, pytest.approx(10))
    assert [total_s(entry.repeated_s) for entry in tracks.manifest.inputs] == pytest.approx([0, 4, 2])
    assert tracks.points(1).frame.min() == 100


def test_three_sites_with_the_same_clocks_stay_three(extract, one_car, tmp_path):
    for site in ("east", "north", "west"):
        record(one_car, tmp_path / site, (4, 5), (5, 7))
    assert extract(tmp_path).events(L)["camera"].to_pylist() == ["east/cam", "north/cam", "west/cam"]


def test_what_the_user_said_of_the_clock_holds_while_the_run_grows(
    extract, one_car, tmp_path, detected_spans
):
    write_part(one_car, tmp_path / "in" / "part9.mp4", 3, 5)
    extract(tmp_path / "in", tmp_path / "run", camera="gate", start=START, timezone="Europe/Berlin")
    write_part(one_car, tmp_path / "in" / "part10.mp4", 5, 7)
    tracks = extract(tmp_path / "in", tmp_path / "run")
    assert (len(tracks), len(tracks.events(L)), len(detected_spans)) == (1, 1, 2)
    assert tracks.manifest.inputs[1].clock.isoformat() == "2023-05-24T07:00:02+02:00"


def test_a_raw_stream_is_timed_by_the_rate_in_its_name(extract, one_car, tmp_path):
    for name, part in (("07-00-00", (0, 4)), ("07-00-05", (4, 10))):
        write_part(one_car, tmp_path / f"OTCamera01_FR20_2023-05-24_{name}.h264", *part)
    tracks = extract(tmp_path)
    assert len(tracks) == 1
    assert tracks.events(L)["timeline_s"].to_pylist() == [pytest.approx(125 / 20, abs=0.15)]


@pytest.mark.usefixtures("short_spans")
def test_tracks_that_wait_on_disk_come_out_whole(extract, one_car, monkeypatch):
    expected = extract(one_car).table()
    monkeypatch.setattr(archive, "HOLD_S", 1.0)
    assert extract(one_car).table() == expected
    monkeypatch.setattr(whole_tracks, "MAX_POINTS", 20)
    cut = extract(one_car)
    assert (len(cut.table()), len(cut.events(L))) == (len(expected) + len(cut) - 1, 1)
    assert len(cut) > 1


def plan_of(setting, classes, frame_size):
    curve = [Trial(setting=setting, cost=1, accuracy=1)]
    findings = Findings(
        classes=classes, frame_size=frame_size, curve=curve, chosen=0, max_loss=0, events=0, machine={}
    )
    return Plan(findings, {})


@pytest.fixture
def tuned_for(monkeypatch, detector_file):
    """The files that tuning was asked about. It pays for two or more of the east, with a gap of 10."""
    asked = []

    def plan_if_it_pays(clips, classes, base, device, load):
        asked.append([clip.video.name.split("/")[-2] for clip in clips])
        setting = Setting(detector=str(detector_file), sampling=Sampling(gap_frames=10))
        return plan_of(setting, classes, (320, 240)) if asked[-1][:2] == ["east", "east"] else None

    monkeypatch.setattr("otif.api.tune.plan_if_it_pays", plan_if_it_pays)
    return asked


def test_each_camera_is_tuned_once_and_keeps_its_plan(extract, one_car, tmp_path, tuned_for):
    def interrupt(done_s, total_s):
        raise KeyboardInterrupt

    videos, run = tmp_path / "videos", tmp_path / "run"
    record(one_car, videos / "east", (2, 4), (4, 6))
    with pytest.raises(KeyboardInterrupt):
        extract(videos, run, plan="auto", progress=interrupt)
    extract(videos, run, plan="auto")
    record(one_car, videos / "east", (6, 8))
    record(one_car, videos / "west", (4, 6))
    with pytest.raises(KeyboardInterrupt):
        extract(videos, run, plan="auto", progress=interrupt)
    tracks = extract(videos, run, plan="auto")
    assert tuned_for == [["east", "east"], ["west"]]
    assert [entry.frames_looked_at for entry in tracks.manifest.inputs] == [6, 6, 6, 11]
    assert list(read_plans(run)) == ["east/cam"]
    with pytest.raises(otif.OtifError, match="--overwrite"):
        extract(videos, run, plan="none")
    assert not extract(videos, run, plan="none", overwrite=True).manifest.plans
    assert not list((run / "plans").iterdir())


def test_a_camera_gains_a_plan_as_it_grows_and_its_older_files_stay_as_they_were(
    extract, one_car, tmp_path, tuned_for, detected_spans, caplog
):
    videos, run = tmp_path / "east", tmp_path / "run"
    before = extract(record(one_car, videos, (2, 4)), run, plan="auto").table()
    record(one_car, videos, (0, 2), (4, 6), (6, 8))
    for _ in range(2):
        tracks = extract(videos, run, plan="auto")
        assert [
            (entry.before_plan, entry.frames_looked_at, entry.offset_s) for entry in tracks.manifest.inputs
        ] == [
            (False, 6, 0),
            (True, 11, 2),
            (False, 6, 4),
            (False, 6, 6),
        ]
    assert (list(map(len, tuned_for)), len(detected_spans), len(tracks.events(L))) == ([1, 4], 4, 1)
    assert [row["left"] for row in tracks.table().to_pylist() if row["input"] == 1] == before[
        "left"
    ].to_pylist()
    assert caplog.text.count("is for the new files") == 1


def test_a_plan_reads_its_camera_at_another_resolution(extract, one_car, detector_file):
    def plan(frame_size):
        idle = IdleRule(still_bytes=1e6, margin_bytes=1e6, keyframe_bytes=1)
        setting = Setting(detector=str(detector_file), resolution=(320, 256), sampling=Sampling(idle=idle))
        return plan_of(setting, ["car"], frame_size)

    assert len(extract(one_car, plan=plan((640, 480))).events(L)) == 1
    with pytest.raises(otif.UsageError, match="tuned for a 640x360 camera"):
        extract(one_car, plan=plan((640, 360)))


def write_place(path, seed):
    """Two seconds of a still picture of blocks."""
    path.parent.mkdir(exist_ok=True)
    picture = np.random.default_rng(seed).integers(256, size=(12, 16, 1), dtype=np.uint8)
    picture = picture.repeat(20, 0).repeat(20, 1).repeat(3, 2)
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", 25, {"preset": "ultrafast"}, width=320, height=240)
        for frame in [*(av.VideoFrame.from_ndarray(picture) for _ in range(50)), None]:
            file.mux(stream.encode(frame))


def test_numbered_files_of_one_place_are_tuned_once(extract, tmp_path, tuned_for):
    videos, run = tmp_path / "east", tmp_path / "run"
    for number, place in enumerate([0, 0, 1, 0], 1):
        write_place(videos / f"part{number}.mp4", place)
    extract(videos, run, plan="auto")
    write_place(videos / "part5.mp4", 0)
    plans = extract(videos, run, plan="auto").manifest.plans
    assert sorted(map(len, tuned_for)) == [1, 3]
    assert (sorted(plans), len(set(plans.values()))) == (["part1", "part2", "part4", "part5"], 1)


@pytest.mark.parametrize("options", [{"gap": 5}, {"resolution": "320x240"}], ids=str)
def test_a_gap_or_a_resolution_is_not_tuned_over(extract, one_car, tuned_for, options):
    extract(one_car, plan="auto", until_s=1, **options)
    assert not tuned_for


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace, which also sees what native code opens")
def test_a_run_with_cached_models_opens_no_network_connection(extract, one_car, detector_file, tmp_path):
    extract(one_car, until_s=1)
    command = [
        sys.executable,
        "-m",
        "otif",
        "extract",
        one_car,
        "-o",
        tmp_path / "run",
        "--detector",
        detector_file,
    ]
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto,sendmsg,sendmmsg",
        "-o",
        tmp_path / "calls",
    ]
    subprocess.run([*trace, *command, "--device", "cpu"], check=True, capture_output=True)
    calls = (tmp_path / "calls").read_text()
    assert "exited with 0" in calls
    assert "AF_INET" not in calls
