import re
import signal
import subprocess
import sys
from http.client import HTTPConnection

import av
from typer.testing import CliRunner

from otif.cli import app


def otif(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_propose_report_render(tracks, tmp_path):
    assert otif("scene", tracks.path, "--propose") == f"{tracks.path / 'scene.toml'}\n"
    otif("report", tracks.path, "--every", "20s", "--title", "Mill Lane")
    text = (tracks.path / "report.html").read_text()
    assert all(said in text for said in ("<h1>Mill Lane", "bins of 20 s", "north to south"))
    assert "were proposed" not in text
    otif("render", tracks.path, "-o", tmp_path / "out.mp4", "--from", 2, "--until", 4, "--size", 320)
    with av.open(tmp_path / "out.mp4") as container:
        assert [(frame.width, frame.height) for frame in container.decode(video=0)] == [(320, 180)] * 10


def test_commands_that_hide_scipy_from_numba_do_without_it(tracks, tmp_path):
    run, mot = str(tracks.path), str(tmp_path / "tracks.txt")
    calls = [
        ["scene", run, "--propose"],
        ["export", run, "-o", str(tmp_path / "study.xlsx")],
        ["export", run, "-o", mot],
        ["import", mot, "-o", str(tmp_path / "imported"), "--fps", "5", "--size", "640x360"],
    ]
    code = f"import otif.cli\nfor call in {calls}: otif.cli.app(call, standalone_mode=False)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_page_is_served_until_it_is_interrupted(tracks, scene):
    scene.save(tracks.path / "scene.toml")
    command = [sys.executable, "-m", "otif", "review", tracks.path, "--no-browser"]
    # A test run in the background would hand on that it ignores the signal.
    heed = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        try:
            host, path = re.search(r"http://(127\.0\.0\.1:\d+)(\S+)", process.stderr.readline()).groups()
            connection = HTTPConnection(host)
            connection.request("GET", path)
            assert b"Count by hand" in connection.getresponse().read()
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0


def test_the_demo_counts_what_was_simulated(tmp_path):
    rows = [line.split()[-2:] for line in otif("demo", "-o", tmp_path).splitlines()[1:]]
    assert len(rows) == 12
    assert all(count == simulated != "0" for count, simulated in rows)
    assert "are simulated" in (tmp_path / "simulated-report.html").read_text()
