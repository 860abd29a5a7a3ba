"""Cameras and timelines, from names and lengths alone."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from otif.pipeline.cameras import find_cameras
from otif.pipeline.clip import Clip
from otif.pipeline.coverage import Coverage
from otif.pipeline.detector_monitor import DetectorMonitor
from otif.pipeline.loop import Step
from otif.pipeline.timeline import Timeline
from otif.pipeline.view import ViewFollower
from otif.records.audit import Audit
from otif.records.detections import Detections
from otif.records.errors import UsageError
from otif.records.frames import Size
from otif.records.sampling import Sampling
from otif.records.spans import SpanNotes, SpanResult
from otif.video.index import FrameIndex
from otif.video.probe import Video
from otif.video.source import as_source
from otif.video.spans import Span

BERLIN = ZoneInfo("Europe/Berlin")
MORNING = datetime(2023, 5, 24, 7)


def clip(path, length_s=900, *, size=(320, 240), first_pts=0, **facts):
    facts = {"byte_count": hash(path), **facts}
    video = Video(as_source(f"/v/{path}"), "", 0, "h264", Size(*size), 0, first_pts, 10, length_s, **facts)
    return Clip(video, index=FrameIndex(video, np.arange(round(length_s * 10)) / 10, None))


def at(seconds, length_s=900, name="cam_%Y-%m-%d_%H-%M-%S.mp4", **facts):
    return clip((MORNING + timedelta(seconds=seconds)).strftime(name), length_s, **facts)


def laid(clips, **options):
    (camera,) = find_cameras(clips, **options)
    timeline = Timeline(camera.recordings)
    return [timeline.place(recording) for recording in camera.recordings]


def layout(clips, **options):
    """For each file: where its reading starts on the timeline, and whether tracks run into it."""
    return [(round(p.clip.offset_s + p.clip.from_s, 3), p.clip.continues) for p in laid(clips, **options)]


@pytest.mark.parametrize(
    ("names", "cameras"),
    [
        (["a/%Y%m%d_%H%M%S.mp4", "b/%Y%m%d_%H%M%S.mp4", "c/%Y%m%d_%H%M%S.mp4"], ["a", "b", "c"]),
        (["a/cam_%Y%m%d_%H%M%S.mp4", "b/cam_%Y%m%d_%H%M%S.mp4"], ["a/cam", "b/cam"]),
        (["site101_%Y%m%d_%H%M%S.mp4", "site102_%Y%m%d_%H%M%S.mp4"], ["site101", "site102"]),
        (["%Y%m%d_%H%M%S_101.mp4", "%Y%m%d_%H%M%S_201.mp4"], ["101", "201"]),
        (["%Y_%m%d_%H%M%S_%d%HF.mp4", "%Y_%m%d_%H%M%S_%d%HR.mp4"], ["F", "R"]),
        (["gate/%Y-%m-%d/%Y%m%d_%H%M%S.mp4"], ["gate"]),
        (["gate/%Y%m%d%p/gate-%Y%m%d-%H%M%S.mp4"], ["gate"]),
        (["gate/%Y%m%d%H/%HM00S_%s.mp4"], ["gate"]),
        (["[east] %Y%m%d_%H%M%S.mp4", "[west] %Y%m%d_%H%M%S.mp4"], ["[east]", "[west]"]),
        (["gate/%Y/%m/%d/%H/%Y%m%d_%H%M%S.mp4"], ["gate"]),
        (["%Y-%m-%d/07/%Y%m%d_%H%M%S.mp4", "%Y-%m-%d/08/%Y%m%d_%H%M%S.mp4"], ["07", "08"]),
    ],
)
def test_a_camera_is_the_path_without_its_clock(names, cameras):
    found = find_cameras([at(hour * 3600, 3600, name) for name in names for hour in range(0, 30, 1)])
    assert [(camera.name, len(camera.clips)) for camera in found] == [(name, 30) for name in cameras]


def test_files_with_no_clock_or_of_another_size_are_cameras_of_their_own():
    clips = [clip("part001.mp4"), clip("part002.mp4"), at(0), at(900, size=(640, 480))]
    assert [camera.name for camera in find_cameras(clips)] == ["part001", "part002", "cam", "cam (2)"]


def test_the_user_can_say_what_the_cameras_are():
    clips = [at(0, name="a/x_%Y%m%d_%H%M%S.mp4"), at(900, name="a/y_%Y%m%d_%H%M%S.mp4"), clip("b/z.mp4")]
    assert [(c.name, len(c.clips)) for c in find_cameras(clips, "{folder}")] == [("a", 2), ("b", 1)]
    assert len(find_cameras([at(0), at(900)], "{name}")) == 2
    assert layout(clips, camera="gate") == [(0, False), (900, True), (1800, False)]


def test_with_a_start_numbered_files_follow_each_other_until_one_is_lost():
    clips = [clip(f"{number}.mp4", 60) for number in (998, 999, 1000, 1002)]
    placed = laid(clips[::-1], start=MORNING, unreadable=["/v/1001.mp4"])
    assert [p.clock and p.clock.minute for p in placed] == [0, 1, 2, None]
    assert [p.clip.continues for p in placed] == [False, True, True, False]


def test_a_start_corrects_a_recorders_clock():
    placed = laid([at(0), at(1800)], start=datetime(2024, 1, 1, 12))
    assert [p.clock for p in placed] == [datetime(2024, 1, 1, 12), datetime(2024, 1, 1, 12, 30)]


def test_a_containers_time_joins_numbered_files_but_never_drops_one():
    times = [MORNING.replace(tzinfo=UTC) + timedelta(seconds=s) for s in (0, 60)]
    chained = [clip(f"MVI_000{n}.mp4", 60, created=time) for n, time in enumerate(times)]
    assert layout(chained) == [(0, False), (60, True)]
    assert laid(chained, zone=BERLIN)[0].clock.isoformat() == "2023-05-24T09:00:00+02:00"
    exported = [clip(f"MVI_000{n}.mp4", 60, created=times[0]) for n in range(2)]
    assert len(find_cameras(exported)) == 2
    assert layout(exported, camera="gate") == [(0, False), (60, False)]


@pytest.mark.parametrize("drift", [0, 0.001, -0.001])
@pytest.mark.parametrize("name", ["%Y%m%d_%H%M%S.mp4", "%Y%m%d_%H%M.mp4"])
def test_rounded_names_and_drift_make_no_gap_in_a_day(name, drift):
    lengths_s = np.random.default_rng(0).uniform(295, 305, 288).round(1)
    starts_s = np.append(0, lengths_s.cumsum()[:-1])
    true_s = 17.3 + starts_s * (1 + drift)
    placed = laid([at(start_s, length_s, name) for start_s, length_s in zip(true_s, lengths_s, strict=True)])
    assert [p.clip.continues for p in placed[1:]] == [True] * 287
    assert [p.clip.offset_s + p.clip.from_s for p in placed] == pytest.approx(starts_s)
    assert [(p.clock - MORNING).total_seconds() for p in placed] == pytest.approx(
        true_s, abs=1 if "%S" in name else 60
    )


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ([(0, 900), (3600, 900)], [(0, False), (3600, False)]),
        ([(0, 60), (62, 60), (130, 60)], [(0, False), (62, True), (130, False)]),
        ([(0, 900), (600, 900)], [(0, False), (900, True)]),
        ([(0, 900), (100, 50), (900, 900)], [(0, False), (900, True), (900, True)]),
        ([(0, 60), (59, 60), (118, 60)], [(0, False), (60, True), (119, True)]),
    ],
    ids=["gap", "short pause", "overlap", "contained", "a second's overlap by habit"],
)
def test_gaps_and_overlaps(files, expected):
    assert layout([at(*file) for file in files]) == expected


def test_short_clips_named_to_the_minute_are_neither_joined_nor_dropped():
    clips = [at(0, 20, "%Y%m%d_%H%M.mp4"), at(0, 20, "%Y%m%d_%H%M (1).mp4"), at(60, 20, "%Y%m%d_%H%M.mp4")]
    assert layout(clips) == [(0, False), (20, False), (60, False)]


def test_a_guessed_frame_rate_never_costs_video():
    assert [p.repeated_s for p in laid([at(s, 1080, first_pts=None) for s in (0, 900)])] == [(), ()]


def test_a_leap_in_one_files_timestamps_does_not_cost_the_next_files(caplog):
    first = at(0)
    times_s = first.index.times_s + 3600 * (first.index.times_s > 100)
    placed = laid([replace(first, index=replace(first.index, times_s=times_s)), at(900), at(1800)])
    assert [(p.repeated_s, p.clock.minute) for p in placed] == [((), 0), ((), 15), ((), 30)]
    assert "leap by 3600 s" in caplog.text


def night(day, length_s, *, witnessed=False, skip=0):
    """Files from midnight UTC minus an hour, named by Berlin's wall clock, as a recorder would."""
    clips, names = [], set()
    for start_s in range(skip, 4 * 3600, length_s):
        start = datetime.fromisoformat(f"{day}T00:00Z") + timedelta(seconds=start_s - 3600)
        name = f"{start.astimezone(BERLIN):%Y%m%d_%H%M%S}"
        modified_s = start.timestamp() + length_s if witnessed else 0
        clips.append(clip(name + " (1)" * (name in names) + ".mp4", length_s, modified_s=modified_s))
        names.add(name)
    return clips


