"""Makes the recurrent tracker's pre-trained network: `python -m otif.learn.tracker_pretraining`."""

import numpy as np
import torch

from otif._core import tracking
from otif.learn.pace import progress
from otif.learn.tracker import PRETRAINED, fit
from otif.learn.tracker_examples import Examples, record_clip, usual_paths
from otif.learn.tracker_network import TrackerNetwork
from otif.learn.tracker_scenes import FRAME_SIZE, random_scene
from otif.records.points import TrackPoints


def pretrain(scene_count: int = 700, steps: int = 20_000, seed: int = 0) -> bytes:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    network = TrackerNetwork()
    scenes = [
        scene
        for scene in (random_scene(rng) for _ in range(scene_count))
        if len(np.unique(scene.frame)) > 450
    ]

    def make_clip(native: tracking.Network, guidance: float) -> Examples:
        # One end of a scene stands for the reference, which may be short or missing. The rest is tracked.
        scene = scenes[rng.integers(len(scenes))]
        from_end_s = scene.time_s if rng.random() < 0.5 else scene.time_s.max() - scene.time_s
        is_reference = from_end_s < np.clip(rng.uniform(-4, 34), 0, 28)
        paths = usual_paths(scene.take(is_reference), FRAME_SIZE)
        if rng.random() < 0.12:  # The camera has been knocked since.
            paths[:, 2:] = (
                (paths[:, 2:] - 0.5) * rng.normal(1, 0.08) + 0.5 + np.tile(rng.normal(0, 0.03, 2), 2)
            )
        return record_clip(native, scene.take(~is_reference), paths, FRAME_SIZE, guidance, rng)

    fit(network, make_clip, progress(steps), learning_rate=6e-3, rng=rng)
    return network.to_onnx(usual_paths(TrackPoints(), FRAME_SIZE))


if __name__ == "__main__":
    torch.set_num_threads(1)  # The layers are too small to share out.
    PRETRAINED.write_bytes(pretrain())
