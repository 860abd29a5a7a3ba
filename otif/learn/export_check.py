"""Compares an exported hub model with transformers' own model on one image."""

import numpy as np
import torch
from numpy.typing import NDArray

from otif.records.errors import ModelUnavailableError
from otif.records.frames import size_of
from otif.records.recipe import Recipe
from otif.runtime.failures import first_line
from otif.runtime.openvino import run_in_float32

_COMPARED_QUERY_COUNT = 20
_TOLERANCE = 0.02
"""For scores, and for box coordinates as fractions of the image."""
# Rounding can reorder near-ties when the model selects its queries, which changes a few of them.
_MIN_MATCHED_FRACTION = 0.8


def check_export(graph: bytes, module: torch.nn.Module, recipe: Recipe, image: NDArray[np.uint8]) -> None:
    """Check that the ONNX `graph` gives the highest-scoring boxes of `module` on `image`.

    Raises:
        ModelUnavailableError: It does not, or OpenVINO cannot run `graph`.
    """
    prefix = f"The ONNX export of {recipe.hub} at {size_of(image[None])}"
    try:
        actual = np.concatenate(run_in_float32(graph, image), axis=2)[0]
    except RuntimeError as error:
        raise ModelUnavailableError(f"{prefix} does not run ({first_line(error)}).") from error
    expected = _run_module(module, recipe, image)
    strongest = expected[np.argsort(-expected[:, 4:].max(axis=1))[:_COMPARED_QUERY_COUNT]]
    is_matched = (np.abs(strongest[:, None] - actual).max(axis=2) <= _TOLERANCE).any(axis=1)
    if is_matched.mean() < _MIN_MATCHED_FRACTION:
        raise ModelUnavailableError(
            f"{prefix} reproduces only {is_matched.sum()} of the {len(strongest)} highest-scoring boxes "
            "of transformers' model."
        )


def _run_module(module: torch.nn.Module, recipe: Recipe, image: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Return a row for each query: the centered box, then a probability for each class."""
    normalized = (image / 255 - recipe.mean) / recipe.std
    with torch.no_grad():
        outputs = module(pixel_values=torch.from_numpy(normalized).float().permute(2, 0, 1)[None])
    scores = outputs.logits.softmax(2) if recipe.output == "detr-softmax" else outputs.logits.sigmoid()
    return torch.cat([outputs.pred_boxes, scores[..., : len(recipe.classes or ())]], 2)[0].numpy()