@pytest.mark.parametrize("witnessed", [False, True])
@pytest.mark.parametrize("length_s", [420, 900, 3600])
@pytest.mark.parametrize("day", ["2023-03-26", "2023-10-29"])
def test_daylight_saving_neither_adds_nor_drops_an_hour(day, length_s, witnessed):
    clips = night(day, length_s, witnessed=witnessed)
    placed = laid(sorted(clips, key=lambda clip: clip.video.name), zone=BERLIN)
    assert [p.clip.offset_s for p in placed] == pytest.approx(np.arange(len(clips)) * length_s)
    assert not any(p.repeated_s for p in placed)
    assert [p.clip.video for p in placed] == [clip.video for clip in clips]
    # Two files with one name could be either pass, unless something else tells.
    in_doubt = day == "2023-10-29" and length_s != 420 and not witnessed
    assert all(p.clip.continues for p in placed[1:]) != in_doubt


@pytest.mark.parametrize("witness", ["modified_s", "created"])
def test_a_lone_file_in_the_repeated_hour_is_placed_by_a_clock_that_is_wrong_but_even(witness):
    clips = []
    for utc in ("2023-10-28T23:00Z", "2023-10-29T01:30Z", "2023-10-29T03:00Z"):
        start = datetime.fromisoformat(utc)
        noted = start + timedelta(hours=5)
        facts = {witness: noted if witness == "created" else noted.timestamp()}
        clips.append(clip(f"{start.astimezone(BERLIN):%Y%m%d_%H%M%S}.mp4", **facts))
    assert [p.clip.offset_s / 3600 for p in laid(clips, zone=BERLIN)] == pytest.approx([0, 2.5, 4])


