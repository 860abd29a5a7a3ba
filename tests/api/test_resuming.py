import errno
import random
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from filelock import FileLock

import otif
from otif.pipeline import workers
from otif.records.classes import ROAD_USERS
from otif.simulate.drawing import write_video
from otif.store import files
from otif.store.manifest import Manifest
from tests.handmade import track_through
from tests.kills import extract_killed
from tests.segments import record

L = otif.Line("L", (100, 120), (220, 120))
CAR = ROAD_USERS.index("car")


@pytest.mark.usefixtures("short_spans")
def test_an_interrupted_run_carries_on_where_it_stopped(extract, one_car, tmp_path, detected_spans):
    def interrupt(done_s, total_s):
        if done_s > 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        extract(one_car, tmp_path / "run", progress=interrupt)
    with pytest.raises(otif.OtifError, match="not finished"):
        otif.open(tmp_path / "run")
    resumed = extract(one_car, tmp_path / "run")
    assert sorted(detected_spans) == [0, 2, 4, 6, 8]
    assert resumed.table().to_pylist() == extract(one_car).table().to_pylist()


def test_a_run_grows_by_new_and_changed_files_only(extract, one_car, tmp_path, detected_spans):
    videos = tmp_path / "videos"
    videos.mkdir()
    shutil.copy(one_car, videos / "b.mp4")
    extract(videos, tmp_path / "run")
    shutil.copy(one_car, videos / "a.mp4")
    assert len(extract(videos, tmp_path / "run").events(L)) == len(detected_spans) == 2
    write_video(track_through(20, np.linspace(40, 200, 50), label=CAR), videos / "a.mp4")
    assert len(extract(videos, tmp_path / "run").events(L)) == 1
    assert (len(detected_spans), len(list((tmp_path / "run" / "detections").iterdir()))) == (3, 2)


def test_a_run_keeps_the_tracks_of_files_that_the_recorder_deleted(
    extract, one_car, tmp_path, detected_spans, monkeypatch
):
    expected = extract(record(one_car, tmp_path / "whole", (2, 4), (4, 5), (5, 6), (6, 8)))
    detected_spans.clear()
    videos = record(one_car, tmp_path / "ring" / "2023-05-24", (2, 4))
    monkeypatch.chdir(tmp_path)
    extract("ring", tmp_path / "run")
    monkeypatch.chdir(videos)
    for part in ((4, 5), (5, 6), (6, 8)):
        min(videos.iterdir()).unlink()
        tracks = extract(record(one_car, videos, part).iterdir(), tmp_path / "run")
    assert tracks.table() == expected.table()
    assert (len(tracks.events(L)), len(detected_spans), tracks.unreadable) == (1, 4, {})
    assert len(extract(videos, tmp_path / "run", overwrite=True).manifest.inputs) == 1


@pytest.mark.parametrize(
    ("early", "late", "missing_s"),
    [([(1, 4), (3, 6)], [(5, 8)], ()), ([(0, 3), (2, 5), (4, 7)], [(7, 8), (8, 9), (9, 10)], ((0, 1),))],
)
def test_a_deleted_file_keeps_its_tracks_when_later_files_change_its_overlap(
    extract, one_car, tmp_path, early, late, missing_s
):
    """Whether a second's overlap is the recorder's habit, or the names' rounding, shows only over many files."""
    expected = extract(record(one_car, tmp_path / "whole", *early, *late)).manifest.inputs[1]
    before = extract(videos := record(one_car, tmp_path / "ring", *early), tmp_path / "run")
    assert before.manifest.inputs[1].repeated_s != expected.repeated_s
    for video in list(videos.iterdir()):
        video.unlink()
    for _ in range(2):
        tracks = extract(record(one_car, videos, *late), tmp_path / "run")
        entry = tracks.manifest.inputs[1]
        assert (entry.repeated_s, entry.missing_s, entry.covered_s) == (
            expected.repeated_s,
            missing_s,
            ((1, 3),),
        )
    assert len(tracks.events(L)) == 1


@pytest.mark.parametrize("new_place", ["videos/renamed.mp4", "moved/cam_2023-05-24_07-00-04.mp4"])
def test_a_moved_file_is_not_taken_for_a_deleted_one_and_a_new_one(extract, one_car, tmp_path, new_place):
    extract(videos := record(one_car, tmp_path / "videos", (4, 6)), tmp_path / "run")
    (moved := tmp_path / new_place).parent.mkdir(exist_ok=True)
    min(videos.iterdir()).rename(moved)
    with pytest.raises(otif.OtifError, match="--overwrite"):
        extract(moved.parent, tmp_path / "run")


def test_what_was_deleted_before_it_was_read_is_missing(extract, one_car, tmp_path):
    extract(videos := record(one_car, tmp_path / "videos", (2, 4), (4, 6)), tmp_path / "run")
    shutil.rmtree(tmp_path / "run" / "detections")
    min(videos.iterdir()).unlink()
    lost, kept = extract(videos, tmp_path / "run").manifest.inputs
    assert (lost.missing_s, lost.covered_s, lost.error, kept.covered_s) == (((0, 2),), (), None, ((0, 2),))


