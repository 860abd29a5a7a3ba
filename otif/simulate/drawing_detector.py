"""A detector for the simulator's drawings, built by hand in the form of a YOLO export.

It measures colourfulness in cells of 2x2 pixels and takes the upper left corners of coloured areas as seeds.
From each seed it scans a column and a row of cells to where the colour ends, and reads the class from the hue
in the middle. Positions stay integers until the last step, so that low precision costs little.
"""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from otif.records.classes import ROAD_USERS
from otif.simulate.drawing import HUES_DEGREES, TINT_LEVELS, tint

ANCHORS = 256
"""The most boxes in one image."""
CELL_PX = 2
BORDER_CELLS = 2
"""Colourless cells around the image, at which every scan ends."""
FAINTEST = 0.22
"""The share of a drawing's own colourfulness at which a box still scores well, as in a darkened picture."""


class _Graph:
    """`graph.Add(a, b)` appends that operator and gives the name of its output. Numbers become constants."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def __getattr__(self, operator: str) -> Any:
        def append(*inputs: Any, outputs: int = 1, **attributes: Any) -> str | list[str]:
            names = [f"{operator}_{len(self.nodes)}_{i}" for i in range(outputs)]
            self.nodes.append(helper.make_node(operator, [*map(self._name, inputs)], names, **attributes))
            return names if outputs > 1 else names[0]

        return append

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def drawing_detector() -> bytes:
    """An ONNX file for images of 32x32 pixels and up. It leaves suppression of duplicates to the caller."""
    g = _Graph()
    axes = np.stack([tint(0), tint(90)]) * 255 / (1.5 * TINT_LEVELS * CELL_PX**2)
    border_px = BORDER_CELLS * CELL_PX
    chroma = g.Conv(
        "images",
        np.tile(axes[:, :, None, None], (1, 1, CELL_PX, CELL_PX)),
        strides=[CELL_PX] * 2,
        pads=[border_px] * 2 + [border_px + CELL_PX - 1] * 2,
    )
    u, v = g.Split(chroma, axis=1, outputs=2)
    strength = g.Sqrt(g.Add(g.Mul(u, u), g.Mul(v, v)))
    # Compression leaves faint trails, so colour is judged against the strongest in the image.
    full = g.Max(g.Mul(g.ReduceMax(strength, axes=[2, 3]), 0.85), FAINTEST)
    cover = g.Clip(g.Div(strength, full), 0.0, 1.0)
    columns = g.Gather(g.Shape(cover), 3)

    corner, seed = g.TopK(g.Flatten(_corners(g, _ramp(g, cover, 0.4, 0.6))), [ANCHORS], outputs=2)
    seed = g.Unsqueeze(seed, [2])
    y = g.Div(seed, columns)
    x = g.Sub(seed, g.Mul(y, columns))
    rows = g.Squeeze(cover, [1])
    upright = g.Transpose(rows, perm=[0, 2, 1])
    for _ in range(2):  # The first round leads from a ragged edge to the middle.
        y, centre_y, height = _scan(g, upright, x, y)
        x, centre_x, width = _scan(g, rows, y, x)

    middle = g.Flatten(g.Add(g.Mul(y, columns), x))
    u, v, strength = (
        g.Unsqueeze(g.GatherElements(g.Flatten(m), middle, axis=1), [2]) for m in (u, v, strength)
    )
    hues = np.radians([HUES_DEGREES[name] for name in ROAD_USERS])
    likeness = g.Div(g.Add(g.Mul(u, np.cos(hues)), g.Mul(v, np.sin(hues))), g.Max(strength, 0.01))
    scores = g.Mul(_ramp(g, likeness, 0.8, 0.9), g.Unsqueeze(_ramp(g, corner, 0.4, 0.8), [2]))
    scores = g.Mul(g.Mul(scores, _ramp(g, g.Div(strength, g.Squeeze(full, [1])), 0.55, 0.75)), 0.95)
    scores = g.Mul(scores, _ramp(g, g.Max(width, height), 1.25, 1.75))  # Specks of colour are no objects.
    boxes = g.Mul(g.Concat(centre_x, centre_y, width, height, axis=2), float(CELL_PX))
    g.Transpose(g.Concat(boxes, scores, axis=2), perm=[0, 2, 1])
    g.nodes[-1].output[0] = "output0"

    graph = helper.make_graph(
        g.nodes,
        "drawing_detector",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, ["batch", 3, "height", "width"])],
        [helper.make_tensor_value_info("output0", TensorProto.FLOAT, ["batch", 4 + len(hues), ANCHORS])],
        g.constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(
        model, {"names": str(dict(enumerate(ROAD_USERS))), "task": "detect", "stride": "32"}
    )
    return bytes(model.SerializeToString())


def _ramp(g: _Graph, values: str, low: float, high: float) -> str:
    return g.Clip(g.Mul(g.Sub(values, low), 1 / (high - low)), 0.0, 1.0)


def _corners(g: _Graph, cover: str) -> str:
    """Near 1 in one cell just inside each upper left corner, and near 0 elsewhere."""

    def shifted(down: int, right: int) -> str:
        kept = g.Slice(cover, [0], [-down - right], [2 if down else 3])
        return g.Pad(kept, [0, 0, down, right, 0, 0, 0, 0])

    rise = g.Sub(cover, g.Max(shifted(0, 2), shifted(2, 0)))
    rise = g.Mul(rise, g.Add(g.Mul(g.Add(shifted(0, 1), shifted(1, 0)), 0.1), 0.8))
    return g.Where(g.Less(rise, g.MaxPool(rise, kernel_shape=[3, 3], pads=[1] * 4)), 0.0, rise)


def _scan(g: _Graph, lines: str, line: str, start: str) -> tuple[str, str, str]:
    """The covered run around cell `start` of each `line`: its middle cell, exact centre and exact length."""
    cover = g.GatherND(lines, line, batch_dims=1)
    count = g.Gather(g.Shape(lines), 2)
    last = g.Sub(count, 1)
    cells, bare = g.Range(0, count, 1), g.Less(cover, 0.5)
    before = g.ReduceMax(g.Where(g.And(bare, g.Less(cells, start)), cells, 0), axes=[2])
    after = g.ReduceMin(g.Where(g.And(bare, g.Greater(cells, start)), cells, last), axes=[2])

    def cover_of(outer: str, inwards: int) -> str:
        """The two cells at an edge say where in them it lies."""
        return g.ReduceSum(g.GatherElements(cover, g.Add(outer, [0, inwards]), axis=2), [2])

    first_cover, last_cover = cover_of(before, 1), cover_of(after, -1)
    length = g.Add(
        g.Cast(g.Sub(g.Sub(after, before), 3), to=TensorProto.FLOAT), g.Add(first_cover, last_cover)
    )
    ends = g.Cast(g.Add(g.Add(before, after), 1 - 2 * BORDER_CELLS), to=TensorProto.FLOAT)
    centre = g.Mul(g.Add(ends, g.Sub(last_cover, first_cover)), 0.5)
    return g.Div(g.Add(before, after), 2), centre, g.Relu(length)
