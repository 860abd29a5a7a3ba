import numpy as np
import pytest

from otif.learn.tracker_examples import record_clip, usual_paths
from otif.learn.tracker_scenes import FRAME_SIZE, random_scene
from otif.track.recurrent import native_network, read_arrays
from tests.track.scenes import PRETRAINED


@pytest.mark.parametrize("seed", range(3))
def test_recorded_examples_are_finite_and_no_box_is_right_for_two_tracks(seed):
    rng = np.random.default_rng(seed)
    true, network = random_scene(rng), native_network(read_arrays(PRETRAINED))
    examples = record_clip(network, true, usual_paths(true, FRAME_SIZE), FRAME_SIZE, 30.0, rng)
    assert all(np.isfinite(part).all() for part in (examples.steps, examples.choices, examples.pairs))
    right = examples.pair_box[examples.pair_is_right == 1]
    assert len(set(right)) == len(right) > 0