def test_a_file_that_went_before_it_was_indexed_is_named_once(extract, one_car, tmp_path, monkeypatch):
    videos, run = record(one_car, tmp_path / "videos", (2, 3), (3, 4), (4, 5)), tmp_path / "run"
    extract(min(videos.iterdir()), run)
    with monkeypatch.context() as patch:
        patch.setattr(workers, "index_frames", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            extract(videos, run)
    (gone := sorted(videos.iterdir())[1]).unlink()
    assert [list(extract(videos, run).unreadable) for _ in range(2)] == [[str(gone.resolve())], []]


def test_progress_leaves_out_what_an_earlier_call_did(extract, one_car, tmp_path):
    videos, heard = record(one_car, tmp_path / "videos", (0, 7)), []
    extract(videos, tmp_path / "run")
    extract(record(one_car, videos, (7, 10)), tmp_path / "run", progress=lambda *both_s: heard.append(both_s))
    assert heard[-1] == pytest.approx((3, 3))


def test_a_finished_run_is_replaced_only_on_request(extract, one_car, tmp_path):
    other = shutil.copy(one_car, tmp_path)
    before = extract(one_car, tmp_path / "run").table()
    for video, options in ((one_car, {"gap": 3}), (one_car, {"classes": ["car"]}), (other, {})):
        with pytest.raises(otif.OtifError, match="--overwrite"):
            extract(video, tmp_path / "run", **options)
    assert otif.open(tmp_path / "run").table() == before
    assert extract(one_car, tmp_path / "run", classes=["bus"], overwrite=True).classes == ("bus",)


def test_a_folder_of_other_files_is_never_written_to(extract, one_car, tmp_path):
    (tmp_path / "manifest.json").write_text("{}")
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "notes.txt").touch()
    for folder in (tmp_path, tmp_path / "other", tmp_path / "manifest.json"):
        with pytest.raises(otif.OtifError):
            extract(one_car, folder, overwrite=True)
    assert (tmp_path / "manifest.json").read_text() == "{}"


def test_a_second_writer_is_refused(extract, one_car, tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(otif.OtifError, match="Another otif"):
        extract(one_car, tmp_path)


def test_kills_at_random_moments_resume_to_the_same_tracks(
    extract, one_car, detector_file, tmp_path, short_spans
):
    expected, draw = extract(one_car).table().to_pylist(), random.Random(0)
    for _ in range(2):
        extract_killed(one_car, tmp_path / "run", detector_file, 2, draw.uniform(0.1, 0.4))
    assert extract(one_car, tmp_path / "run").table().to_pylist() == expected


@pytest.mark.usefixtures("short_spans")
def test_a_failure_at_any_write_of_a_growing_run_leaves_it_true_and_resumable(
    extract, one_car, tmp_path, monkeypatch
):
    videos = tmp_path / "videos"
    videos.mkdir()
    shutil.copy(one_car, videos / "b.mp4")
    before = extract(videos, tmp_path / "first", from_s=4, until_s=6).events(L)
    shutil.copy(one_car, videos / "a.mp4")
    expected, rename = extract(videos, from_s=4, until_s=6).events(L), files.rename
    for allowed in range(6):
        run, left = shutil.copytree(tmp_path / "first", tmp_path / str(allowed)), iter(range(allowed))

        def full_disk(partial, path, left=left):
            if next(left, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            rename(partial, path)

        with monkeypatch.context() as patch:
            patch.setattr(files, "rename", full_disk)
            with pytest.raises(otif.OtifError, match="No space left"):
                extract(videos, run, from_s=4, until_s=6)
        assert not list(run.rglob("*.partial"))
        if Manifest.load(run).complete:
            assert otif.open(run).events(L) == before
        assert extract(videos, run, from_s=4, until_s=6).events(L) == expected


@pytest.mark.usefixtures("short_spans")
def test_what_a_power_cut_damaged_is_made_again(extract, one_car, tmp_path, detected_spans):
    expected = extract(one_car, tmp_path).table().to_pylist()
    emptied, holed, *_ = sorted((tmp_path / "detections").iterdir(), key=Path.read_bytes)
    emptied.write_bytes(b"")
    for path in (holed, *(tmp_path / "indexes").iterdir()):
        content = path.read_bytes()
        path.write_bytes(content[:40] + bytes(200) + content[240:])
    detected_spans.clear()
    assert extract(one_car, tmp_path).table().to_pylist() == expected
    assert len(detected_spans) == 2


def test_a_finished_file_is_not_probed_or_indexed_again(extract, one_car, tmp_path, monkeypatch):
    expected = extract(one_car, tmp_path, from_s=4, until_s=6).table()
    monkeypatch.setattr("otif.video.probe.open_container", None)
    monkeypatch.setattr(workers, "index_frames", None)
    monkeypatch.setattr("otif.pipeline.clip.index_frames", None)
    assert extract(one_car, tmp_path, from_s=4, until_s=6).table() == expected


@pytest.mark.usefixtures("short_spans")
def test_an_interrupted_overwrite_resumes_too(extract, one_car, tmp_path, detected_spans):
    def interrupt(done_s, total_s):
        if done_s > 5:
            raise KeyboardInterrupt

    extract(one_car, tmp_path, until_s=1)
    detected_spans.clear()
    with pytest.raises(KeyboardInterrupt):
        extract(one_car, tmp_path, overwrite=True, progress=interrupt)
    assert len(extract(one_car, tmp_path, overwrite=True).events(L)) == 1
    assert sorted(detected_spans) == [0, 2, 4, 6, 8]
