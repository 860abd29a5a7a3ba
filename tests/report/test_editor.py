import http.client
import json
from urllib.parse import urlsplit

import numpy as np
import pytest

from otif.api.pages import edit_scene
from otif.records.errors import UsageError
from otif.records.scene import Scene
from tests.report.slow_server import hold_requests, release_requests

MARKUP = '</script><img src=x onerror="alert(1)">'


def on_screen(tab, x, y):
    script = "([x, y]) => { const p = new DOMPoint(x, y).matrixTransform(picture.getScreenCTM()); return [p.x, p.y] }"
    return tab.evaluate(script, [x, y])


def draw(tab, tool, *places):
    tab.get_by_role("button", name=tool, exact=True).click()
    for place in places:
        tab.mouse.click(*on_screen(tab, *place))


def save(tab):
    tab.click("#save")
    tab.wait_for_selector("#status:text-is('Saved.')")


def test_a_first_count_needs_no_drawing(tab, tracks):
    with edit_scene(tracks) as page:
        tab.goto(page.url)
        tab.wait_for_selector("#status:text-is('Not saved yet.')")
        shown = sum(map(int, tab.locator("#movements output").all_inner_texts()))
        assert tab.locator("#picture image").count() == 1
        for _ in range(2):
            tab.click("#turn-compass")
        save(tab)
    top = min(Scene.load(tracks.path / "scene.toml").lines, key=lambda line: line.start[1])
    assert top.name == "east"
    rows = tracks.movements(tracks.path / "scene.toml").to_pylist()
    assert shown == sum(row["count"] for row in rows if row["approach"]) > 10
    assert {row["approach"] for row in rows if row["movement"].startswith("east to")} == {"WB"}


def test_saving_preserves_class_aliases(tab, tracks, tmp_path):
    path = tmp_path / "scene.toml"
    aliases = '[class_aliases]\n"Tuk Tuk" = "motorbike"  # Three wheels\nlkw = "heavy_truck"\n'
    path.write_text(aliases)
    with edit_scene(tracks, path) as page:
        tab.goto(page.url)
        draw(tab, "Line", (100, 100), (100, 260))
        save(tab)
    assert aliases in path.read_text()
    scene = Scene.load(path)
    assert (len(scene.lines), scene.class_aliases) == (1, {"Tuk Tuk": "motorcycle", "lkw": "heavy truck"})


def test_drawing_every_kind_of_shape(tab, tracks, tmp_path):
    path = tmp_path / "scene.toml"
    path.write_text("# Keep me\nheavy_truck_size = 2\n")
    with edit_scene(tracks, path) as page:
        tab.goto(page.url)
        draw(tab, "Line", (100, 100), (100, 260))
        draw(tab, "Line", (540, 100), (540, 260))
        tab.click("#add-movement")
        tab.get_by_label("approach").select_option("EB")
        tab.locator("#lines input").first.fill(MARKUP)
        tab.locator("#lines button:text('Flip')").last.click()
        draw(tab, "Crosswalk", (240, 130), (260, 130), (260, 230), (240, 230))
        draw(tab, "Zone", (300, 20), (340, 20), (340, 90), (300, 20))
        draw(tab, "Ignored area", (10, 10), (90, 10), (90, 60))
        tab.keyboard.press("Enter")
        for number, (x, y) in enumerate([(20, 320), (620, 320), (620, 40), (200, 40)]):
            draw(tab, "Ground point", (x, y))
            tab.get_by_label("x in metres").nth(number).fill(str(x / 10))
            tab.get_by_label("y in metres").nth(number).fill(str(y / 10))
            if not number:
                tab.wait_for_selector("#status.warning:has-text('4 ground points')")
        tab.fill("#time-zone", "Europe/Oslo")
        tab.mouse.move(*on_screen(tab, 100, 260))
        tab.mouse.down()
        tab.mouse.move(*on_screen(tab, 120, 280))
        tab.mouse.up()
        draw(tab, "Line", (5, 200), (60, 200))
        tab.click("#undo")
        save(tab)
        tab.reload()
        tab.wait_for_selector("#status:text-is('Saved.')")
        assert MARKUP in tab.locator("#drawn text").all_text_contents()
    scene = Scene.load(path)
    assert path.read_text().startswith("# Keep me\nheavy_truck_size = 2\n")
    ends = [(*line.start, *line.end) for line in scene.lines]
    assert np.allclose(ends, [(100, 100, 120, 280), (540, 260, 540, 100)], atol=1)
    assert [(way.entry, way.exit, way.approach) for way in scene.movements] == [(MARKUP, "line 2", "EB")]
    assert [len(area.corners) for area in (*scene.crosswalks, *scene.zones, *scene.ignored)] == [4, 3, 3]
    assert np.allclose(
        [p.pixel for p in scene.ground], [np.multiply(p.metres, 10) for p in scene.ground], atol=1
    )
    assert scene.time_zone == "Europe/Oslo"


