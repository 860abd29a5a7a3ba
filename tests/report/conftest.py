import os
import shutil
from datetime import datetime

import pytest

from otif.records.scene import Movement, Scene
from otif.simulate.drawing import write_video
from otif.simulate.traffic import simulate_traffic
from tests.handmade import input_of, run_of

QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")


@pytest.fixture(scope="session")
def traffic():
    return simulate_traffic(40, fps=5, seed=1)


@pytest.fixture(scope="session")
def scene(traffic):
    return Scene(
        lines=traffic.lines, movements=Movement.between_arms({line.name: line.name for line in traffic.lines})
    )


@pytest.fixture(scope="session")
def video(traffic, tmp_path_factory):
    """In a format that no browser plays."""
    path = tmp_path_factory.mktemp("video") / "pole.avi"
    write_video(traffic, path, "mpeg4", {"b": "600k"})
    return path


@pytest.fixture
def tracks(traffic, video, tmp_path):
    """The simulator's own tracks, as a run of its video."""
    entry = input_of(40, path=video, size=traffic.size, fps=5, clock=datetime(2025, 5, 6, 7, 30))
    return run_of(tmp_path / "run", traffic.points, [entry])


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        (pytest.fail if os.environ.get("OTIF_REQUIRE_BROWSER") else pytest.skip)(
            "needs Chromium; see .ci/install-browser"
        )
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def tab(browser):
    """Fails the test on a script error, a blocked resource, a dialog, or a request that would leave loopback."""
    page, faults = browser.new_page(viewport={"width": 1300, "height": 800}), []
    page.set_default_timeout(60_000)
    page.route(
        lambda url: not url.startswith(("http://127.0.0.1:", "file:")),
        lambda r: (faults.append(r.request.url), r.abort()),
    )
    page.on("pageerror", faults.append)
    page.on(
        "console", lambda message: "Content Security Policy" in message.text and faults.append(message.text)
    )
    page.on(
        "dialog",
        lambda dialog: (dialog.type == "beforeunload" or faults.append(dialog.message), dialog.accept()),
    )
    yield page
    page.close()
    assert not faults
