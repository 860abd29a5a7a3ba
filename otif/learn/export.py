"""PyTorch modules to ONNX, in the one way that every runtime here accepts."""

import io
import warnings
from collections.abc import Mapping, Sequence

import torch

# Below 17, LayerNorm is split into steps that overflow in FP16.
_OPSET = 17


def export_onnx(
    module: torch.nn.Module,
    inputs: Mapping[str, torch.Tensor],
    outputs: Sequence[str],
    free_axes: Mapping[int, str] | None = None,
) -> bytes:
    """The first axis of every input and output is free, and so are the inputs' `free_axes`."""
    axes = {name: {0: "batch"} for name in outputs} | {
        name: {0: "batch", **(free_axes or {})} for name in inputs
    }
    buffer = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # The tracer remarks on every check of a shape.
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=_OPSET,
            dynamo=False,
        )
    return buffer.getvalue()
