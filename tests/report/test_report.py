import base64
import io
from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import pytest
from PIL import Image

from otif.api.exchange import import_tracks
from otif.api.pages import report
from otif.records.audit import Audit
from otif.records.errors import UsageError
from otif.records.points import TrackPoints
from otif.records.scene import Line, Movement, Scene
from otif.records.setting import Setting
from otif.report.curve import write_curve
from otif.report.turning import turning_diagram
from otif.simulate.drawing import HUES_DEGREES, tint
from otif.store.manifest import KeptPlan
from otif.store.plan import Findings, Plan, Trial
from tests.handmade import input_of, run_of, track_through

MARKUP = '</text></svg><img src=x onerror="alert(1)">{{7*7}}'
ROAD = Scene(
    lines=[Line("in", (100, 200), (100, 40)), Line("out", (220, 200), (220, 40))],
    movements=[Movement(name="through", entry="in", exit="out")],
)


def rows_of(tab, selector):
    return [
        [cell.strip() for cell in row.strip().split("\t")]
        for row in tab.locator(selector).first.locator("tr").all_inner_texts()
    ]


def cars_at(times_s, label=3):
    return TrackPoints.concatenate(
        [
            track_through(
                np.linspace(20, 300, 8), 120, track=i, label=label, frames=25 * time_s + 5 * np.arange(8)
            )
            for i, time_s in enumerate(times_s)
        ]
    )


def test_it_shows_the_counts_and_the_counted(tab, tracks, scene):
    tab.goto(report(tracks, scene=scene).as_uri())
    true = Counter()
    for row in tracks.movements(scene).to_pylist():
        true[row["movement"]] += row["count"] * (row["class"] not in ("person", "bicycle"))
    head, *bins, total = rows_of(tab, "#counts .wide")
    shown = dict(zip(head[1:-1], map(int, total[1:]), strict=True))
    assigned = shown.pop("Total")
    assert shown == true
    assert [row[0] for row in bins] == ["07:30:00", "07:30:10", "07:30:20", "07:30:30"]
    assert sum(map(int, tab.locator("#turning .count").all_text_contents())) == assigned > 8
    assert tab.locator("#paths image").count() == tab.locator("#volumes svg").count() == 1
    assert not tab.locator("script").count()
    thumbnails = tab.eval_on_selector_all(".sheet img", "all => all.map(i => [i.alt, i.src, i.naturalWidth])")
    assert len(thumbnails) > 10
    for kind, address, width in thumbnails:
        middle = np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))))[
            54, width // 2
        ]
        assert max(HUES_DEGREES, key=lambda name: tint(HUES_DEGREES[name]) @ middle) == kind


def test_names_stay_text(tab, tmp_path):
    scene = Scene(
        lines=[Line(MARKUP, (100, 200), (100, 40)), ROAD.lines[1]],
        movements=[Movement(name=f"{MARKUP}!", entry=MARKUP, exit="out")],
        groups={MARKUP: ["car"]},
    )
    audit = Audit(span_s=(0, 10), objects=20, agreement=0.5, redone_s=[(2, 9)], cause=MARKUP)
    tracks = run_of(tmp_path, cars_at([1, 4]), [input_of(path=MARKUP, camera=MARKUP, audits=[audit])])
    tab.goto(report(tracks, scene=scene, note=MARKUP).as_uri())
    assert not tab.locator("img").count()
    assert tab.inner_text("h1") == tab.title() == MARKUP
    assert MARKUP[:20] in tab.text_content("#volumes svg")
    assert rows_of(tab, "#findings")[1][1:] == [MARKUP, "50%", "7 s"]


def test_a_day_with_a_hole_and_no_video_left(tab, tmp_path):
    volumes = {32: 100, 33: 120, 34: 150, 35: 130}
    quarters = [quarter for quarter in range(96) if quarter != 8]
    inputs = [
        input_of(
            900,
            path=tmp_path / f"{q}.mp4",
            offset_s=900 * q,
            clock=datetime(2025, 5, 6) + timedelta(minutes=15 * q),
        )
        for q in quarters
    ]
    inputs[1] = inputs[1].but(covered_s=[(0, 450)], unusable_s=[(450, 900)])
    parts = [(number, cars_at(range(volumes.get(q, 5)))) for number, q in enumerate(quarters)]
    path = report(run_of(tmp_path, parts, inputs), scene=ROAD)
    assert path.stat().st_size < 400_000
    tab.goto(path.as_uri())
    assert "does not exist" in tab.inner_text(".note")
    assert rows_of(tab, "#peaks")[1] == [
        "(junction)",
        "2025-05-06 08:00 to 09:00 (AM)",
        "500",
        "0.83",
        "0.0%",
    ]
    rows = {row[0]: row[1:] for row in rows_of(tab, "#counts .wide")}
    assert (rows["00:15"], rows["02:00"], rows["08:30"]) == (
        ["5", "5", "0", "50%"],
        ["", "no video"],
        ["150", "150", "0", "100%"],
    )


