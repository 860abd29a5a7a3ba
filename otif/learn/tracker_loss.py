"""How unlikely the recurrent tracker finds the true matches."""

import numpy as np
import torch
from torch import Tensor

from otif.learn.tracker_examples import Examples
from otif.learn.tracker_network import MEMORY, TrackerNetwork

_MESSAGE_ROUNDS = 3
_MOST_LOG_ODDS = 20.0


def matching_loss(network: TrackerNetwork, examples: Examples) -> Tensor:
    """The mean cross-entropy of each track's choice, given that no two tracks may take one box."""
    choice, box = torch.from_numpy(examples.pair_choice), torch.from_numpy(examples.pair_box)
    shared, no_match = network.summarise(_memories(network, examples), torch.from_numpy(examples.choices))
    scores = network.match(shared.index_select(0, choice), torch.from_numpy(examples.pairs))
    log_odds = (scores - no_match.index_select(0, choice))[:, 0]
    odds = (_MOST_LOG_ODDS * torch.tanh(log_odds / _MOST_LOG_ODDS)).double().exp()

    # Belief propagation: `free` discounts a pair by how much other tracks want its box.
    free = torch.ones_like(odds)
    for _ in range(_MESSAGE_ROUNDS):
        claim = odds / (1 + _sum_of_others(odds * free, choice))
        free = 1 / (1 + _sum_of_others(claim, box))
    weights = odds * free
    right = torch.from_numpy(examples.pair_is_right)
    return (_sums(weights, choice).log1p().sum() - (weights.log() * right).sum()) / len(examples.choices)


def _sums(values: Tensor, group: Tensor) -> Tensor:
    return values.new_zeros(int(group.max()) + 1).index_add(0, group, values)


def _sum_of_others(values: Tensor, group: Tensor) -> Tensor:
    return _sums(values, group).index_select(0, group) - values


def _memories(network: TrackerNetwork, examples: Examples) -> Tensor:
    """The memory at each choice. With the longest tracks first, each depth is a prefix of the one before."""
    rank = np.argsort(np.argsort(-np.bincount(examples.step_track), kind="stable"))
    counts = np.bincount(examples.step_depth)
    order = np.lexsort((rank[examples.step_track], examples.step_depth))
    memories = [torch.zeros(len(rank), MEMORY)]
    for steps in torch.from_numpy(examples.steps[order]).split(counts.tolist()):
        memories.append(network.remember(memories[-1][: len(steps)], steps))
    rows = (np.cumsum(counts) - counts)[examples.choice_depth] + rank[examples.choice_track]
    return torch.cat(memories[1:]).index_select(0, torch.from_numpy(rows))
