"""Export, import and evaluation, against files and answers that are written out by hand."""

import csv
import logging
from datetime import datetime, timedelta

import numpy as np
import pytest
from openpyxl import load_workbook
from typer.testing import CliRunner

from otif.api.exchange import import_tracks
from otif.cli import app
from otif.evaluate.truth import TruthScore, score_counts, score_tracks
from otif.records.classes import ROAD_USERS
from otif.records.errors import OtifError, UsageError
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.records.scene import Line, Movement, Scene
from otif.store import export_excel
from otif.store.truth import read_truth
from tests.handmade import input_of, run_of, track_through

PERSON, CAR, BUS = (ROAD_USERS.index(name) for name in ("person", "car", "bus"))
LINE = "L=100,120,220,120"
SCENE = Scene(
    time_zone="Europe/Berlin",
    lines=(Line("top", (100, 80), (220, 80)), Line("bottom", (100, 180), (220, 180))),
    movements=Movement.between_arms({"north": "top", "south": "bottom"}),
)


def passing(track, at_s, label=CAR, down=True, x=160):
    """Takes two seconds from one end of the picture to the other."""
    ys = np.linspace(30, 230, 11)[:: 1 if down else -1]
    return track_through(x, ys, track=track, label=label, frames=round(at_s * 25) + 5 * np.arange(11))


TRAFFIC = TrackPoints.concatenate(
    [
        passing(1, 10),
        passing(2, 20, BUS),
        passing(3, 30, PERSON),
        passing(4, 1000, down=False),
        passing(5, 1900),
    ]
)


@pytest.fixture
def study(tmp_path):
    """Two full quarters of an hour and a part of a third."""
    return run_of(tmp_path / "run", TRAFFIC, [input_of(2000, clock=datetime(2026, 3, 4, 7))])


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def mot_text(points, flag=1):
    return "".join(
        f"{frame + 1},{track},{left},{top},{right - left},{bottom - top},{flag},{label},1\n"
        for frame, track, label, (left, top, right, bottom) in zip(
            points.frame, points.track, points.labels, points.boxes.tolist(), strict=True
        )
    )


def test_csv_holds_the_tracks_or_with_a_scene_the_counts(study, tmp_path):
    study.export(tmp_path / "tracks.csv")
    rows = rows_of(tmp_path / "tracks.csv")
    assert len(rows) == len(TRAFFIC)
    wanted = {
        "track": "1",
        "frame": "255",
        "time_s": "10.2",
        "class": "car",
        "bottom": "50",
        "file": "clip.mp4",
    }
    assert rows[1].items() >= wanted.items()
    study.export(tmp_path / "counts.csv", scene=LINE, every="15min")
    counted = [
        (row["start"][11:16], row["class"]) for row in rows_of(tmp_path / "counts.csv") if row["count"] != "0"
    ]
    assert counted == [
        ("07:00", "person"),
        ("07:00", "car"),
        ("07:00", "bus"),
        ("07:15", "car"),
        ("07:30", "car"),
    ]


@pytest.mark.parametrize("name", ["=1+1", "@SUM(A1)", "<r><t>x</t></r>", "http://a.example", "007"])
def test_names_stay_text(tmp_path, name):
    tracks = run_of(tmp_path / "run", passing(1, 1), [input_of(path=name)])
    tracks.export(tmp_path / "book.xlsx", scene=Line(name, (100, 120), (220, 120)))
    cell = load_workbook(tmp_path / "book.xlsx")["events"]["B2"]
    assert (cell.value, cell.data_type, cell.hyperlink) == (name, "s", None)
    tracks.export(tmp_path / "tracks.csv")
    assert rows_of(tmp_path / "tracks.csv")[0]["file"] == "'" * (name[0] in "=@") + name


def test_a_workbook_holds_the_study_with_wall_clocks(study, tmp_path):
    study.export(tmp_path / "study.xlsx", scene=SCENE, every="15min")
    book = load_workbook(tmp_path / "study.xlsx")
    assert book.sheetnames == ["movements", "volumes", "counts", "peaks", "events", "quality", "files"]
    heading, *rows = book["movements"].values
    counted = [row for row in (dict(zip(heading, row, strict=True)) for row in rows) if row["count"]]
    assert (counted[-1]["start"], counted[-1]["utc_offset"]) == (datetime(2026, 3, 4, 7, 30), "+01:00")
    assert sum(row["count"] for row in counted) == 5


@pytest.mark.parametrize(("limit", "lengths"), [(20, [20, 20, 15]), (55, [55])])
def test_a_table_beyond_the_row_limit_goes_on_in_further_sheets(study, tmp_path, monkeypatch, limit, lengths):
    monkeypatch.setattr(export_excel, "SHEET_ROWS", limit)
    study.export(tmp_path / "tracks.xlsx", table="tracks")
    assert [sheet.max_row - 1 for sheet in load_workbook(tmp_path / "tracks.xlsx")] == lengths


