import json
from collections import Counter
from itertools import pairwise

import pytest

from otif.api.pages import review
from otif.query.movements import NO_MOVEMENT
from otif.records.errors import VideoError
from tests.handmade import input_of, run_of
from tests.report.slow_server import hold_requests, release_requests


def intervals_of(tracks):
    return json.loads((tracks.path / "review.json").read_text())["cameras"]["pole"]["intervals"]


def test_from_a_hand_count_to_the_error(tab, tracks, scene):
    events = [row for row in tracks.events(scene).to_pylist() if row["movement"] not in (None, NO_MOVEMENT)]
    ours = 0
    with review(tracks, scene, intervals=2, interval_s=10, seed=0) as page:
        tab.goto(page.url)
        tab.wait_for_selector("#phase:has-text('Count')")
        tab.keyboard.press("Space")
        tab.wait_for_selector("#phase.counting")
        assert tab.evaluate("document.querySelector('video').videoWidth") == 640
        assert set(tab.locator("#tally button").all_inner_texts()) == {"0"}
        for interval in intervals_of(tracks):
            from_s, until_s = interval["time_s"]
            seen = Counter(
                (row["movement"], row["class"]) for row in events if from_s <= row["timeline_s"] < until_s
            )
            ours += seen.total()
            for flow, kind in [*seen.elements(), *[("west to west", "bus")] * 3]:
                tab.get_by_label(f"{flow}, {kind}").click()
            tab.get_by_label("west to west, bus").click(button="right")
            tab.get_by_label("west to west, car").click()
            tab.click("#undo")
            tab.click("#done")
        tab.wait_for_selector("#status:has-text('All counted')")
    with review(tracks, scene, intervals=3) as page:
        tab.goto(page.url)
        assert tab.locator("#intervals button").all_inner_texts() == ["1 ✓", "2 ✓", "3"]

    tab.goto(tracks.report(tracks.path / "report.html", scene).as_uri())
    rows = {row.split("\t")[0]: row.split("\t")[1:] for row in tab.locator("#review tr").all_inner_texts()}
    assert ours > 3
    assert rows["All"][:3] == [str(ours + 4), str(ours), f"\N{MINUS SIGN}{4 / (ours + 4):.1%}"]
    assert rows["west to west"][:2] == ["4", "0"]
    assert rows["car"][0] == rows["car"][1]


def test_it_says_saved_only_once_the_last_click_is(tab, tracks, scene):
    with review(tracks, scene, intervals=2, interval_s=5) as page:
        tab.route("**/*.mp4", lambda route: route.abort())
        tab.goto(page.url)
        tab.click("#done")
        tab.wait_for_selector("#status:has-text('1 of 2')")
        hold_requests(tab, after=1)
        tab.evaluate(
            "for (const button of ['#tally button', '#done']) document.querySelector(button).click()"
        )
        tab.wait_for_function("() => Boolean(window.isHolding)")
        assert "All counted" not in tab.inner_text("#status")
        release_requests(tab)
        tab.wait_for_selector("#status:has-text('All counted')")
    assert intervals_of(tracks)[1]["done"]


def test_intervals_lie_apart_in_covered_video(traffic, video, scene, tmp_path):
    entry = input_of(
        40, path=video, size=traffic.size, fps=5, covered_s=[(0, 12), (22, 40)], unusable_s=[(12, 22)]
    )
    tracks = run_of(tmp_path, traffic.points, [entry])
    review(tracks, scene, intervals=5).close()
    times_s = sorted(interval["time_s"] for interval in intervals_of(tracks))
    assert times_s == [list(slot) for slot in (*pairwise([0, 6, 12]), *pairwise([22, 28, 34, 40]))]


def test_it_needs_the_video(traffic, scene, tmp_path):
    with pytest.raises(VideoError, match="does not exist"):
        review(
            run_of(tmp_path, traffic.points, [input_of(40, path=tmp_path / "gone.mp4", size=traffic.size)]),
            scene,
        )


def test_a_hand_count_stays_with_its_video_when_the_run_grows(traffic, video, scene, tmp_path):
    entry = input_of(40, path=video, size=traffic.size, fps=5)
    tracks = run_of(tmp_path, traffic.points, [entry])
    review(tracks, scene, intervals=2).close()
    stored = tmp_path / "review.json"
    stored.write_text(stored.read_text().replace('"done": false', '"done": true'))
    counted = sum(row["count"] for row in tracks.movements(scene).to_pylist() if row["approach"])

    earlier = input_of(100, path=tmp_path / "earlier.mp4", size=traffic.size)
    grown = run_of(tmp_path, [(1, traffic.points)], [earlier, entry.but(offset_s=100)])
    text = grown.report(tmp_path / "report.html", scene).read_text()
    assert f"<th>All<td>0<td>{counted}\n" in text
    assert "Video was added" in text


def test_no_interval_is_drawn_while_a_line_is_out_of_the_picture(traffic, video, scene, tmp_path):
    shifts = [{"from_s": 20, "to_first_view": (1, 0, -200, 0, 1, 0)}]
    tracks = run_of(
        tmp_path, traffic.points, [input_of(40, path=video, size=traffic.size, fps=5, shifts=shifts)]
    )
    review(tracks, scene, intervals=4, interval_s=10).close()
    assert max(interval["time_s"][1] for interval in intervals_of(tracks)) == 20
