"""Truth files as people save them: read correctly, or refused with the cause and the line."""

import math
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import pytest
from openpyxl import Workbook

from otif.records.errors import OtifError
from otif.store.truth import read_truth
from tests.footage import data_path

MOT = "1,7,10.5,20,30,40,1,1,1\n1,3,100,20,30,40,1,2,1\n2,7,12.5,20,30,40,1,1,1\n2,9,5,5,9,9,0,1,1\n"
ALWAYS = (0, math.inf)
CLOCK = datetime(2026, 3, 4, 7, 0)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="truth.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        MOT,
        MOT.replace("\n", "\r\n").encode("utf-8-sig"),
        MOT.replace(",", "\t").encode("utf-16"),
        MOT.replace(",", "  "),
        MOT.replace(",", ", "),
        MOT.replace(",", ";").replace(".", ","),
        MOT.replace("\n", ",\n\n"),
        "".join(MOT.splitlines(keepends=True)[::-1]),
        "Labelled in March\n\nframe,id,bb_left,bb_top,bb_width,bb_height,conf,class,visibility\n" + MOT,
        MOT.replace("1,7,", "1.0,7.000e+00,"),
        MOT + "2,-1,50,50,9,9,1,1,1\n",
    ],
)
def test_true_tracks(saved, text):
    truth = read_truth(saved(text, "gt.txt"))
    assert list(zip(truth.points.track, truth.points.frame, strict=True)) == [(3, 0), (7, 0), (7, 1)]
    assert truth.points.boxes[2].tolist() == [12.5, 20, 42.5, 60]
    assert truth.ignored.track.tolist() == [9]


def test_a_sequence_folder_gives_classes_rate_size_and_length(saved):
    saved(
        "[Sequence]\r\nname=50%\r\nframeRate=29.97\r\nseqLength=90\r\nimWidth=640\r\nimHeight=360",
        "seqinfo.ini",
    )
    saved("Car\nPedestrian\n", "gt/labels.txt")
    truth = read_truth(saved(MOT, "gt/gt.txt").parents[1])
    assert (truth.fps, truth.size, truth.frames) == (29.97, (640, 360), range(90))
    assert [truth.classes[label] for label in truth.points.labels] == ["person", "car", "car"]


@pytest.mark.parametrize(("name", "tracks"), [("uavdt-m0603", 71), ("detrac-20011", 53), ("urban-rouen", 16)])
def test_published_ground_truth(name, tracks):
    truth = read_truth(data_path("tracks", name))
    assert len({*truth.points.track, *truth.ignored.track}) == tracks
    assert "car" in truth.classes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MOT + "\n2,7,1,1,5,5,1,1,1\n", "line 6: this id already has a box"),
        (MOT + "3,7,1,1", "line 5: a row begins with frame, id"),
        (MOT + "3,7,1,1,wide,5,1,1,1", "line 5: the width is 'wide'"),
        (MOT + "3,7,1,nan,5,5,1,1,1", "line 5: the top is not a finite number"),
        (MOT + "3.5,7,1,1,5,5,1,1,1", "line 5: the frame is not a whole number"),
        ("frame,id,x1,y1,x2,y2\n1,1,5,5,9,9\n", "line 1: the columns must be"),
        ("id,frame,x,y,w,h\n1,1,5,5,9,9\n", "line 1: the columns must be"),
        ("1,-1,5,5,9,9,0.9,-1,-1,-1\n", "detections and no tracks"),
        ("1,1,0.5,0.5,0.1,0.1\n", "give them in pixels"),
        ("", "neither MOTChallenge rows nor a heading"),
        (b"\x00\x00\x00\x18ftypmp42\x00\x00\x00", "is not text"),
        ("line,count\nnorth,12\nsouth,about 5\n", "line 3: the count is 'about 5'"),
        ("line,count\nnorth,2.5\n", "line 2: the count is '2.5'"),
        ("line,count\nnorth,-2\n", "line 2: the count is '-2'"),
        ("line;count\nnorth;12,000\n", "line 2: the count is '12,000'"),
        ("line,count\nnorth,1,200\n", "line 2: it has more cells"),
        ("line,count\nnorth,1\nNorth,2\n", "line 3: it counts the same as line 2"),
        ("line,count,count\nnorth,1,2\n", "line 1: two columns are headed 'count'"),
        ("line,direction,count\nnorth,in,1\n", "line 2: the direction is forward or backward"),
        ("line,start,count\nnorth,noon,1\n", "line 2: 'noon' is not a time"),
        ("line,count\n", "line 1: no count follows"),
    ],
)
def test_refusals_name_the_cause_and_the_line(saved, text, message):
    with pytest.raises(OtifError, match=message):
        read_truth(saved(text))


def counts_in(path, clock=CLOCK):
    truth = read_truth(path)
    rows = zip(truth.rows, truth.times_s(clock), strict=True)
    return [(row.name, row.kind, row.direction, time_s, row.count) for row, time_s in rows]