def test_utdf_holds_vehicles_and_no_value_for_a_partial_bin(study, tmp_path):
    study.export(tmp_path / "volumes.csv", "utdf", SCENE, intersection=7)
    assert (tmp_path / "volumes.csv").read_text().splitlines() == [
        "Turning Movement Count",
        "15 Minute Counts",
        "DATE,TIME,INTID,NBL,NBT,NBR,SBL,SBT,SBR,EBL,EBT,EBR,WBL,WBT,WBR",
        "03/04/2026,0700,7,*,0,*,*,2,*,*,*,*,*,*,*",
        "03/04/2026,0715,7,*,1,*,*,0,*,*,*,*,*,*,*",
        "03/04/2026,0730,7,*,*,*,*,*,*,*,*,*,*,*,*",
    ]
    study.export(tmp_path / "volumes.csv", "utdf", SCENE, partial=True)
    assert "0730,1,*,0,*,*,1," in (tmp_path / "volumes.csv").read_text()


def test_mot_fills_a_track_up_to_the_join_of_two_files(tmp_path):
    points = track_through([100, 110, 130, 140], 120, frames=[240, 245, 5, 10])
    inputs = [
        input_of(path="a.mp4"),
        input_of(path="b.mp4", offset_s=10),
        input_of(path="c.mp4", offset_s=20),
    ]
    run_of(tmp_path / "run", [(np.array([0, 0, 1, 1]), points)], inputs).export(tmp_path / "mot")
    first, second = (np.loadtxt(tmp_path / "mot" / name, delimiter=",") for name in ("0-a.txt", "1-b.txt"))
    assert first[:, 0].tolist() == list(range(241, 251))
    assert second[:, 0].tolist() == list(range(1, 12))
    assert np.append(first[:, 2], second[:, 2]) == pytest.approx(80 + 2 * np.arange(21))
    assert (tmp_path / "mot" / "2-c.txt").read_text() == ""


@pytest.mark.parametrize(
    "name", ["clip.mp4", "scene.toml", "run/manifest.json", "run/tracks.parquet", "book.xlsx"]
)
def test_an_export_replaces_nothing_that_a_run_is_made_of(study, tmp_path, name):
    (tmp_path / name).touch()
    before = (tmp_path / name).read_bytes()
    with pytest.raises(UsageError):
        study.export(tmp_path / name, "csv")
    assert (tmp_path / name).read_bytes() == before


def test_placeholder_rows_are_reported_and_never_become_a_track(tmp_path, caplog):
    placeholders = track_through(160, [60, 200] * 10, track=-1)
    (tmp_path / "other.txt").write_text(mot_text(placeholders) + mot_text(passing(42, 0)))
    with caplog.at_level(logging.WARNING, "otif"):
        tracks = import_tracks(tmp_path / "other.txt", tmp_path / "run", fps=25, size="320x240")
    assert "20 rows" in caplog.text
    assert tracks.events(LINE).select(["track", "class", "time_s"]).to_pylist() == [
        {"track": 42, "class": "object", "time_s": 0.9}
    ]
    with pytest.raises(UsageError, match="input of this run"):
        tracks.export(tmp_path / "other.txt")


def test_an_import_names_classes_and_checks_its_call(study, tmp_path):
    file = tmp_path / "other.txt"
    file.write_text(mot_text(TRAFFIC))
    options = {"fps": 25, "size": (320, 240), "classes": ["0=person", "3=car", "4=bus"]}
    with pytest.raises(OtifError, match="--overwrite"):
        import_tracks(file, study.path, **options)
    with pytest.raises(OtifError, match="outside a 100x50 picture"):
        import_tracks(file, tmp_path / "new", **options | {"size": "100x50"})
    with pytest.raises(UsageError, match="--fps and --size"):
        import_tracks(file, tmp_path / "new")
    events = import_tracks(file, study.path, **options, overwrite=True).events(LINE)
    assert events["class"].to_pylist() == ["car", "bus", "person", "car", "car"]


def test_what_is_exported_is_imported_and_scores_one(tmp_path):
    run_of(tmp_path / "run", TrackPoints.concatenate([passing(1, 1), passing(2, 4)])).export(
        tmp_path / "a.txt"
    )
    words = [
        "import",
        tmp_path / "a.txt",
        "--format",
        "mot",
        "--fps",
        25,
        "--size",
        "320x240",
        "-o",
        tmp_path / "b",
    ]
    assert CliRunner().invoke(app, list(map(str, words))).exit_code == 0
    words = ["evaluate", tmp_path / "b", "--truth", tmp_path / "a.txt", "--format", "csv"]
    assert CliRunner().invoke(app, list(map(str, words))).stdout.splitlines()[1].startswith("1.0,1.0,2,2")


