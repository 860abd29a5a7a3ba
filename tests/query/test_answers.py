"""The command line, and the other libraries that take the answers."""

import csv
import subprocess
import sys

import av
import duckdb
import numpy as np
import polars
import pytest
from PIL import Image
from typer.testing import CliRunner

from otif.cli import app
from otif.records.errors import UsageError
from otif.records.scene import Line
from tests.handmade import input_of, run_of, track_through
from tests.query.study import SCENE, random_run

GROUND = [{"pixel": (x, y), "metres": (x / 10, y / 10)} for x in (0, 300) for y in (0, 200)]
WHOLE = SCENE.but(ground=GROUND, time_zone="Europe/Berlin")
QUERIES = (
    "events",
    "counts",
    "movements",
    "peak_hours",
    "quality",
    "occupancy",
    "stays",
    "speeds",
    "braking",
)


@pytest.fixture(scope="module")
def tracks(tmp_path_factory):
    tracks, _ = random_run(tmp_path_factory.mktemp("run"), 0)
    WHOLE.save(tracks.path / "scene.toml")
    return tracks


def output(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


@pytest.mark.parametrize("query", QUERIES)
def test_tables_convert_and_keep_their_columns_when_empty(tracks, tmp_path, query):
    table = getattr(tracks, query)(WHOLE, start="2025-05-05T07:00")
    assert table.to_pandas().shape == polars.from_arrow(table).shape == table.shape
    empty = run_of(tmp_path, [], classes=tracks.classes)
    assert getattr(empty, query)(WHOLE, start="2025-05-05T07:00").schema == table.schema
    assert len(empty.find(1, WHOLE)) == 0


def test_a_run_reads_in_duckdb(tracks):
    query = "select class, count(distinct track) from read_parquet(?) group by class"
    found = duckdb.execute(query, [str(tracks.path / "tracks.parquet")]).fetchall()
    assert dict(found) == {row["class"]: row["tracks"] for row in tracks.quality(SCENE).to_pylist()}


@pytest.mark.parametrize(
    ("words", "query"),
    [
        ("count --every 1min --by group", lambda tracks: tracks.counts(WHOLE, 60, "group")),
        ("count --of movements", lambda tracks: tracks.movements(WHOLE)),
        ("count --of zones", lambda tracks: tracks.occupancy(WHOLE)),
        ("count --of quality", lambda tracks: tracks.quality(WHOLE)),
        ("count --of peaks", lambda tracks: tracks.peak_hours(WHOLE)),
        ("events", lambda tracks: tracks.events(WHOLE)),
        ("events --of stays", lambda tracks: tracks.stays(WHOLE)),
        ("events --of braking --at-least 5", lambda tracks: tracks.braking(WHOLE, 5)),
        ("speeds --min-headway 2", lambda tracks: tracks.speeds(WHOLE, min_headway_s=2)),
        ("find bus=1 car=1 --zone bay", lambda tracks: tracks.find({"bus": 1, "car": 1}, WHOLE, zone="bay")),
        (
            "find 2 --radius 80 --centre 150,90",
            lambda tracks: tracks.find(2, WHOLE, radius=80, centre=(150, 90)),
        ),
        (
            "find 2 --polygon 0,0,300,0,0,200 --limit 3 --spacing 1",
            lambda tracks: tracks.find(2, WHOLE, zone=[(0, 0), (300, 0), (0, 200)], limit=3, spacing_s=1),
        ),
    ],
)
def test_commands_give_what_python_does(tracks, words, query):
    command, *options = words.split()
    text = output(command, tracks.path, *options, "--scene", tracks.path / "scene.toml", "--format", "csv")
    table = query(tracks)
    rows = [["" if value is None else str(value) for value in row.values()] for row in table.to_pylist()]
    assert list(csv.reader(text.splitlines())) == [table.column_names, *rows]


@pytest.mark.parametrize(
    "words",
    [
        "count --of movements --line a=1,9,99,9",
        "count --line a=1,9,99,9 --line a=2,9,99,9",
        "count --line a=0.1,0.5,0.9,0.5",
        "count --scene absent.toml",
        "find 0",
        "find tram=1",
        "find 3 car=2",
        "find 1 --zone quay",
        "find 1 --centre 5,5",
        "find 1 --radius nan",
        "find 1 --polygon 1,2,3",
        "find 1 --polygon 900,900,990,900,900,990",
    ],
)
def test_wrong_calls(tracks, words):
    command, *options = words.split()
    with pytest.raises(UsageError):
        output(command, tracks.path, *options)


@pytest.mark.parametrize("words", ["count", "count --of volumes", "events", "speeds", "find 1 --zone bay"])
def test_the_scene_is_by_default_that_in_the_run(tracks, words):
    command, *options = words.split()
    named = output(command, tracks.path, *options, "--scene", tracks.path / "scene.toml")
    assert output(command, tracks.path, *options) == named != ""


def test_names_stay_text(tmp_path):
    inputs = [input_of(path="\x1b[2Jclip.mp4", camera="@home", clock="2025-05-05T07:00")]
    run_of(tmp_path, track_through(160, [60, 180]), inputs)
    words = "events", tmp_path, "--line", "=1+[bold]2=100,120,220,120", "--timezone", "America/Chicago"
    (row,) = csv.DictReader(output(*words, "--format", "csv").splitlines())
    assert (row["camera"], row["line"], row["clock"]) == (
        "'@home",
        "'=1+[bold]2",
        "2025-05-05T07:00:00.020-05:00",
    )
    assert " =1+[bold]2 " in output(*words)
    assert r"\x1b[2Jclip.mp4" in output(*words)
    with pytest.raises(UsageError, match="plain text"):
        Line("a\nb", (0, 0), (9, 9))


def test_a_new_process_answers_alike_without_loading_what_it_does_not_use(tracks):
    commands = "events", "count --of zones --every 1min", "events --of braking", "find 2 --radius 90"
    place = [str(tracks.path), "--scene", str(tracks.path / "scene.toml")]
    calls = [[name, *place, *options] for name, *options in map(str.split, commands)]
    expected = "".join(output(*call) for call in calls)
    code = f"""
import sys, otif.cli
for call in {calls}:
    otif.cli.app(call, standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == expected
    assert not {"scipy", "pandas", "av", "torch"} & set(done.stderr.split())


def test_found_frames_are_saved(tmp_path):
    with av.open(tmp_path / "grey.mp4", "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "ultrafast"}, width=320, height=240)
        for number in range(20):
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.full((240, 320, 3), number * 12, np.uint8)))
            )
        container.mux(stream.encode())
    tracks = [track_through(99, [50, 60], frames=frames) for frames in ([3, 5], [12, 19])]
    run = run_of(tmp_path / "run", tracks, [input_of(0.8, path=tmp_path / "grey.mp4")])
    found = run.find(1, spacing_s=0.3, pictures=tmp_path / "found").to_pylist()
    assert [row["frame"] for row in found] == [12, 3]
    assert [np.mean(Image.open(row["picture"])) for row in found] == pytest.approx([144, 36], abs=4)
