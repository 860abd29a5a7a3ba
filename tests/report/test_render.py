import av
import numpy as np
import pytest
from PIL import ImageColor

from otif.records.errors import UsageError
from otif.records.view import Shift
from otif.report.colours import colour_of
from otif.report.overlay import Overlay
from otif.simulate.drawing import write_pictures
from tests.handmade import input_of, run_of, track_through

LINE = "gate=200,100,200,220"


def frames_of(path):
    with av.open(path) as container:
        return {
            round(frame.time, 2): frame.to_ndarray(format="rgb24").astype(int)
            for frame in container.decode(video=0)
        }


def is_line(pixels):
    return pixels[..., 0] - pixels[..., 2] > 80


@pytest.fixture
def two_files(tmp_path):
    """A car crosses at 2.5 s. The camera is knocked at the start of the second file."""
    write_pictures([np.full((240, 320, 3), 60, np.uint8)] * 20, video := tmp_path / "plain.mp4", 10)
    knock = Shift(from_s=0, to_first_view=(1, 0, 30, 0, 1, 0))
    inputs = [input_of(2, path=video, fps=10), input_of(2, path=video, fps=10, offset_s=2, shifts=[knock])]
    frames = np.arange(0, 40, 3)
    car = track_through(75 + 5 * frames - 30 * (frames >= 20), 200, label=3, frames=frames % 20, fps=10)
    return run_of(tmp_path / "run", [(frames // 20, car)], inputs)


def test_boxes_and_lines_lie_where_they_belong(two_files, tmp_path):
    frames = frames_of(two_files.render(tmp_path / "out.mp4", LINE))
    assert list(frames) == [number / 10 for number in range(40)]
    assert is_line(frames[1.0][115, 199:202]).any()
    assert is_line(frames[3.0][115, 169:172]).any()
    assert not is_line(frames[3.0][115, 190:]).any()
    assert np.flatnonzero(frames[1.0][190, :190, 1] > 120).tolist() == [105, 144]
    assert abs(frames[3.4][198:200, 210:220].mean(axis=(0, 1)) - ImageColor.getrgb(colour_of(1))).max() < 40


def test_counts_run_from_the_start_of_the_film(two_files, tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr(Overlay, "panel", lambda self, frame, title, rows: shown.append(rows[1][1:]))
    two_files.render(tmp_path / "out.mp4", "gate=202,100,202,220", from_s=1.5, until_s=3, longest_px=160)
    assert shown == [("gate (backward)", 0)] * 11 + [("gate (backward)", 1)] * 4


def test_refusals(two_files, tmp_path):
    with pytest.raises(UsageError, match="own videos"):
        two_files.render(tmp_path / "plain.mp4", LINE)
    with pytest.raises(UsageError, match="no video in that time"):
        two_files.render(tmp_path / "out.mp4", LINE, from_s=9)
    assert not list(tmp_path.glob("out*"))