def test_the_holes_in_another_tools_tracks_are_not_filled(tmp_path):
    (tmp_path / "a.txt").write_text(
        mot_text(track_through(160, range(60, 80), frames=[*range(10), *range(20, 30)]))
    )
    tracks = import_tracks(tmp_path / "a.txt", tmp_path / "run", fps=25, size="320x240")
    assert tracks.evaluate(tmp_path / "a.txt")["hota"].to_pylist() == [1]


@pytest.fixture
def labelled(tmp_path):
    """Of the vehicles, the first two were found. The third is a false one, and the person is not labelled."""
    true = TrackPoints.concatenate([passing(1, 0), passing(2, 2, BUS), passing(3, 6, x=40)])
    (tmp_path / "gt.txt").write_text(mot_text(true) + mot_text(passing(9, 4), flag=0))
    (tmp_path / "classes.txt").write_text("3,car\n4,bus\n")
    found = [passing(1, 0), passing(2, 2), passing(3, 4), passing(4, 6, x=280), passing(5, 3, PERSON, x=90)]
    return TrackPoints.concatenate(found), tmp_path / "gt.txt"


def test_true_tracks_are_scored_on_their_own_frames_and_classes(labelled, tmp_path):
    found, truth = labelled
    (row,) = run_of(tmp_path / "run", found).evaluate(truth).to_pylist()
    # Two of three on each side: IDF1 is 2/3, and HOTA the root of a detection accuracy of 1/2.
    assert row == {"hota": 0.7071, "idf1": 0.6667, "true_tracks": 3, "tracks": 3, "frames": 41}


def test_a_stretch_is_scored_against_true_tracks(labelled):
    found, truth = labelled
    scores = [
        score_tracks(found, read_truth(truth), ROAD_USERS, Size(320, 240), np.arange(250) / 25, *stretch_s)
        for stretch_s in ((0, 5), (5, 10))
    ]
    assert [(part.score, part.objects) for part in scores] == [(1, 2), (0, 1)]
    assert sum(scores, TruthScore()).score == pytest.approx(2 / 3)


def test_true_counts_stand_beside_the_runs_and_are_not_scored_without_video(study, tmp_path):
    (tmp_path / "true.csv").write_text(
        "Time,Movement,Cars,Heavy,Pedestrians\n07:00,SBT,3,1,1\n07:15,NB through,1,0,0\n07:30,SBT,9,,\n"
    )
    rows = study.evaluate(tmp_path / "true.csv", SCENE).to_pylist()
    assert [(row["class"], row["true"], row["error"]) for row in rows if row["true"]] == [
        ("car", 3, -2),
        ("heavy", 1, 0),
        ("person", 1, 0),
        ("car", 1, 0),
        ("car", 9, None),
    ]


@pytest.mark.parametrize("table", ["counts", "volumes"])
def test_an_export_whose_first_bin_begins_before_the_video_is_read_back(study, tmp_path, table):
    SCENE.save(study.path / "scene.toml")
    study.export(tmp_path / "counts.csv", table=table, every="15min", start="2026-03-04T07:10")
    compared = study.evaluate(tmp_path / "counts.csv", start="2026-03-04T07:10")
    total = TruthScore.of_counts(compared)
    assert (total.score, total.objects) == (1, {"counts": 4, "volumes": 2}[table])


def test_volumes_have_a_column_for_each_movement_of_vehicles(study, tmp_path):
    SCENE.save(study.path / "scene.toml")
    study.export(tmp_path / "study.xlsx", every="15min")
    columns = {
        name: cells
        for name, *cells in load_workbook(tmp_path / "study.xlsx")["volumes"].iter_cols(values_only=True)
    }
    assert (columns["north to south"], columns["south to north"]) == ([2, 0, 1], [0, 1, 0])
    assert (columns["total"], columns["partial"]) == ([2, 1, 1], [False, False, True])
    study.export(tmp_path / "tracks.csv")
    assert len(rows_of(tmp_path / "tracks.csv")) == len(TRAFFIC)


@pytest.mark.parametrize(("table", "format"), [("counts", "csv"), ("movements", "excel"), (None, "utdf")])
def test_exported_counts_are_read_back_as_truth(study, tmp_path, table, format):
    path = tmp_path / ("counts.xlsx" if format == "excel" else "counts.csv")
    study.export(path, format, SCENE, table=table, every="15min")
    total = TruthScore.of_counts(study.evaluate(path, SCENE))
    assert (total.score, total.objects) == (1, {"counts": 10, "movements": 5, None: 3}[table])


