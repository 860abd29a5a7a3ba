"""ONNX operators in PyTorch, from opset 13 on.

Each takes the node's inputs in order and its attributes by name. None may wait for the GPU or copy to it,
since a CUDA graph cannot hold that; so shapes and axes arrive as Python values.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import torch
from onnx import TensorProto
from torch import Tensor
from torch.nn import functional

Ints = list[int] | tuple[int, ...]

_TYPES = {
    TensorProto.BOOL: torch.bool,
    TensorProto.UINT8: torch.uint8,
    TensorProto.INT8: torch.int8,
    TensorProto.INT32: torch.int32,
    TensorProto.INT64: torch.int64,
    TensorProto.FLOAT16: torch.float16,
    TensorProto.FLOAT: torch.float32,
    TensorProto.DOUBLE: torch.float64,
}
_INTERPOLATIONS = {
    ("nearest", "asymmetric"): {"mode": "nearest"},
    ("linear", "half_pixel"): {"mode": "bilinear"},
    ("linear", "pytorch_half_pixel"): {"mode": "bilinear"},
    ("linear", "align_corners"): {"mode": "bilinear", "align_corners": True},
}


def _require(condition: object, what: str) -> None:
    if not condition:
        raise NotImplementedError(what)


def _pad(x: Tensor, pads: Ints, value: Any = None, *, mode: str = "constant") -> Tensor:
    _require(mode == "constant", f"mode {mode}")
    sides = [side for axis in reversed(range(x.ndim)) for side in pads[axis :: x.ndim]]
    return functional.pad(x, sides, value=(value[0] if isinstance(value, list) else value) or 0)


def _evenly_padded(x: Tensor, pads: Ints, auto_pad: str, value: float) -> tuple[Tensor, Ints]:
    """PyTorch pads both sides of an axis alike, so anything else is done beforehand."""
    _require(x.ndim == 4 and auto_pad in ("NOTSET", "VALID"), f"{x.ndim} axes and auto_pad {auto_pad}")
    top, left, bottom, right = pads
    if (top, left) == (bottom, right):
        return x, (top, left)
    return functional.pad(x, (left, right, top, bottom), value=value), (0, 0)


def convolution_arguments(
    x: Tensor,
    *,
    strides: Ints = (1, 1),
    pads: Ints = (0,) * 4,
    dilations: Ints = (1, 1),
    group: int = 1,
    kernel_shape: Ints = (),
    auto_pad: str = "NOTSET",
) -> tuple[Tensor, tuple[Any, ...]]:
    x, padding = _evenly_padded(x, pads, auto_pad, 0)
    return x.contiguous(memory_format=torch.channels_last), (strides, padding, dilations, group)


def _conv(x: Tensor, weights: Tensor, bias: Tensor | None = None, **attributes: Any) -> Tensor:
    x, arguments = convolution_arguments(x, **attributes)
    return functional.conv2d(x, weights, bias, *arguments)


def _conv_transpose(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    output_padding: Ints = (0, 0),
    **attributes: Any,
) -> Tensor:
    padded, (strides, padding, dilations, group) = convolution_arguments(x, **attributes)
    _require(padded.shape == x.shape, "uneven pads")
    return torch.conv_transpose2d(padded, weights, bias, strides, padding, output_padding, group, dilations)


def _max_pool(
    x: Tensor,
    *,
    kernel_shape: Ints,
    strides: Ints = (1, 1),
    pads: Ints = (0,) * 4,
    dilations: Ints = (1, 1),
    ceil_mode: int = 0,
    auto_pad: str = "NOTSET",
    storage_order: int = 0,
) -> Tensor:
    x, padding = _evenly_padded(x, pads, auto_pad, -math.inf)
    return torch.max_pool2d(x, kernel_shape, strides, padding, dilations, bool(ceil_mode))


def _average_pool(
    x: Tensor,
    *,
    kernel_shape: Ints,
    strides: Ints = (1, 1),
    pads: Ints = (0,) * 4,
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    auto_pad: str = "NOTSET",
) -> Tensor:
    padded, padding = _evenly_padded(x, pads, auto_pad, 0)
    _require(count_include_pad or padded is x, "uneven pads")
    return functional.avg_pool2d(
        padded, kernel_shape, strides, padding, bool(ceil_mode), bool(count_include_pad)
    )


def _resize(
    x: Tensor,
    roi: object = None,
    scales: Sequence[float] | None = None,
    sizes: Ints | None = None,
    *,
    mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    cubic_coeff_a: float = -0.75,
    **others: Any,
) -> Tensor:
    how: Any = _INTERPOLATIONS.get((mode, coordinate_transformation_mode))
    _require(
        how and (mode != "nearest" or nearest_mode == "floor"), f"{mode} {coordinate_transformation_mode}"
    )
    _require(all(value in (0, "stretch") for value in others.values()), str(others))
    if sizes:
        return functional.interpolate(x, tuple(sizes[2:]), **how)
    return functional.interpolate(x, scale_factor=tuple((scales or ())[2:]), **how)


def _grid_sample(
    x: Tensor, grid: Tensor, *, mode: str = "linear", padding_mode: str = "zeros", align_corners: int = 0
) -> Tensor:
    mode = {"linear": "bilinear", "cubic": "bicubic"}.get(mode, mode)
    return functional.grid_sample(x, grid.to(x.dtype), mode, padding_mode, bool(align_corners))


def _gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    a, b = a.T if transA else a, b.T if transB else b
    return a @ b * alpha if c is None else torch.addmm(c, a, b, alpha=alpha, beta=beta)


def _layer_norm(
    x: Tensor, scale: Tensor, bias: Tensor | None = None, *, axis: int = -1, epsilon: float = 1e-5, **_: int
) -> Tensor:
    return functional.layer_norm(x, x.shape[axis:], scale, bias, epsilon)


def _batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    **_: float,
) -> Tensor:
    return functional.batch_norm(x, mean, variance, scale, bias, eps=epsilon)


def _reduce(
    function: Callable[..., Tensor],
    x: Tensor,
    axes: Ints | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    if not axes and noop_with_empty_axes:
        return x
    return function(x, tuple(axes or range(x.ndim)), bool(keepdims)).to(x.dtype)


def _product(x: Tensor, axes: Ints, keepdims: bool) -> Tensor:
    kept = reduce(lambda part, axis: part.prod(axis, keepdim=True), axes, x)
    return kept if keepdims else kept.squeeze(tuple(axes))


def _slice(
    x: Tensor, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None
) -> Tensor:
    for axis, *bounds in zip(axes or range(x.ndim), starts, ends, steps or [1] * x.ndim, strict=False):
        start, end, step = slice(*bounds).indices(x.shape[axis])
        if step < 0:
            x, start, end, step = x.flip(axis), x.shape[axis] - 1 - start, x.shape[axis] - 1 - end, -step
        x = x[(slice(None),) * (axis % x.ndim) + (slice(start, end, step),)]
    return x


def _split(x: Tensor, split: Ints | None = None, *, axis: int = 0, num_outputs: int) -> tuple[Tensor, ...]:
    return x.split(list(split) if split else math.ceil(x.shape[axis] / num_outputs), axis)


def _gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    axis %= x.ndim
    picked = x[(slice(None),) * axis + (indices.reshape(-1),)]
    return picked.reshape((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


def _gather_elements(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return x.gather(axis, indices.long() % x.shape[axis])


def _gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    batches = [
        torch.arange(length, device=x.device).reshape(-1, *(1,) * (indices.ndim - 2 - axis))
        for axis, length in enumerate(x.shape[:batch_dims])
    ]
    return x[(*batches, *indices.unbind(-1))]


def _scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    _require(reduction == "none", f"reduction {reduction}")
    return x.index_put(indices.unbind(-1), updates)


def _top_k(x: Tensor, k: Ints, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> tuple[Tensor, ...]:
    return tuple(x.topk(k[0], axis, bool(largest)))


def _reshape(x: Tensor, shape: Ints, *, allowzero: int = 0) -> Tensor:
    return x.reshape(
        [x.shape[i] if length == 0 and not allowzero else length for i, length in enumerate(shape)]
    )


def _unsqueeze(x: Tensor, axes: Ints) -> Tensor:
    return reduce(torch.unsqueeze, sorted(axis % (x.ndim + len(axes)) for axis in axes), x)


def _clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    return x if low is None and high is None else x.clamp(low, high)


def _constant_of_shape(shape: Tensor, *, value: Tensor | None = None) -> Tensor:
    return (torch.zeros(()) if value is None else value.reshape(())).to(shape.device).expand(shape.tolist())


def _range(start: Tensor, limit: Tensor, step: Tensor) -> Tensor:
    return torch.arange(start.item(), limit.item(), step.item(), dtype=start.dtype, device=start.device)


def _shape(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return torch.tensor(x.shape[start:end], dtype=torch.int64, device=x.device)


OPERATORS: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(torch, name.lower())
        for name in (
            *("Abs", "Add", "Atan", "Ceil", "Cos", "Erf", "Exp", "Floor", "Greater", "IsNaN", "Less", "Log"),
            *("MatMul", "Mul", "Neg", "Reciprocal", "Relu", "Round", "Sigmoid", "Sign", "Sin", "Sqrt", "Sub"),
            *("Tanh", "Tile", "Where"),
        )
    },
    "And": torch.logical_and,
    "ArgMax": lambda x, *, axis=0, keepdims=1, select_last_index=0: x.argmax(axis, bool(keepdims)),
    "AveragePool": _average_pool,
    "BatchNormalization": _batch_norm,
    "Cast": lambda x, *, to, saturate=1: x.to(_TYPES[to]),
    "CastLike": lambda x, like, *, saturate=1: x.to(like.dtype),
    "Clip": _clip,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "ConstantOfShape": _constant_of_shape,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "CumSum": lambda x, axis: x.cumsum(axis[0] if isinstance(axis, list) else axis, dtype=x.dtype),
    "Div": lambda a, b: a.div(b, rounding_mode=None if a.is_floating_point() else "trunc"),
    "Einsum": lambda *operands, equation: torch.einsum(equation, *operands),
    "Equal": torch.eq,
    "Expand": lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, shape)),
    "Flatten": lambda x, *, axis=1: x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])),
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "Gelu": lambda x, *, approximate="none": functional.gelu(x, approximate=approximate),
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: x.mean(tuple(range(2, x.ndim)), keepdim=True),
    "GreaterOrEqual": torch.ge,
    "GridSample": _grid_sample,
    "HardSigmoid": lambda x, *, alpha=0.2, beta=0.5: (x * alpha + beta).clamp(0, 1),
    "HardSwish": functional.hardswish,
    "Identity": lambda x: x,
    "IsInf": torch.isinf,
    "LayerNormalization": _layer_norm,
    "LeakyRelu": lambda x, *, alpha=0.01: functional.leaky_relu(x, alpha),
    "LessOrEqual": torch.le,
    "Max": lambda *operands: reduce(torch.maximum, operands),
    "MaxPool": _max_pool,
    "Min": lambda *operands: reduce(torch.minimum, operands),
    "Mod": lambda a, b, *, fmod=0: a.fmod(b) if fmod else a.remainder(b),
    "Not": torch.logical_not,
    "Or": torch.logical_or,
    "Pad": _pad,
    "Pow": lambda x, exponent: x.pow(exponent).to(x.dtype),
    "Range": _range,
    "ReduceMax": partial(_reduce, torch.amax),
    "ReduceMean": partial(_reduce, torch.mean),
    "ReduceMin": partial(_reduce, torch.amin),
    "ReduceProd": partial(_reduce, _product),
    "ReduceSum": partial(_reduce, torch.sum),
    "Reshape": _reshape,
    "Resize": _resize,
    "ScatterND": _scatter_nd,
    "Shape": _shape,
    "Slice": _slice,
    "Softmax": lambda x, *, axis=-1: x.softmax(axis),
    "Softplus": functional.softplus,
    "Split": _split,
    "Squeeze": lambda x, axes=None: x.squeeze(axes) if axes else x.squeeze(),
    "TopK": _top_k,
    "Transpose": lambda x, *, perm=None: x.permute(perm or tuple(reversed(range(x.ndim)))),
    "Unsqueeze": _unsqueeze,
}

SHAPED_BY_INPUTS = frozenset(
    {
        *("CumSum", "Expand", "Pad", "Reshape", "Resize", "Slice", "Split", "Squeeze", "Tile", "TopK"),
        *("Unsqueeze", *(name for name in OPERATORS if name.startswith("Reduce"))),
    }
)
"""The operators that take all inputs but the first as Python values."""
