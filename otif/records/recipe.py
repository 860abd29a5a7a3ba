"""How a pretrained model becomes a detector: where it comes from, what it takes and what it gives."""

from typing import Literal, Self, get_args

from pydantic import PositiveFloat, PositiveInt, model_validator

from otif.records.record import CheckedSize, Record, Share

DetrOutput = Literal["detr-softmax", "detr-sigmoid", "detr-final", "rtdetr", "rtdetr-final"]
YoloOutput = Literal["yolo", "yolo-objectness", "yolo-final", "yolox", "yolo-nas"]
Output = Literal[DetrOutput, YoloOutput]


DFINE_DEFAULTS = {"threshold": 0.6, "int8": True}
"""Measured with D-FINE-S and D-FINE-N; see docs/detectors.md."""


class Recipe(Record):
    """Fields that are left out are filled in from the model itself."""

    hub: str | None = None
    """A name on the Hugging Face hub, or a folder that transformers saved."""
    revision: str = "main"
    onnx: str | None = None
    weight_files: tuple[str, ...] = ()
    """The external data of `onnx`, beside it."""
    mean: tuple[float, float, float] = (0, 0, 0)
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (1, 1, 1)
    """Applied to RGB in 0..1."""
    channel_order: Literal["rgb", "bgr"] = "rgb"
    """The order in which the model takes the normalised channels."""
    output: Output | None = None
    output_names: tuple[str, ...] | None = None
    """The outputs of `onnx` to read: its only table, or its boxes, its scores and any labels."""
    strides: tuple[PositiveInt, ...] | None = None
    """The strides of the grids, in pixels, if `output` is `yolox`."""
    classes: tuple[str, ...] | None = None
    class_aliases: dict[str, str] = {}
    """Maps a name in `classes` to the class that it counts as."""
    threshold: Share = 0.5
    resolution: CheckedSize | None = None
    """The default size of frames, where the model wants one shape."""
    input_size: CheckedSize | None = None
    """The only size that the model takes; smaller pictures are padded or stretched to it."""
    min_side_px: PositiveInt = 64
    export_per_size: bool = False
    int8: bool = False
    """Whether a CPU may run its convolutions in 8-bit integers."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.hub is None) == (self.onnx is None):
            raise ValueError("give either `hub` or `onnx`")
        return self

    def filled(self, output: Output, **found: object) -> Self:
        """With what was found in the model, wherever the recipe itself is silent."""
        stated = self.model_dump(exclude_unset=True, exclude_none=True)
        # A softmax is surer of itself than a sigmoid.
        output = self.output or output
        threshold = 0.7 if output == "detr-softmax" else 0.5 if output in get_args(DetrOutput) else 0.35
        return self.model_validate({"output": output, "threshold": threshold} | found | stated)

    @property
    def is_detr_style(self) -> bool:
        """Whether images are stretched to the input size, not padded, and boxes are fractions of that size."""
        return self.output in get_args(DetrOutput)