@pytest.mark.parametrize(
    ("row", "message"),
    [("botom,car,1", "line 2: no line or .* did you mean 'bottom'"), ("top,tram,1", "no class")],
)
def test_an_unknown_name_is_refused_and_never_a_count_of_zero(study, tmp_path, row, message):
    (tmp_path / "true.csv").write_text("line,class,count\n" + row)
    with pytest.raises(OtifError, match=message):
        study.evaluate(tmp_path / "true.csv", SCENE)


def test_a_stretch_is_scored_against_the_counts_that_lie_in_it(tmp_path):
    (tmp_path / "true.csv").write_text("line,start_s,end_s,count\ntop,0,60,4\nSBT,0,60,2\ntop,900,1800,1\n")
    truth = read_truth(tmp_path / "true.csv")
    assert score_counts(TRAFFIC, truth, ROAD_USERS, SCENE, 0, 100) == TruthScore(6, 1)
    assert score_counts(TRAFFIC, truth, ROAD_USERS, SCENE) == TruthScore(7, 1)
    assert score_counts(TrackPoints(), truth, ROAD_USERS, SCENE, 900, 1800).score == 0


@pytest.fixture
def knocked(tmp_path):
    """From 07:15 on, the line on the right is out of the picture."""
    scene = SCENE.but(
        lines=(*SCENE.lines, Line("right", (300, 60), (300, 200))),
        movements=Movement.between_arms({"north": "top", "south": "bottom", "east": "right"}),
    )
    shifts = [{"from_s": 900, "to_first_view": (1, 0, -40, 0, 1, 0)}]
    entry = input_of(1800, clock=datetime(2026, 3, 4, 7), shifts=shifts)
    return run_of(tmp_path / "run", passing(1, 1000), [entry]), scene


def test_utdf_has_no_value_for_just_the_movements_that_a_knock_hides(knocked, tmp_path):
    tracks, scene = knocked
    tracks.export(tmp_path / "a.utdf", scene=scene)
    assert (tmp_path / "a.utdf").read_text().splitlines()[-2:] == [
        "03/04/2026,0700,1,*,0,0,0,0,*,*,*,*,0,*,0",
        "03/04/2026,0715,1,*,0,*,*,1,*,*,*,*,*,*,*",
    ]


def test_true_counts_are_not_scored_where_a_knock_hides_their_line(knocked, tmp_path):
    tracks, scene = knocked
    (tmp_path / "true.csv").write_text("Time,top,right,SBT,SBL\n07:00,0,0,0,0\n07:15,1,9,1,9\n")
    assert tracks.evaluate(tmp_path / "true.csv", scene)["error"].to_pylist() == [0] * 4 + [0, None] * 2


def test_true_counts_lie_on_the_clock_of_a_recorder_that_drifts(tmp_path):
    clocks = [datetime(2026, 3, 4) + timedelta(seconds=901 * n) for n in range(40)]
    inputs = [input_of(900, offset_s=900 * n, clock=clock) for n, clock in enumerate(clocks)]
    tracks = run_of(tmp_path / "run", [(35, passing(1, 880))], inputs)
    assert f"{tracks.events(LINE)['clock'][0].as_py():%H:%M:%S}" == "09:00:16"
    (tmp_path / "true.csv").write_text("Time,L\n08:45,0\n09:00,1\n")
    assert tracks.evaluate(tmp_path / "true.csv", LINE)["error"].to_pylist() == [0, 0]


def test_a_name_is_found_however_its_accent_was_saved(study, tmp_path):
    (tmp_path / "true.csv").write_text("line,count\nSu\u0308d,5\n", "utf-8")
    assert study.evaluate(tmp_path / "true.csv", "Süd=100,120,220,120")["error"].to_pylist() == [0]


@pytest.mark.parametrize(("name", "scene"), [("counts.txt", SCENE), ("counts.xls", SCENE), ("a.tsv", None)])
def test_a_name_that_tells_no_format_never_gets_mot_by_surprise(study, tmp_path, name, scene):
    with pytest.raises(UsageError, match="--format"):
        study.export(tmp_path / name, scene=scene)


@pytest.mark.parametrize(
    ("name", "heading"),
    [
        ("total", "total (movement)"),
        ("start", "start (movement)"),
        ("(no movement)", "(no movement) (movement)"),
        ("<r>up</r>", "<r>up</r>"),
    ],
)
def test_any_name_of_a_movement_heads_a_column_of_its_own(study, tmp_path, name, heading):
    renamed = [way.but(name=name) if way.name == "north to south" else way for way in SCENE.movements]
    study.export(tmp_path / "study.xlsx", scene=SCENE.but(movements=renamed), table="volumes", every="15min")
    columns = list(load_workbook(tmp_path / "study.xlsx")["volumes"].iter_cols(values_only=True))
    assert [cells for first, *cells in columns if first == heading] == [[2, 0, 1]]
    assert [cells for first, *cells in columns if first == "total"] == [[2, 1, 1]]
