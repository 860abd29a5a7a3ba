"""Distils the detector into a camera model."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from otif.detect.camera import PATCHES_PER_CELL
from otif.learn.camera_crops import Crop, Crops
from otif.learn.camera_net import CameraNet
from otif.learn.export import export_onnx
from otif.learn.labelled import Labelled
from otif.learn.pace import progress, share_of_rate

# By turns many small crops and a few large ones, which hold the largest objects whole.
_BATCHES_AND_SIDES_PX = ((8, 160), (4, 256))
_LEARNING_RATE = 0.015
_PEAK_SHARE_OF_SIDE = 0.12
_LEAST_PEAK_CELLS = 0.55
_LEAST_HEIGHT_FOR_A_BOX = 0.2
# Added to each reach before its logarithm, which would blow up the error of a short one.
_SLACK_SHARE_OF_SIDE = 0.15
_CLASS_WEIGHT = 0.3
_CALIBRATION_PICTURES = 32
_TINT_SPREAD, _FLICKER_SPREAD, _BRIGHTNESS_SPREAD = 0.05, 0.025, 0.15


def train_camera_models(
    sample: Labelled, patches_px: Sequence[int], steps: int, seconds: float, device: str = "cpu"
) -> list[bytes]:
    """ONNX of each size, for pictures like the sample's. They are trained side by side. Some object travels."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        nets = [CameraNet(patch_px, int(sample.objects.labels.max()) + 1) for patch_px in patches_px]
    crops, stopping = Crops(sample), threading.Event()
    with ThreadPoolExecutor(len(nets)) as threads:
        try:
            list(threads.map(lambda net: _fit(net, crops, progress(steps, seconds), device, stopping), nets))
        finally:
            stopping.set()  # For Ctrl-C.
    height, width = sample.pictures.shape[1:3]
    example = torch.zeros(2, 2 * height, width, 3, dtype=torch.uint8)
    models = [export_onnx(net.cpu(), {"pixels": example}, ["cells"]) for net in nets]
    if device != "cpu":
        return models  # Its trials will be in floats, and so cannot vouch for integers.
    from otif.runtime.int8 import calibrated

    return [calibrated(model, crops.whole_inputs(_CALIBRATION_PICTURES)) for model in models]


def _fit(
    net: CameraNet, crops: Crops, steps: Iterator[float], device: str, stopping: threading.Event
) -> None:
    torch.set_num_threads(1)  # OpenMP keeps a number for each thread.
    random, cell_px = np.random.default_rng(0), net.patch_px * PATCHES_PER_CELL
    net.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.02, fused=True)
    for done, (count, side_px) in zip(steps, cycle(_BATCHES_AND_SIDES_PX)):
        if stopping.is_set():
            return
        batch = [crops.draw(side_px + -side_px % cell_px, random) for _ in range(count)]
        optimiser.zero_grad()
        _loss(*net.read(net.stems(*_relit(batch, random, device))), batch, cell_px).backward()
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * share_of_rate(done)
        optimiser.step()


def _relit(batch: Sequence[Crop], random: np.random.Generator, device: str) -> tuple[Tensor, Tensor, Tensor]:
    """Pictures, backgrounds and brightness under another light, which differs a little between the first two."""
    count = len(batch)
    tint = random.normal(0, _TINT_SPREAD, (count, 3))
    flicker = random.laplace(0, _FLICKER_SPREAD, (count, 1))

    def lit(images: list, log_gain: np.ndarray) -> Tensor:
        levels = torch.from_numpy(np.stack(images)).to(device).flatten(2).float()
        gains = torch.from_numpy(np.tile(np.exp(log_gain), levels.shape[1])).to(levels)
        return levels.mul_(gains[:, None]).unflatten(2, (-1, 3))

    brightness = np.array([crop.brightness for crop in batch]) * np.exp(
        random.normal(0, _BRIGHTNESS_SPREAD, count)
    )
    return (
        lit([crop.picture for crop in batch], tint + flicker),
        lit([crop.background for crop in batch], tint),
        torch.from_numpy(brightness).float().to(device),
    )


def _loss(centres: Tensor, reach: Tensor, classes: Tensor, batch: Sequence[Crop], cell_px: int) -> Tensor:
    """Each object is a peak, and the cells on the peak learn its box and its class."""
    count = max(1, *(len(crop.boxes) for crop in batch))
    boxes, labels = np.full((len(batch), count, 4), -99, np.float32), np.zeros((len(batch), count), np.int64)
    for row, crop in enumerate(batch):
        boxes[row, : len(crop.boxes)] = crop.boxes / cell_px
        labels[row, : len(crop.boxes)] = crop.labels
    places = np.arange(centres.shape[2], dtype=np.float32) + 0.5
    spread = np.maximum(_PEAK_SHARE_OF_SIDE * (boxes[..., 2:] - boxes[..., :2]), _LEAST_PEAK_CELLS)
    distances = ((places - (boxes[..., 2:] + boxes[..., :2])[..., None] / 2) / spread[..., None]) ** 2
    # The nearest cell is the top of the peak, wherever in it the centre lies.
    along = np.exp((distances.min(axis=3, keepdims=True) - distances) / 2) * (boxes[..., :1, None] >= 0)
    peaks = along[:, :, 1, :, None] * along[:, :, 0, None, :]
    heights, owners = peaks.max(axis=1), peaks.argmax(axis=1)
    image, y, x = np.nonzero(heights > _LEAST_HEIGHT_FOR_A_BOX)
    owner = owners[image, y, x]
    weights = heights[image, y, x] ** 2
    weights /= np.bincount(image * count + owner, weights)[image * count + owner]
    here = np.column_stack([places[x], places[y]])
    true_reach = np.hstack([here - boxes[image, owner, :2], boxes[image, owner, 2:] - here]).clip(0.05)

    def on_device(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(centres.device)

    target = on_device(heights)[:, None]
    centre_loss = functional.binary_cross_entropy_with_logits(centres, target, reduction="none")
    centre_loss = centre_loss * (centres.sigmoid() - target).square()
    true, found = on_device(true_reach), reach[image, :, y, x]
    slack = _SLACK_SHARE_OF_SIDE * (true[:, :2] + true[:, 2:]).repeat(1, 2)
    box_loss = ((found + slack) / (true + slack)).log().abs().sum(dim=1)
    class_loss = functional.cross_entropy(
        classes[image, :, y, x], on_device(labels[image, owner]), reduction="none"
    )
    per_object = (on_device(weights) * (box_loss + _CLASS_WEIGHT * class_loss)).sum()
    return (centre_loss.sum() + per_object) / (2 * len(batch))
