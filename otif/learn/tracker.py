"""Trains the recurrent tracker for one camera, starting from a network that knows simulated traffic."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from otif._core import tracking
from otif.learn.pace import progress
from otif.learn.tracker_examples import Examples, record_clip, usual_paths
from otif.learn.tracker_loss import matching_loss
from otif.learn.tracker_network import TrackerNetwork
from otif.records.boxes import extents
from otif.records.frames import Size
from otif.records.points import TrackPoints

PRETRAINED = Path(__file__).with_name("tracker_pretrained.onnx")
"""Made by `python -m otif.learn.tracker_pretraining`, from simulated traffic alone."""

_PAIRS_PER_BATCH = 4000
_MOST_CLIPS_PER_BATCH = 16
_KEPT_CLIPS = 1500
_KEPT_PAIRS = 5_000_000  # One clip of a crowd holds tens of thousands.
_GUIDANCE = (1.0, 3.0, 30.0)

ClipMaker = Callable[[tracking.Network, float], Examples]
"""Records one new clip with this network and guidance."""


def train_tracker(
    reference: Sequence[TrackPoints],
    frame_size: Size,
    *,
    steps: int = 300,
    seconds: float = math.inf,
    seed: int = 0,
) -> bytes:
    """The ONNX model for `RecurrentTracker`, from the reference tracks of each sampled clip.

    With no `steps`, or no track to learn from, it is the pre-trained network with the reference's paths.
    """
    clips = _numbered_apart(reference)
    paths = usual_paths(TrackPoints.concatenate(clips), frame_size)
    network, rng = TrackerNetwork.load(PRETRAINED), np.random.default_rng(seed)
    shares = np.sqrt([len(clip) for clip in clips])

    def make_clip(native: tracking.Network, guidance: float) -> Examples:
        clip = clips[rng.choice(len(clips), p=shares / shares.sum())]
        return record_clip(native, clip, paths, frame_size, guidance, rng)

    if clips:
        fit(network, make_clip, progress(steps, seconds), learning_rate=3e-4, rng=rng)
    return network.to_onnx(paths)


def fit(
    network: TrackerNetwork,
    make_clip: ClipMaker,
    steps: Iterator[float],
    learning_rate: float,
    rng: Generator,
) -> None:
    """Each step records a clip with the network as it then is, and learns from a batch of recent clips."""
    optimizer = torch.optim.AdamW(network.parameters(), learning_rate, betas=(0.9, 0.99), fused=True)
    recent: list[Examples] = []
    for done in steps:
        clip = make_clip(network.native(), rng.choice(_GUIDANCE))
        if len(clip.pairs):
            recent = [*recent[-_KEPT_CLIPS:], clip]
        while len(recent) > 1 and sum(len(kept.pairs) for kept in recent) > _KEPT_PAIRS:
            del recent[0]
        if not recent:
            continue
        drawn = [recent[i] for i in rng.permutation(len(recent))[:_MOST_CLIPS_PER_BATCH]]
        needed = np.searchsorted(np.cumsum([len(clip.pairs) for clip in drawn]), _PAIRS_PER_BATCH) + 1
        optimizer.param_groups[0]["lr"] = learning_rate * min(20 * done + 0.05, 1 - done)
        optimizer.zero_grad()
        matching_loss(network, Examples.concatenate(drawn[:needed])).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()


def _numbered_apart(reference: Sequence[TrackPoints]) -> list[TrackPoints]:
    """The clips that show some motion or rest, without inferred points, and with no id in two of them."""
    clips, first_id = [], 0
    for points in reference:
        has_area = (extents(points.boxes) >= 1).all(axis=1)
        seen = points.take(has_area & ~points.inferred)
        lengths = np.diff(seen.starts)
        if len(np.unique(seen.time_s)) > 1:
            clips.append(replace(seen, track=first_id + np.repeat(np.arange(len(lengths)), lengths)))
            first_id += len(lengths)
    return clips
