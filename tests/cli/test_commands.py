import csv
import logging
import socket
import subprocess
import sys

import numpy as np
import pytest

from otif.cli import main


@pytest.fixture
def run_otif(monkeypatch, capfd):
    monkeypatch.setattr(logging.getLogger("otif"), "handlers", [])  # `main` installs a handler.

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["otif", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return (exit.value.code, *capfd.readouterr())

    return run


def line_options(traffic):
    return [f"--line={line.name}={','.join(map(str, (*line.start, *line.end)))}" for line in traffic.lines]


def test_extract_then_count_events_info(run_otif, junction, junction_run, detector_file, tmp_path):
    code, out, err = run_otif(
        "extract", junction.video, "-o", tmp_path, "--plan", "none", "--detector", detector_file
    )
    assert code == 0
    assert out.startswith(f"{len(junction_run)} tracks from 0:00:30 of video")
    assert "x real time" in err
    assert " left" in err

    lines = line_options(junction.traffic)
    counts = list(csv.DictReader(run_otif("count", tmp_path, *lines, "--format", "csv")[1].splitlines()))
    events = list(csv.DictReader(run_otif("events", tmp_path, *lines, "--format", "csv")[1].splitlines()))
    assert len(counts) == len(lines) * 6 * 2
    assert len(events) == len(junction_run.events(junction.traffic.lines)) > 0
    assert list(events[0])[:6] == ["camera", "line", "track", "class", "frame", "time_s"]
    for row in counts:
        same = [e for e in events if all(e[key] == row[key] for key in ("line", "class", "direction"))]
        assert int(row["count"]) == len(same)
    heading = run_otif("count", tmp_path, *lines)[1].split()
    assert heading[:5] == ["camera", "line", "class", "direction", "count"]
    assert {str(junction.video), "640x360", "750"} <= {
        *run_otif("info", tmp_path)[1].splitlines()[-1].split()
    }


def test_mot_has_a_box_on_every_frame_of_a_track_counted_from_one(run_otif, junction_run, tmp_path):
    assert run_otif("export", junction_run.path, "--format", "mot", "-o", tmp_path / "mot.txt")[0] == 0
    rows, points = np.loadtxt(tmp_path / "mot.txt", delimiter=","), junction_run.points()
    assert rows.shape[1] == 10
    assert np.all(np.diff(rows[:, 0]) >= 0)
    for track in np.unique(points.track):
        own, written = points.take(points.track == track), rows[rows[:, 1] == track]
        assert written[:, 0].tolist() == list(range(own.frame[0] + 1, own.frame[-1] + 2))
        left, top, right, bottom = own.boxes[0]
        assert written[0, 2:6] == pytest.approx([left, top, right - left, bottom - top], abs=0.01)


def test_a_name_stays_text_in_a_spreadsheet(run_otif, junction_run):
    out = run_otif("count", junction_run.path, "--line", '=SUM(1,"2")=0,0,9,9', "--format", "csv")[1]
    assert next(csv.DictReader(out.splitlines()))["line"] == '\'=SUM(1,"2")'


def test_some_unreadable_inputs_give_exit_1_and_a_run(run_otif, junction, detector_file, tmp_path):
    videos = (junction.video, tmp_path / "gone.mp4")
    code, _, err = run_otif(
        "extract", *videos, "-o", tmp_path / "run", "--until", 1, "--detector", detector_file
    )
    assert (code, err.count("gone.mp4 does not exist.")) == (1, 1)
    assert "gone.mp4 does not exist." in run_otif("count", tmp_path / "run", "--line", "a=0,0,9,9")[2]
    assert "gone.mp4 does not exist." in run_otif("export", tmp_path / "run", "-o", tmp_path / "a.csv")[2]


@pytest.mark.parametrize(
    ("options", "code", "sentence"),
    [
        (["--classes", "car,trukc"], 2, "no class 'trukc'; did you mean 'truck'?"),
        (["--classes", "dragon"], 2, "no class 'dragon'; it knows person, bicycle"),
        (["--from", "5", "--until", "2"], 2, "must come after"),
        (["--from", "-1"], 2, "0 s or later"),
        (["--from", "99"], 2, "the video is 30.0 s long"),
        (["--from", "1.01", "--until", "1.02"], 2, "No frame lies"),
        (["--gap", "0"], 2, "1 or more"),
        (["--resolution", "big"], 2, "as in 1280x736"),
        (["--threshold", "50"], 2, "not 50.0; did you mean 0.5?"),
        (["--threshold", "nan"], 2, "above 0 and below 1"),
        (["--detector", "a.onnx", "--detector", "b.onnx"], 2, "`otif tune` chooses among several"),
        (["--device", "tpu"], 2, "Unknown device"),
        (["--detector", "yolo"], 2, "Unknown detector"),
        (["--detector", "absent.onnx"], 1, "Cannot read the detector"),
        (["--plan", "absent.plan"], 1, "Cannot read absent.plan as a plan"),
    ],
)
def test_a_mistake_gets_one_sentence_and_writes_nothing(
    run_otif, junction, detector_file, tmp_path, options, code, sentence
):
    detector = [] if "--detector" in options else ["--detector", detector_file]
    result = run_otif("extract", junction.video, "-o", tmp_path / "run", *detector, *options)
    assert result[:2] == (code, "")
    assert sentence in result[2]
    assert result[2].count("\n") == 1
    assert not (tmp_path / "run").exists()


def test_a_failed_download_gets_one_sentence(junction, tmp_path, monkeypatch):
    for name in ("OTIF_CACHE", "HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / "cache"))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        command = [sys.executable, "-m", "otif", "extract", junction.video, "-o", tmp_path / "run"]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("Could not download")
    assert done.stderr.count("\n") == 1


def test_tune_never_replaces_a_file_that_is_not_a_plan(run_otif, junction):
    assert run_otif("tune", junction.video, "-o", junction.video)[0] == 2
    assert junction.video.stat().st_size > 10_000


def test_help_imports_nothing_heavy():
    script = "import sys, otif.cli; assert not {'numpy', 'av', 'pyarrow', 'pydantic'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
