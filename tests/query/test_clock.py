from datetime import UTC, datetime, timedelta

import pytest

from otif.records.errors import UsageError
from otif.records.scene import Line, Movement, Scene
from tests.handmade import input_of, run_of, track_through

L, M = Line("L", (100, 120), (220, 120)), Line("M", (100, 160), (220, 160))
BERLIN = Scene(lines=[L], time_zone="Europe/Berlin")


def crossing_at(time_s, label=0, x=160):
    return track_through(x, [60, 180], frames=[round(time_s * 25) - 5, round(time_s * 25) + 5], label=label)


def files_run(folder, clocks, offsets_s, duration_s=900):
    """The n-th file holds n + 1 crossings."""
    inputs = [
        input_of(duration_s, clock=clock, offset_s=offset_s)
        for clock, offset_s in zip(clocks, offsets_s, strict=True)
    ]
    tracks = [(number, crossing_at(10)) for number in range(len(inputs)) for _ in range(number + 1)]
    return run_of(folder, tracks, inputs, ["car"])


def forward(table):
    rows = [row for row in table.to_pylist() if row["direction"] == "forward"]
    return [(row["start"].strftime("%H:%M%z"), row["count"]) for row in rows]


def test_bins_lie_on_the_clock_and_a_gap_is_empty(tmp_path):
    tracks = files_run(tmp_path, ["2025-05-05T07:05", "2025-05-05T07:45"], [0, 2400])
    table = tracks.counts(BERLIN, every="15min")
    assert forward(table) == [("07:00+0200", 1), ("07:15+0200", 0), ("07:30+0200", None), ("07:45+0200", 2)]
    assert table["coverage"].to_pylist()[::2] == [0.6667, 0.3333, 0, 1]
    assert table["partial"].to_pylist()[::2] == [True, True, True, False]
    assert tracks.events(BERLIN)["clock"][0].as_py() == datetime(2025, 5, 5, 5, 5, 10, tzinfo=UTC)
    assert forward(tracks.counts(L, every="1h")) == [("07:00", 3)]
    moved = tracks.counts(L, "1h", start="2025-05-05 08:50", time_zone="Asia/Kathmandu")
    assert forward(moved) == [("08:00+0545", 1), ("09:00+0545", 2)]


def test_a_clock_with_an_offset_is_shown_in_the_zone(tmp_path):
    tracks = files_run(tmp_path, ["2025-05-05T05:00Z"], [0])
    assert forward(tracks.counts(BERLIN, "15min")) == [("07:00+0200", 1)]
    assert forward(tracks.counts(L, "15min")) == [("05:00+0000", 1)]


@pytest.mark.parametrize(
    ("names", "offsets_s", "expected"),
    [
        (
            ["10-26T02:30", "10-26T02:00", "10-26T02:30"],
            [0, 1800, 3600],
            ["02:30+0200", "02:00+0100", "02:30+0100"],
        ),
        (["10-26T02:30", "10-26T03:00"], [0, 1800], ["02:30+0200", "02:00+0100"]),
        (["03-30T01:30", "03-30T03:00"], [0, 1800], ["01:30+0100", "03:00+0200"]),
        (["03-30T01:30", "03-30T03:00"], [0, 5400], ["01:30+0100", "03:00+0200"]),
        (["03-30T01:30", "03-30T02:00"], [0, 1800], ["01:30+0100", "03:00+0200"]),
    ],
    ids=["autumn", "autumn unchanged", "spring", "spring taken for a gap", "spring unchanged"],
)
def test_daylight_saving(tmp_path, names, offsets_s, expected):
    tracks = files_run(tmp_path, [f"2025-{name}" for name in names], offsets_s, 1800)
    table = tracks.counts(BERLIN, "30min")
    assert forward(table) == [(clock, number + 1) for number, clock in enumerate(expected)]
    assert set(table["coverage"].to_pylist()) == {1}


def test_a_day_may_have_25_hours_and_a_change_may_fall_in_a_gap(tmp_path):
    tracks = files_run(tmp_path, ["2025-10-25T12:00", "2025-10-26T12:00"], [0, 86400])
    days = tracks.counts(BERLIN, timedelta(days=1)).to_pylist()[::2]
    assert [(day["end_s"] - day["start_s"], day["count"]) for day in days] == [(86400, 1), (90000, 2)]
    hours = forward(tracks.counts(BERLIN, "1h"))
    assert (len(hours), hours[-1]) == (26, ("12:00+0100", 2))


def test_the_clock_follows_the_names_when_the_recorder_drifts(tmp_path):
    clocks = [datetime(2025, 5, 5) + timedelta(minutes=15 * number) for number in range(40)]
    tracks = files_run(tmp_path, clocks, [899 * number for number in range(40)], 899)
    table = tracks.counts(BERLIN, "15min")
    assert forward(table) == [(f"{clock:%H:%M}+0200", number + 1) for number, clock in enumerate(clocks)]
    assert not any(table["partial"].to_pylist())
    assert tracks.events(L)["clock"][-1].as_py() == datetime(2025, 5, 5, 9, 45, 10)


def test_peak_hours(tmp_path):
    volumes = [20, 100, 120, 150, 130, 40, 300, 10, 10, 10, 30, 10]
    covered_s = [(0, 6 * 900 + 450), (7 * 900, 12 * 900)]
    tracks = [
        crossing_at(900 * n + 9, label=i < 5) for n, volume in enumerate(volumes) for i in range(volume)
    ]
    tracks += [crossing_at(1000, label=2), track_through(160, [60, 140], frames=[25000, 25010])]
    inputs = [input_of(12 * 900, clock="2025-05-05T10:15", covered_s=covered_s)]
    run = run_of(tmp_path, tracks, inputs, ["car", "bus", "person"])
    scene = Scene(lines=[L, M], movements=[Movement(name="down", entry="L", exit="M")])
    keys = "place", "period", "volume", "factor", "heavy_share"
    rows = [(f"{row['start']:%H:%M}", *map(row.get, keys)) for row in run.peak_hours(scene).to_pylist()]
    assert rows[:3] == [
        ("10:30", "(junction)", "AM", 500, 0.83, 0.04),
        ("12:00", "(junction)", "PM", 60, 0.5, 0.333),
        ("10:30", "L", "AM", 501, 0.84, 0.04),
    ]


def test_less_than_an_hour_has_no_peak(tmp_path):
    assert len(files_run(tmp_path, [None], [0]).peak_hours(L)) == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"every": "7min"}, "divide a day"),
        ({"every": "quarter"}, "written like"),
        ({"every": 0}, "written like"),
        ({"every": "1s"}, "longer"),
        ({"start": "5/5/2025"}, "written like"),
        ({"time_zone": "CEST"}, "Unknown time zone"),
        ({"by": "colour"}, "by class or by group"),
    ],
)
def test_refusals(tmp_path, options, cause):
    with pytest.raises(UsageError, match=cause):
        files_run(tmp_path, ["2025-05-05T07:00", "2025-06-05T07:00"], [0, 31 * 86400]).counts(L, **options)
