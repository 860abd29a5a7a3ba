"""The recurrent tracker's network and its ONNX file. csrc/network.cpp evaluates the same layers."""

from pathlib import Path
from typing import Self

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from otif._core import tracking
from otif.learn.export import export_onnx
from otif.track.recurrent import PATHS, native_network, read_arrays

MEMORY, _SUMMARY, _FIRST, _SECOND = tracking.WIDTHS
INPUT_WIDTHS = {
    "memory": MEMORY,
    "step": tracking.STEP_FEATURES,
    "track": tracking.TRACK_FEATURES,
    "pair": tracking.PAIR_FEATURES,
}


class TrackerNetwork(nn.Module):
    """A gated recurrent unit over a track's steps, and a matcher that scores a box, or none, against it."""

    def __init__(self) -> None:
        super().__init__()
        self.step_gates = nn.Linear(tracking.STEP_FEATURES, 3 * MEMORY)
        self.memory_gates = nn.Linear(MEMORY, 3 * MEMORY)
        self.from_memory = nn.Linear(MEMORY, _SUMMARY)
        self.from_track = nn.Linear(tracking.TRACK_FEATURES, _SUMMARY)
        self.no_match = nn.Linear(_SUMMARY, 1)
        self.from_summary = nn.Linear(_SUMMARY, _FIRST)
        self.from_pair = nn.Linear(tracking.PAIR_FEATURES, _FIRST)
        self.second = nn.Linear(_FIRST, _SECOND)
        self.score = nn.Linear(_SECOND, 1)

    def remember(self, memory: Tensor, step: Tensor) -> Tensor:
        fresh_gates, fresh = self.step_gates(step).split([2 * MEMORY, MEMORY], dim=1)
        old_gates, old = self.memory_gates(memory).split([2 * MEMORY, MEMORY], dim=1)
        reset, keep = torch.sigmoid(fresh_gates + old_gates).split([MEMORY, MEMORY], dim=1)
        proposal = torch.tanh(fresh + reset * old)
        return proposal + keep * (memory - proposal)

    def summarise(self, memory: Tensor, track: Tensor) -> tuple[Tensor, Tensor]:
        """What a track's pairs share, and its no-match score."""
        summary = torch.relu(self.from_memory(memory) + self.from_track(track))
        return self.from_summary(summary), self.no_match(summary)

    def match(self, shared: Tensor, pair: Tensor) -> Tensor:
        return self.score(torch.relu(self.second(torch.relu(shared + self.from_pair(pair)))))

    def forward(self, memory: Tensor, step: Tensor, track: Tensor, pair: Tensor) -> tuple[Tensor, ...]:
        """For each row, takes in the track's latest step and then scores one candidate box."""
        memory = self.remember(memory, step)
        shared, no_match = self.summarise(memory, track)
        return memory, self.match(shared, pair), no_match

    def native(self) -> tracking.Network:
        return native_network({name: array.numpy() for name, array in self.state_dict().items()})

    def to_onnx(self, paths: NDArray[np.float32]) -> bytes:
        inputs = {name: torch.zeros(2, width) for name, width in INPUT_WIDTHS.items()}
        model = onnx.load_model_from_string(export_onnx(self, inputs, ["next_memory", "match", "unmatched"]))
        model.graph.initializer.append(onnx.numpy_helper.from_array(paths, PATHS))
        return model.SerializeToString()

    @classmethod
    def load(cls, model: Path) -> Self:
        network, arrays = cls(), read_arrays(model)
        network.load_state_dict({name: torch.tensor(arrays[name]) for name in network.state_dict()})
        return network
