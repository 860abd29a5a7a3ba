from dataclasses import replace
from itertools import product

import numpy as np
import onnx
import pytest
import torch

from otif.evaluate.tracks import idf1
from otif.learn.tracker import PRETRAINED, train_tracker
from otif.learn.tracker_clips import Flaws, detect
from otif.learn.tracker_examples import Examples, record_clip, usual_paths
from otif.learn.tracker_loss import matching_loss
from otif.learn.tracker_network import INPUT_WIDTHS, MEMORY, TrackerNetwork
from otif.learn.tracker_pretraining import pretrain
from otif.learn.tracker_scenes import FRAME_SIZE
from otif.records.errors import OtifError
from otif.records.points import TrackPoints
from otif.track.motion import MotionTracker
from otif.track.recurrent import PATHS, RecurrentTracker, native_network, read_arrays
from otif.track.tracker import track_all
from tests.gpu import need_library
from tests.handmade import track_through
from tests.libraries import import_or_skip


def bend(seed):
    """Cars that take a quarter circle in five seconds, close behind each other, at five frames a second."""
    rng, cars = np.random.default_rng(seed), []
    for car, start in enumerate(np.cumsum(rng.integers(4, 12, 24))):
        angle = np.arange(0, np.pi / 2, rng.normal(0.06, 0.003))
        radius, size = rng.choice([440, 480]), rng.normal(1, 0.05) * np.array([36, 24])
        xs, ys = 100 + radius * np.sin(angle), 520 - radius * np.cos(angle)
        cars.append(track_through(xs, ys, track=car, size=size, frames=start + np.arange(len(xs)), fps=5))
    return TrackPoints.concatenate(cars)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("tracker") / "tracker.onnx"
    path.write_bytes(train_tracker([bend(0), bend(1)], FRAME_SIZE, steps=30))
    return path


def test_it_links_a_bend_at_a_gap_where_motion_alone_cannot(model):
    true, frames = bend(2), np.arange(0, 220, 8)
    found, _ = detect(true, frames, frames / 5, FRAME_SIZE, Flaws(jitter=0.03), np.random.default_rng(0))
    true = true.take(np.isin(true.frame, frames))
    assert idf1(track_all(RecurrentTracker(model, ["car"], FRAME_SIZE, 0.5), found), true) > 0.9
    assert idf1(track_all(MotionTracker(["car"], FRAME_SIZE, 0.5), found), true) < 0.7


def test_the_native_network_agrees_with_onnx_runtime(model):
    onnx.checker.check_model(model, full_check=True)
    rng = np.random.default_rng(0)
    inputs = {name: rng.normal(size=(9, width)).astype(np.float32) for name, width in INPUT_WIDTHS.items()}
    expected = import_or_skip("onnxruntime").InferenceSession(model).run(None, inputs)
    network = native_network(read_arrays(model))
    found = [np.hstack(network.evaluate(*row)) for row in zip(*inputs.values(), strict=True)]
    np.testing.assert_allclose(found, np.hstack(expected), rtol=1e-4, atol=1e-4)


def test_it_builds_on_tensorrt_rtx(model):
    trt = need_library("tensorrt_rtx")
    logger = trt.Logger(trt.Logger.INTERNAL_ERROR)
    builder = trt.Builder(logger)
    network, config = builder.create_network(), builder.create_builder_config()
    parser = trt.OnnxParser(network, logger)
    assert parser.parse(model.read_bytes())
    profile = builder.create_optimization_profile()
    for name, width in INPUT_WIDTHS.items():
        profile.set_shape(name, (1, width), (64, width), (1024, width))
    config.add_optimization_profile(profile)
    assert builder.build_serialized_network(network, config).nbytes > 1000


def test_training_is_seeded(model):
    assert train_tracker([bend(0), bend(1)], FRAME_SIZE, steps=30) == model.read_bytes()


@pytest.mark.parametrize(
    "reference",
    [[], [TrackPoints()], [track_through([100], 100)], [track_through([100, 100], 100)]],
    ids=["no clip", "no track", "one point", "two points"],
)
def test_a_thin_reference_gives_a_model_that_works(reference, tmp_path):
    (path := tmp_path / "tracker.onnx").write_bytes(train_tracker(reference, FRAME_SIZE, steps=3))
    assert len(RecurrentTracker(path, ["car"], FRAME_SIZE, 0.5).finish()) == 0


def test_inferred_points_are_not_learnt_from(tmp_path):
    guessed = replace(bend(0), inferred=np.ones(len(bend(0)), bool))
    (path := tmp_path / "tracker.onnx").write_bytes(train_tracker([guessed], FRAME_SIZE))
    assert len(read_arrays(path)[PATHS]) == 0


@pytest.mark.parametrize("content", [None, b"", b"no model", PRETRAINED.read_bytes()[:2000]], ids=range(4))
def test_a_missing_or_foreign_model_gets_one_sentence(content, tmp_path):
    if content is not None:
        (tmp_path / "tracker.onnx").write_bytes(content)
    with pytest.raises(OtifError, match="not a tracker model"):
        RecurrentTracker(tmp_path / "tracker.onnx", ["car"], FRAME_SIZE, 0.5)


def test_the_loss_equals_that_of_counting_every_matching():
    """Two tracks that compete for one box form a tree, where belief propagation is exact."""
    rng, network = np.random.default_rng(0), TrackerNetwork()
    steps, tracks, pairs = (
        rng.normal(size=(rows, INPUT_WIDTHS[name])).astype(np.float32)
        for name, rows in (("step", 3), ("track", 2), ("pair", 3))
    )
    choice, box, right = np.array([[0, 0, 1], [0, 1, 1], [1, 0, 1]])
    places = np.array([[0, 1, 1], [0, 0, 1]]), np.array([[0, 1], [0, 1]])
    examples = Examples(steps, *places[0], tracks, *places[1], pairs, choice, box, right)

    native, blank = network.native(), np.zeros(MEMORY)
    memories = [blank, native.evaluate(blank, steps[1], tracks[1], pairs[0])[0]]
    scores = [
        native.evaluate(memories[c], steps[2 * c], tracks[c], p) for c, p in zip(choice, pairs, strict=True)
    ]
    odds = np.exp([match - no_match for _, match, no_match in scores])
    taken = np.array([t for t in product((0, 1), repeat=3) if t[0] + t[1] < 2 and t[1] + t[2] < 2])
    chance = np.prod(odds**taken, axis=1) @ taken / np.prod(odds**taken, axis=1).sum()
    assert matching_loss(network, examples).item() == pytest.approx(-np.log(chance[[0, 2]]).mean(), abs=1e-3)


def test_pretraining_learns_from_simulated_traffic(tmp_path):
    (path := tmp_path / "tracker.onnx").write_bytes(pretrain(scene_count=3, steps=60))
    untrained, rng = TrackerNetwork(), np.random.default_rng(0)
    paths = usual_paths(bend(0), FRAME_SIZE)
    clips = [record_clip(untrained.native(), bend(1), paths, FRAME_SIZE, 30, rng) for _ in range(8)]
    with torch.no_grad():
        networks = untrained, TrackerNetwork.load(path), TrackerNetwork.load(PRETRAINED)
        before, after, shipped = (matching_loss(n, Examples.concatenate(clips)) for n in networks)
    assert shipped < after < before