def test_modification_times_that_follow_the_wall_clock_cost_no_hour():
    def as_on_a_memory_card(one):
        wall = datetime.strptime(one.video.name[3:18] + "+0200", "%Y%m%d_%H%M%S%z")
        return replace(one, video=replace(one.video, modified_s=wall.timestamp() + one.file_s))

    clips = list(map(as_on_a_memory_card, night("2023-10-29", 420)))
    for some in (clips, clips[:-9]):
        assert [p.clip.offset_s for p in laid(some, zone=BERLIN)] == pytest.approx(np.arange(len(some)) * 420)


def test_a_recording_that_starts_in_the_second_pass_is_placed_there():
    placed = laid(night("2023-10-29", 900, skip=2 * 3600 + 900), zone=BERLIN)
    assert placed[0].clock.isoformat() == "2023-10-29T02:15:00+01:00"
    assert all(p.clip.continues for p in placed[1:])


def test_the_first_file_of_the_second_pass_follows_the_last_of_the_first():
    clips = [clip("20231029_020000.mp4", 5), clip("20231029_025955.mp4", 5)]
    assert layout(clips, zone=BERLIN) == [(0, False), (5, True)]


def test_without_a_zone_the_autumn_is_refused_and_the_spring_is_a_named_gap(caplog):
    with pytest.raises(UsageError, match="--timezone"):
        find_cameras(night("2023-10-29", 420))
    assert [p.clip.continues for p in laid(night("2023-03-26", 900))[1:]].count(False) == 1
    assert "give --timezone" in caplog.text


def test_a_recorder_that_ignores_summer_time_is_found_out():
    with pytest.raises(UsageError, match="skipped that night"):
        find_cameras([clip("20230326_021500.mp4"), clip("20230326_031500.mp4")], zone=BERLIN)


def test_like_audits_are_merged_up_to_a_length():
    (placed,) = laid([at(0)])
    coverage = Coverage("cam", placed, Size(320, 240), audit_s=180)
    for minute, start_s in enumerate(placed.clip.index.times_s[:3600:600].tolist()):
        cause = "dusk" if minute == 4 else None
        audit = Audit(
            span_s=(start_s, start_s + 60), objects=10 * minute, agreement=1 - minute / 10, cause=cause
        )
        part = Span(placed.clip.index, np.array([600 * minute]), start_s, start_s + 60, Sampling())
        coverage.add(Step(0, span=part, result=SpanResult(Detections(), SpanNotes(decoder="", audit=audit))))
    audits = coverage.summary(ViewFollower(Size(320, 240)), DetectorMonitor(["car"])).audits
    assert [audit.span_s for audit in audits] == [(0, 180), (180, 240), (240, 300), (300, 360)]
    assert (audits[0].objects, audits[0].agreement) == (30, pytest.approx((9 + 16) / 30))