def test_the_autumn_hour_comes_twice(tmp_path):
    tracks = run_of(tmp_path, cars_at([5]), [input_of(3 * 3600)])
    text = report(tracks, scene=ROAD, start="2025-10-26T01:00", time_zone="Europe/Berlin").read_text()
    assert "02:15 +0200" in text
    assert "02:15 +0100" in text
    assert "01:00:00 +0200 to 2025-10-26 03:00:00 +0100" in text


def test_an_imported_run_with_no_scene(tmp_path):
    rows = (
        f"{frame + 1},{car},{10 * frame},{100 + 9 * car},40,20,1,-1,-1,-1"
        for frame in range(28)
        for car in (1, 2)
    )
    (tmp_path / "gt.txt").write_text("\n".join(rows))
    text = report(import_tracks(tmp_path / "gt.txt", tmp_path / "run", fps=10, size="320x240")).read_text()
    assert all(
        said in text for said in ("no video to show", "were proposed", "west to east", "no tuned plan")
    )


@pytest.mark.parametrize("entry", [input_of(), input_of(covered_s=[], unusable_s=[(0, 10)])])
def test_a_run_with_no_track(tmp_path, entry):
    assert "Counts by line" in report(run_of(tmp_path, [], [entry]), scene="a=10,10,200,200").read_text()


def test_a_report_is_of_one_camera(tmp_path):
    tracks = run_of(tmp_path, [(1, cars_at([1]))], [input_of(camera="a"), input_of(camera="b")])
    with pytest.raises(UsageError, match="2 cameras"):
        report(tracks, scene=ROAD)
    assert "<h1>b</h1>" in report(tracks, scene=ROAD, camera="b").read_text()
    with pytest.raises(UsageError, match=r"must end in \.html"):
        report(tracks, tmp_path / "manifest.json", ROAD, camera="b")


def test_the_diagram_follows_the_compass(scene):
    turned = scene.but(
        lines=[Line(a.name, b.start, b.end) for a, b in zip(scene.lines, scene.lines[::-1], strict=True)]
    )
    arms = turning_diagram(turned, [1] * len(scene.movements)).arms
    assert {arm.name: np.round(arm.outward) for arm in arms} == {
        "north": -1j,
        "east": 1,
        "south": 1j,
        "west": -1,
    }


def test_the_curve_as_a_file_and_in_the_report(tmp_path):
    curve = [
        Trial(setting=Setting(), cost=cost, accuracy=accuracy) for cost, accuracy in [(2, 1), (0.1, 0.97)]
    ]
    findings = Findings(
        classes=["car"], frame_size=(320, 240), curve=curve, chosen=1, max_loss=0.05, events=9, machine={}
    )
    for name in ("curve.svg", "curve.png"):
        write_curve(findings, tmp_path / name)
    assert "chosen" in (tmp_path / "curve.svg").read_text()
    assert Image.open(tmp_path / "curve.png").width > 1000

    tracks = run_of(tmp_path / "run", cars_at([1]))
    Plan(findings, {}).save(tracks.path / "plans/a.plan")
    tracks.manifest.but(plans={"pole": KeptPlan(file="plans/a.plan", setting=Setting())}).save(tracks.path)
    assert "5% below the best" in report(tracks, scene=ROAD).read_text()


def test_a_line_that_a_knock_hides_shows_no_zero(tab, tmp_path):
    shifts = [{"from_s": 30, "to_first_view": (1, 0, -110, 0, 1, 0)}]
    tracks = run_of(tmp_path, cars_at([1, 21]), [input_of(60, shifts=shifts)])
    tab.goto(report(tracks, scene=ROAD, every=20).as_uri())
    assert "line out was out of the picture for 30 s" in tab.inner_text(".lost")
    assert [row[1:3] for row in rows_of(tab, "#counts .wide")[1:4]] == [
        ["1", "1"],
        ["1 *", "1 *"],
        ["*", "0 *"],
    ]
