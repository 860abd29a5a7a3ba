"""Small models of each kind that the GPU runtimes must run."""

import numpy as np
import onnx
import torch
from torch import nn

from otif.learn.camera_net import CameraNet
from otif.learn.detectors import load_detector
from otif.learn.export import export_onnx
from otif.learn.proxy import ProxyNet
from otif.records.frames import Size

SIZE = Size(256, 192)
KINDS = ("proxy", "camera", "yolo", "drawings", "dfine-small", "rtdetr-v2-r18", "detr-resnet-50")


def parsed(body, outputs="float[batch, rows, columns, channels] y", opset=17, **constants):
    """A model in ONNX's text form, in which `x` holds the pixels as floats."""
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}]> model (uint8[batch, height, width, 3] pixels) '
        f"=> ({outputs}) {{ x = Cast<to = 1>(pixels) {body} }}"
    )
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, name) for name, v in constants.items())
    return model


class _Yolo(nn.Module):
    """The parts of a YOLO export: split blocks, pooling, upsampling, and boxes in pixels from distributions."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 8, 8), nn.BatchNorm2d(16), nn.SiLU())
        self.branch, self.down = nn.Conv2d(8, 8, 3, 1, 1), nn.Conv2d(16, 16, 3, 2, 1)
        self.head = nn.Conv2d(32, 4 * 16 + 80, 1)
        self.expectation = nn.Conv2d(16, 1, 1, bias=False)
        self.expectation.weight.data = torch.arange(16.0).reshape(1, 16, 1, 1)

    def forward(self, images):
        first, second = self.stem(images).chunk(2, 1)
        fine = torch.cat([first, (second + self.branch(second)).relu()], 1)
        coarse = nn.functional.max_pool2d(nn.functional.leaky_relu(self.down(fine), 0.1), 5, 1, 2)
        cells = self.head(torch.cat([fine, nn.functional.interpolate(coarse, scale_factor=2.0)], 1))
        y, x = torch.meshgrid(*(torch.arange(side) + 0.5 for side in cells.shape[2:]), indexing="ij")
        anchors = torch.stack([x, y]).flatten(1)
        sides, scores = cells.flatten(2).split([64, 80], 1)
        sides = self.expectation(sides.view(1, 4, 16, -1).transpose(1, 2).softmax(1))[:, 0]
        near, far = anchors - sides[:, :2], anchors + sides[:, 2:]
        return torch.cat([(near + far) * 4, (far - near) * 8, scores.sigmoid()], 1)


def yolo(folder, size):
    """With a batch of one and opset 12, as such files often have."""
    torch.manual_seed(0)
    example = (torch.zeros(1, 3, size.height, size.width),)
    torch.onnx.export(_Yolo().eval(), example, folder / "yolo.onnx", opset_version=12, dynamo=False)
    return load_detector(str(folder / "yolo.onnx")).onnx(size)


def proxy(folder, size):
    torch.manual_seed(0)
    net, example = ProxyNet(), torch.zeros(2, size.height, size.width, 3, dtype=torch.uint8)
    net.background = torch.full(example[:1].shape, 100.0)
    for layer in net.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight)
    (folder / "proxy.onnx").write_bytes(export_onnx(net, {"pixels": example}, ["cells"]))
    return folder / "proxy.onnx"


def camera(folder, size):
    torch.manual_seed(0)
    example = torch.zeros(2, size.height, size.width, 3, dtype=torch.uint8)
    (folder / "camera.onnx").write_bytes(export_onnx(CameraNet(6, 3), {"pixels": example}, ["cells"]))
    return folder / "camera.onnx"


def distances_to_nearest(found, expected):
    """For each expected row of each image, to the nearest found one; queries that nearly tie may change places."""
    return np.stack(
        [np.abs(f[None] - e[:, None]).max(axis=2).min(axis=1) for f, e in zip(found, expected, strict=True)]
    )
