"""Finds a detector's image input, and feeds it and the auxiliary inputs from uint8 RGB images."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper

from otif.learn.onnx_import.graph_edit import NodeBuilder, create_indices, format_shape, get_shape
from otif.records.frames import Size
from otif.records.recipe import Recipe

_MASK_INPUT = "pixel_mask"
_SIZES_INPUT = "orig_target_sizes"
_MASK_SIDE = 64
_PIXELS_INPUT = "otif/pixels"


@dataclass(frozen=True)
class ImageInput:
    """The tensor from which a model reads images. A dimension is None where it is free."""

    name: str
    element_type: int
    is_channels_last: bool
    batch_size: int | None
    height: int | None
    width: int | None

    @property
    def is_uint8(self) -> bool:
        return self.element_type == TensorProto.UINT8

    @property
    def fixed_size(self) -> Size | None:
        return Size(self.width, self.height) if self.width and self.height else None

    def gather_size(self, builder: NodeBuilder) -> str:
        """Return the (width, height) of the images as an int64 vector."""
        if self.fixed_size:
            return builder.add_node("Identity", create_indices(*self.fixed_size))
        return builder.gather_dimensions(self.name, *((2, 1) if self.is_channels_last else (3, 2)))


def _list_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Before IR version 4, `graph.input` also lists the initializers."""
    initializer_names = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in initializer_names]


def find_image_input(model: onnx.ModelProto) -> ImageInput:
    """Return the input of `model` that takes images.

    Raises:
        ValueError: The model has an unknown second input, or does not take three-channel images.
    """
    inputs = _list_inputs(model.graph)
    candidates = [value for value in inputs if value.name not in (_MASK_INPUT, _SIZES_INPUT)]
    if len(candidates) != 1:
        described = ", ".join(f"{value.name} {format_shape(get_shape(value))}" for value in inputs)
        raise ValueError(
            f"its inputs are {described}, but only images, {_MASK_INPUT} and {_SIZES_INPUT} are supported"
        )
    (value,) = candidates
    shape, element_type = get_shape(value), value.type.tensor_type.elem_type
    if len(shape) == 4 and shape[0] in (None, 1):
        is_channels_last = shape[1] != 3 and (shape[3] == 3 or element_type == TensorProto.UINT8)
        height, width, channel_count = shape[1:] if is_channels_last else (*shape[2:], shape[1])
        if channel_count in (None, 3):
            return ImageInput(value.name, element_type, is_channels_last, shape[0], height, width)
    raise ValueError(
        f"its input has shape {format_shape(shape)}, but it needs 3 channels and a batch size that is free or 1"
    )


def add_preprocessing(model: onnx.ModelProto, recipe: Recipe) -> ImageInput:
    """Replace the inputs of `model` by one of uint8 RGB (batch, height, width, 3); return the former one."""
    graph, image_input = model.graph, find_image_input(model)
    builder = NodeBuilder("otif/before")
    if image_input.is_uint8 and image_input.is_channels_last and recipe.channel_order == "rgb":
        pixels = image_input.name
    else:
        pixels = _PIXELS_INPUT
        _convert_pixels(builder, graph, image_input, recipe)
    for value in _list_inputs(graph):
        if value.name in (_MASK_INPUT, _SIZES_INPUT):
            _fill_auxiliary_input(builder, value, image_input)
    for index, node in enumerate(builder.nodes):
        graph.node.insert(index, node)
    shape = [
        image_input.batch_size or "batch",
        image_input.height or "height",
        image_input.width or "width",
        3,
    ]
    del graph.input[:], graph.value_info[:]
    graph.input.append(helper.make_tensor_value_info(pixels, TensorProto.UINT8, shape))
    model.ir_version = max(model.ir_version, 4)  # From 4 on, initializers need not be listed as inputs.
    return image_input


def _convert_pixels(
    builder: NodeBuilder, graph: onnx.GraphProto, image_input: ImageInput, recipe: Recipe
) -> None:
    # TensorRT supports uint8 only as a graph input that goes straight into a Cast.
    images, element_type = builder.cast_to_float(_PIXELS_INPUT), image_input.element_type
    channel_shape = (1, 1, 1, 3) if image_input.is_channels_last else (1, 3, 1, 1)
    if not image_input.is_channels_last:
        images = builder.add_node("Transpose", images, perm=[0, 3, 1, 2])
    if not image_input.is_uint8:
        mean, std = (np.array(x, np.float32).reshape(channel_shape) for x in (recipe.mean, recipe.std))
        images = builder.add_node("Sub", builder.add_node("Mul", images, 1 / (255 * std)), mean / std)
    elif all(node.op_type in ("Cast", "Shape") for node in graph.node if image_input.name in node.input):
        element_type = TensorProto.FLOAT
    if recipe.channel_order == "bgr":
        images = builder.add_node("Gather", images, create_indices(2, 1, 0), axis=channel_shape.index(3))
    builder.add_node("Cast", images, to=element_type, output_name=image_input.name)


def _fill_auxiliary_input(builder: NodeBuilder, value: onnx.ValueInfoProto, image_input: ImageInput) -> None:
    """Compute `value`: a mask of ones, or the (width, height) of each image."""
    element_type = value.type.tensor_type.elem_type
    batch_size = builder.gather_dimensions(image_input.name, 0)
    if value.name == _MASK_INPUT:
        sides = create_indices(*(side or _MASK_SIDE for side in get_shape(value)[1:]))
        shape = builder.add_node("Concat", batch_size, sides, axis=0)
        one = helper.make_tensor("one", element_type, [1], [1])
        builder.add_node("ConstantOfShape", shape, value=one, output_name=value.name)
    else:
        shape = builder.add_node("Concat", batch_size, create_indices(2), axis=0)
        sizes = builder.add_node("Expand", image_input.gather_size(builder), shape)
        builder.add_node("Cast", sizes, to=element_type, output_name=value.name)
