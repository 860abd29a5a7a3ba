"""Joins steps that PyTorch can do in one pass over memory, which is what most of a detector's time goes to."""

from collections import Counter
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from otif.runtime.torch_operators import OPERATORS, convolution_arguments
from otif.runtime.torch_program import Program, Step

# cuDNN's fused kernels are slow or absent for other numbers of channels.
_CHANNEL_MULTIPLE = 8
# Not cuDNN's, which compiles a kernel for each shape.
_ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def fused(program: Program) -> Program:
    fuser = _Fuser(program)
    patterns = {"Relu": fuser.conv_relu, "Add": fuser.linear, "MatMul": fuser.attention}
    steps = [(step.operator in patterns and patterns[step.operator](step)) or step for step in program.steps]
    return Program(steps, program.input_name, program.outputs)


class _Fuser:
    """Each pattern takes its last step, and gives one that reads past the others. `Program` then drops those."""

    def __init__(self, program: Program) -> None:
        readers = Counter(x for step in program.steps for x in step.inputs if isinstance(x, str))
        readers.update(program.output_names)
        self._makers = {step.outputs[0]: step for step in program.steps if readers[step.outputs[0]] == 1}

    def _maker(self, value: Any, operator: str) -> Step | None:
        """The step that makes `value`, if nothing else reads it."""
        step = self._makers.get(value) if isinstance(value, str) else None
        return step if step and step.operator == operator else None

    def _before_cast(self, value: Any) -> Any:
        cast = self._maker(value, "Cast")
        return cast.inputs[0] if cast else value

    def conv_relu(self, relu: Step) -> Step | None:
        add = self._maker(relu.inputs[0], "Add")
        for value, residual in (add.inputs, add.inputs[::-1]) if add else [(relu.inputs[0], None)]:
            if conv := self._maker(value, "Conv"):
                return Step("ConvRelu", _conv_relu, (residual, *conv.inputs), conv.attributes, relu.outputs)
        return None

    def linear(self, add: Step) -> Step | None:
        for value, bias in (add.inputs, add.inputs[::-1]):
            if product := self._maker(value, "MatMul"):
                x, weights = product.inputs
                are_fixed = isinstance(weights, Tensor) and isinstance(bias, Tensor)
                if are_fixed and weights.ndim == 2 and weights.shape[1:] == bias.shape:
                    return Step("Linear", functional.linear, (x, weights.T, bias), {}, add.outputs)
        return None

    def attention(self, last: Step) -> Step | None:
        softmax = self._maker(self._before_cast(last.inputs[0]), "Softmax")
        if softmax is None or softmax.attributes.get("axis", -1) != -1:
            return None
        logits, scale = softmax.inputs[0], 1.0
        mask = self._maker(logits, "Add")
        if mask and isinstance(mask.inputs[1], Tensor) and not mask.inputs[1].any():
            logits = mask.inputs[0]
        logits = self._before_cast(logits)
        scaling = self._maker(logits, "Mul")
        if scaling and isinstance(scaling.inputs[1], Tensor) and scaling.inputs[1].ndim == 0:
            logits, scale = scaling.inputs[0], scaling.inputs[1].item()
        first = self._maker(logits, "MatMul")
        if first is None:
            return None
        return Step("Attention", _attention, (*first.inputs, last.inputs[1]), {"scale": scale}, last.outputs)


def _attention(queries: Tensor, keys_by_column: Tensor, values: Tensor, *, scale: float) -> Tensor:
    queries, keys = queries.to(values.dtype), keys_by_column.mT.to(values.dtype)
    with sdpa_kernel(_ATTENTION_BACKENDS):
        return functional.scaled_dot_product_attention(queries, keys, values, scale=scale)


def _conv_relu(
    residual: Tensor | None, x: Tensor, weights: Tensor, bias: Tensor | None = None, **attributes: Any
) -> Tensor:
    padded, arguments = convolution_arguments(x, **attributes)
    strides, padding, dilations, _ = arguments
    sides = zip(padded.shape[2:], weights.shape[2:], strides, padding, dilations, strict=True)
    shape = (len(x), len(weights), *((n + 2 * pad - d * (k - 1) - 1) // s + 1 for n, k, s, pad, d in sides))
    suits_cudnn = (
        x.is_cuda and x.dtype == torch.float16 and not any(n % _CHANNEL_MULTIPLE for n in weights.shape[:2])
    )
    with suppress(RuntimeError):  # cuDNN has no fused kernel for some shapes.
        if suits_cudnn and residual is None:
            return torch.cudnn_convolution_relu(padded, weights, bias, *arguments)
        if suits_cudnn and residual is not None and residual.shape == shape:
            residual = residual.contiguous(memory_format=torch.channels_last)
            return torch.cudnn_convolution_add_relu(padded, weights, residual, 1, bias, *arguments)
    y = OPERATORS["Conv"](x, weights, bias, **attributes)
    return torch.relu_(y if residual is None else y + residual)
