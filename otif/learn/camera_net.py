"""The camera model's network."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from otif.detect.camera import PATCHES_PER_CELL

_STEM_CHANNELS = 16
_CHANNELS = (32, 48, 64)
_RARE_LOGIT = -4.0
_USUAL_REACH_CELLS = 3.0
_DARKEST_LEVEL = 8.0
_BRIGHTNESS_ROWS = 16


def _layer(before: int, after: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU())


def _enlarged(coarse: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(coarse, scale_factor=2.0)[:, :, : int(like.shape[2]), : int(like.shape[3])]


class CameraNet(nn.Module):
    """For each cell: whether an object is centred there, how far its box reaches, and its class.

    It reads a picture and its distance from the background, both in units of the background's brightness.
    Its cost follows from the side of the patches that the first layer reads.
    """

    def __init__(self, patch_px: int, classes: int) -> None:
        super().__init__()
        self.patch_px = patch_px
        self.looks, self.changes = (nn.Conv2d(3, _STEM_CHANNELS, patch_px, patch_px) for _ in range(2))
        fine, middle, coarse = _CHANNELS
        self.fine = nn.Sequential(_layer(2 * _STEM_CHANNELS, fine, PATCHES_PER_CELL), _layer(fine, fine))
        self.middle = nn.Sequential(_layer(fine, middle, 2), _layer(middle, middle))
        self.coarse = nn.Sequential(_layer(middle, coarse, 2), _layer(coarse, coarse), _layer(coarse, middle))
        self.merged = _layer(middle, fine)
        self.head = _layer(fine, fine)
        self.out = nn.Conv2d(fine, 5 + classes, 1)
        with torch.no_grad():
            self.out.weight.mul_(0.1)
            self.out.get_parameter("bias")[0] = _RARE_LOGIT

    def read(self, stems: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of centres, the reach to the left, top, right and bottom in cells, and logits of classes."""
        fine = self.fine(stems)
        middle = self.middle(fine)
        merged = self.merged(middle + _enlarged(self.coarse(middle), middle))
        out = self.out(self.head(fine + _enlarged(merged, fine)))
        return out[:, :1], out[:, 1:5].exp() * _USUAL_REACH_CELLS, out[:, 5:]

    def stems(self, pictures: Tensor, backgrounds: Tensor, brightness: Tensor) -> Tensor:
        """Takes levels as (images, height, width, 3), and a mean level for each image."""
        gain = 1 / brightness.clamp(min=_DARKEST_LEVEL).reshape(-1, 1, 1, 1)
        looks = self._patches(self.looks, pictures * gain - 1)
        changes = self._patches(self.changes, (pictures - backgrounds).abs() * (3 * gain))
        return torch.cat([looks, changes], dim=1)

    def _patches(self, layer: nn.Conv2d, levels: Tensor) -> Tensor:
        """The layer's convolution, with neighbouring pixels as channels, which is several times as fast."""
        height, width = (int(side) for side in levels.shape[1:3])
        fold = math.gcd(self.patch_px, width)
        stride = (self.patch_px, self.patch_px // fold)
        weight = (
            layer.weight.permute(0, 2, 3, 1).reshape(_STEM_CHANNELS, *stride, 3 * fold).permute(0, 3, 1, 2)
        )
        folded = levels.reshape(-1, height, width // fold, 3 * fold).permute(0, 3, 1, 2)
        return functional.conv2d(folded, weight, layer.bias, stride).relu()

    def forward(self, pixels: Tensor) -> Tensor:
        """Each image is a picture above its background, since an engine has one input."""
        height = int(pixels.shape[1]) // 2
        pictures, backgrounds = pixels[:, :height], pixels[:, height:]
        brightness = backgrounds[:, :: height // _BRIGHTNESS_ROWS].float().mean(dim=(1, 2, 3))
        centres, reach, classes = self.read(self.stems(pictures.float(), backgrounds.float(), brightness))
        return torch.cat([centres.sigmoid(), reach, classes], dim=1)