def test_a_change_made_elsewhere_is_not_lost(tab, tracks):
    with edit_scene(tracks) as page:
        tab.goto(page.url)
        (tracks.path / "scene.toml").write_text("# By hand\n")
        tab.click("#save")
        tab.wait_for_selector("#status:has-text('changed elsewhere')")
    assert (tracks.path / "scene.toml").read_text() == "# By hand\n"


def test_only_its_own_page_is_answered(tracks):
    with edit_scene(tracks) as page:
        address = urlsplit(page.url)

        def status(path, **headers):
            connection = http.client.HTTPConnection(address.netloc)
            body = json.dumps({"scene": {}, "revision": ""})
            connection.request("POST", path, body, {"Content-Type": "application/json", **headers})
            return connection.getresponse().status

        assert page._server.socket.getsockname()[0] == "127.0.0.1"
        assert status("/save") == status("/wrong/save") == 403
        assert status(f"{address.path}save", Origin="http://site.invalid") == 403
        assert status(f"{address.path}save", Host="site.invalid") == 400
        assert not (tracks.path / "scene.toml").exists()
        assert status(f"{address.path}save", Origin=f"http://{address.netloc}") == 200
        with pytest.raises(UsageError, match="Cannot listen"):
            edit_scene(tracks, port=address.port)


def test_typing_outlives_timers_and_late_answers(tab, tracks):
    with edit_scene(tracks) as page:
        tab.clock.install()
        tab.goto(page.url)
        tab.clock.run_for(1000)
        tab.wait_for_selector("#status:text-is('Not saved yet.')")
        tab.clock.pause_at("2100-01-01")
        for field in (
            tab.locator("#movements input").first,
            tab.locator("#time-zone"),
            tab.locator("#lines input").first,
        ):
            field.fill("UTC")
            tab.clock.run_for(1000)
            assert field.input_value() == "UTC"
        hold_requests(tab)
        tab.click("#propose")
        tab.fill("#time-zone", "Europe/Oslo")
        release_requests(tab)
        tab.wait_for_selector("#drawn text:text-is('UTC')", state="detached")
        save(tab)
    assert Scene.load(tracks.path / "scene.toml").time_zone == "Europe/Oslo"


def test_a_long_message_does_not_move_the_picture(tab, tracks):
    with edit_scene(tracks) as page:
        tab.goto(page.url)
        before = on_screen(tab, 100, 100)
        tab.fill("#time-zone", "Nowhere " * 40)
        tab.get_by_role("button", name="Ignored area").click()
        tab.wait_for_selector("#status.warning")
        assert on_screen(tab, 100, 100) == before


def test_saving_twice_at_once_is_no_conflict(tab, tracks):
    with edit_scene(tracks) as page:
        tab.goto(page.url)
        tab.evaluate("for (const id of ['save', 'turn-compass', 'save']) document.getElementById(id).click()")
        tab.wait_for_selector("#status:text-is('Saved.'), #status.warning")
        assert tab.inner_text("#status") == "Saved."
    assert "northeast" in (tracks.path / "scene.toml").read_text()
