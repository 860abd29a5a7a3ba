import ast

import av
import numpy as np
import onnx
import pytest

from otif.evaluate.detections import match_detections
from otif.evaluate.overlap import overlapping_pairs
from otif.records.classes import ROAD_USERS
from otif.records.detections import Detections
from otif.simulate.drawing import draw_frames, write_video
from otif.simulate.drawing_detector import drawing_detector
from otif.simulate.traffic import simulate_traffic
from tests.handmade import track_through
from tests.libraries import import_or_skip

TRAFFIC = simulate_traffic(2, seed=3, per_minute=90, mix=dict.fromkeys(ROAD_USERS, 1))
FRAME = 37


@pytest.fixture(scope="module")
def detect():
    onnxruntime = import_or_skip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(drawing_detector(), options)

    def detect(picture, scale=1):
        images = np.stack([np.zeros_like(picture), picture]).transpose(0, 3, 1, 2).astype(np.float32) / 255
        black, rows = session.run(None, {"images": images})[0].transpose(0, 2, 1)
        assert np.isfinite(rows).all()
        assert black[:, 4:].max() == 0
        rows = rows[rows[:, 4:].max(axis=1) > 0.25]
        boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2]) / scale
        return one_frame(boxes, rows[:, 4:].argmax(axis=1))

    return detect


def one_frame(boxes, labels):
    count = len(boxes)
    return Detections(np.zeros(1, int), np.zeros(1), np.zeros(count, int), boxes, np.ones(count), labels)


def assert_finds(found, boxes, labels, within_px):
    true = one_frame(boxes, labels)
    rows, true_rows, _ = overlapping_pairs(found, true, 0.3)
    assert rows.tolist() == list(range(len(found)))
    assert match_detections(found, true, 0.3, by_class=True).recall == 1
    assert np.abs(found.boxes - boxes[true_rows]).max() <= within_px


def truth():
    points = TRAFFIC.points.take(TRAFFIC.points.frame == FRAME)
    return points.boxes, points.labels


def test_looks_like_a_yolo_export():
    model = onnx.load_from_string(drawing_detector())
    onnx.checker.check_model(model, full_check=True)
    names = ast.literal_eval({p.key: p.value for p in model.metadata_props}["names"])
    assert names == dict(enumerate(ROAD_USERS))
    assert set(truth()[1]) == set(names)


@pytest.mark.parametrize("codec", ["libx264", "libvpx-vp9"])
def test_reads_compressed_rescaled_and_darkened_video(detect, tmp_path, codec):
    write_video(TRAFFIC, tmp_path / "traffic.mp4", codec)
    with av.open(tmp_path / "traffic.mp4") as container:
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(50) / 25)
    for scale, light in [(0.5, 1), (0.75, 1), (1, 1), (2, 1), (1, 0.25)]:
        picture = frames[FRAME].to_ndarray(format="rgb24", width=int(640 * scale), height=int(360 * scale))
        assert_finds(detect(picture * light, scale), *truth(), within_px=2.5)


def test_a_crop_gives_the_visible_boxes_alone_and_on_a_canvas(detect):
    boxes, labels = truth()
    picture = list(draw_frames(TRAFFIC))[FRAME]
    x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2)[labels == ROAD_USERS.index("bus")][0].astype(int)
    crop = picture[: y + 1, : x + 1]
    boxes = np.rint(boxes).clip(0, [x + 1, y + 1] * 2)
    visible = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 0
    assert_finds(detect(crop), boxes[visible], labels[visible], within_px=0.5)
    canvas = np.pad(crop, [(31, 50), (31, 20), (0, 0)], constant_values=114)
    assert_finds(detect(canvas), boxes[visible] + 31, labels[visible], within_px=0.5)


def test_bare_points_at_an_odd_size(detect, tmp_path):
    points = track_through(np.linspace(100, 301, 10), 241, label=3)
    write_video(points, tmp_path / "odd.mkv", size=(321, 241))
    with av.open(tmp_path / "odd.mkv") as container:
        pictures = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert (len(pictures), pictures[0].shape) == (10, (241, 321, 3))
    assert_finds(detect(pictures[-1]), points.boxes[-1:], points.labels[-1:], within_px=1)
