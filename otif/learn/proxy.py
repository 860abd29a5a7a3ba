"""Trains OTIF's segmentation proxy from the detector's own boxes."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from otif.learn.export import export_onnx
from otif.learn.pace import progress, share_of_rate
from otif.learn.proxy_crops import Crops
from otif.records.boxes import scaled
from otif.records.frames import Size, size_of
from otif.runtime.host import HostPixels

_WIDTHS = (16, 24, 32, 48, 48)
# Each resolution starts from the weights of the one above it, and so needs fewer steps.
_FIRST_STEPS, _LATER_STEPS = 600, 200
_LEARNING_RATE = 6e-3
_BACKGROUND_PICTURES = 41


class ProxyNet(nn.Module):
    """Five strided convolutions, down to one value for each cell, and two more.

    Beside the picture it sees how that differs from the camera's usual background. This makes a short sample
    enough, and a view that it does not know then errs towards looking everywhere.
    """

    background: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, after in zip((6, *_WIDTHS), _WIDTHS, strict=False):
            # An even kernel keeps each output centred on its cell.
            layers += [nn.Conv2d(before, after, 4, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()]
        width = _WIDTHS[-1]
        self.logits = nn.Sequential(
            *layers, nn.Conv2d(width, width, 3, 1, 1), nn.ReLU(), nn.Conv2d(width, 1, 1)
        )

    def cell_logits(self, levels: torch.Tensor, background: torch.Tensor) -> torch.Tensor:
        both = torch.cat([levels * (1 / 64) - 2, (levels - background).abs() * (1 / 32)], dim=3)
        return self.logits(both.permute(0, 3, 1, 2))[:, 0]

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.cell_logits(pixels.float(), self.background).sigmoid()


def train_proxies(
    pictures: NDArray[np.uint8],
    picture_of_box: NDArray[np.int64],
    boxes: NDArray[np.float32],
    resolutions: Sequence[Size],
    seconds: float,
    device: str = "cpu",
) -> Iterator[bytes]:
    """ONNX for each resolution in turn. Boxes are shares of the picture; there is at least one."""
    random = np.random.default_rng(0)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        net = ProxyNet().to(memory_format=torch.channels_last)
    all_steps = _FIRST_STEPS + _LATER_STEPS * (len(resolutions) - 1)
    for number, size in enumerate(resolutions):
        if size != size_of(pictures):
            pictures = np.asarray(HostPixels().resize(pictures, size))
        background = np.median(pictures[:: max(1, len(pictures) // _BACKGROUND_PICTURES)], axis=0).astype(
            np.uint8
        )
        crops = Crops(pictures, background, picture_of_box, scaled(boxes, (1, 1), size), random)
        steps = _LATER_STEPS if number else _FIRST_STEPS
        _fit(net.to(device).train(), crops, progress(steps, seconds * steps / all_steps), device)
        net.background = torch.from_numpy(background[None]).float()
        example = torch.zeros(2, size.height, size.width, 3, dtype=torch.uint8)
        yield export_onnx(net.cpu(), {"pixels": example}, ["cells"])


def _fit(net: ProxyNet, crops: Crops, steps: Iterator[float], device: str) -> None:
    optimiser = torch.optim.AdamW(net.parameters(), _LEARNING_RATE, weight_decay=0.02)
    for done in steps:
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * share_of_rate(done)
        levels, background, cells = (torch.from_numpy(part).to(device).float() for part in crops.draw())
        loss = nn.functional.binary_cross_entropy_with_logits(net.cell_logits(levels, background), cells)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