@pytest.mark.parametrize(
    "text",
    [
        "line,class,count\nSüd,car,1200\nSüd,truck,3\n",
        "Main St, March\n\n Line ;Vehicle Type;Count;Notes\r\nSüd;Cars;1.200;\r\n;Trucks;3,0;\r\nTotal;;1203",
        'sep=,\nMovement,Car,Truck,Bus,Total\nSüd,"1,200",3,,1203\n'.encode("cp1252"),
        "line\tclass\tcount\nSüd\tcar\t1 200\nSüd\ttruck\t3\nSüd\tbus\tn/a\n".encode("utf-16"),
    ],
)
def test_true_counts_by_class(saved, text):
    assert counts_in(saved(text)) == [("Süd", "car", "", ALWAYS, 1200), ("Süd", "truck", "", ALWAYS, 3)]


@pytest.mark.parametrize(
    "text",
    [
        "line,start_s,end_s,count\nNBL,0,900,4\nNBL,900,1800,5",
        "line,Start (min),count\nNBL,0,4\nNBL,15,5",
        "Time,NBL\n0:00:00,4\n0:15:00,5",
        "Time,NBL,NBT\n07:00-07:15,4,*\n07:15 - 07:30,5,*",
        "Time,NBL\n0700-0715,4\n0715-0730,5",
        "Interval,NBL\n7:00-7:15 AM,4\n7:15 AM-7:30 AM,5",
        "flow,start time,end time,count\nNBL,2026-03-04 07:00,2026-03-04T07:15,4\nNBL,4.3.2026 07:15,4.3.2026 07:30,5",
        "Turning Movement Count\n15 Minute Counts\nDATE,TIME,INTID,NBL\n03/04/2026,700,1,4\n04/03/2026,0715,1,5",
    ],
)
def test_true_counts_in_bins(saved, text):
    assert counts_in(saved(text)) == [("NBL", "", "", (0, 900), 4), ("NBL", "", "", (900, 1800), 5)]


def test_a_workbook_with_a_cover_sheet_and_typed_cells(tmp_path):
    book = Workbook()
    book.active.append(["Counted by hand"])
    sheet = book.create_sheet()
    for row in (["Main St"], [], ["Date", "Start", "End", "Line", "Forward", "Backward"]):
        sheet.append(row)
    sheet.append([date(2026, 3, 4), time(7, 15), time(7, 30), 12, 4, 0])
    book.save(tmp_path / "counts.xlsx")
    assert counts_in(tmp_path / "counts.xlsx") == [
        ("12", "", "forward", (900, 1800), 4),
        ("12", "", "backward", (900, 1800), 0),
    ]


def test_times_of_day_run_past_midnight_and_through_a_change_of_the_clock(saved):
    clock = datetime(2026, 3, 28, 23, 30, tzinfo=ZoneInfo("Europe/Berlin"))
    rows = counts_in(saved("line,from,to,count\na,23:45,00:00,1\na,01:45,03:00,2"), clock)
    assert [row[3] for row in rows] == [(900, 1800), (8100, 9000)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,07:00,07:15,1", "hours or minutes"),
        ("a,2026-03-04 07:00,2026-03-04 07:15,1", "no clock"),
        ("a,60,30,1", "line 2: the end is not after"),
        ("a,46085.29,46085.30,1", "line 2: it lasts less than a second"),
        ("a,60,,1", "no end"),
    ],
)
def test_times_that_cannot_be_placed_are_refused(saved, rows, message):
    with pytest.raises(OtifError, match=message):
        counts_in(saved("line,start,end,count\n" + rows), clock=None)


def test_bins_that_were_not_counted_still_tell_how_long_a_bin_is(saved):
    rows = counts_in(saved("Time,NBL\n07:00,4\n07:15,*\n07:30,\n07:45,5\nRain from 07:15,\n"))
    assert [row[3] for row in rows] == [(0, 900), (2700, 3600)]


def test_a_recording_may_begin_a_moment_after_its_first_bin(saved):
    rows = counts_in(saved("Time,NBL\n7:00,4\n7:15,5"), datetime(2026, 3, 4, 7, 0, 3))
    assert [row[3] for row in rows] == [(-3, 897), (897, 1797)]


def test_a_time_in_the_repeated_autumn_hour_needs_its_offset(saved):
    clock = datetime(2026, 10, 25, 1, tzinfo=ZoneInfo("Europe/Berlin"))
    with pytest.raises(OtifError, match="showed 02:45 twice"):
        counts_in(saved("line,from,to,count\na,02:45,03:00,1"), clock)
    rows = counts_in(saved("line,from,to,count\na,2026-10-25T02:45+01:00,2026-10-25T03:00+01:00,1"), clock)
    assert rows[0][3] == (9900, 10800)
