"""Gives a detector a free batch size if a batch of images equals single runs, and batch size 1 otherwise."""

import logging
from collections.abc import Iterator

import numpy as np
import onnx

from otif.learn.onnx_import.batch_rewrite import BatchRewriteError, rewrite_batch_constants
from otif.learn.onnx_import.graph_edit import copy_model, get_shape
from otif.learn.onnx_import.nms import list_nms_nodes
from otif.learn.onnx_import.probe import ProbeError, create_probe_images, run_model
from otif.records.frames import Size

log = logging.getLogger(__name__)

_IMAGE_COUNT = 2
# Of the largest value in an output.
_RELATIVE_TOLERANCE = 2e-3


def choose_batch_size(model: onnx.ModelProto, probe_size: Size) -> onnx.ModelProto:
    """Return `model`, which includes its pre- and post-processing, or a copy with another batch size.

    A batch size that the exporter left free is verified too, since tracing can unroll a loop over one image.
    """
    if list_nms_nodes(
        model.graph
    ):  # It discards every box of a probe image, which leaves nothing to compare.
        return _copy_with_batch_size(model, 1)
    images = create_probe_images(_IMAGE_COUNT, probe_size)
    try:
        expected = run_model(model, images[:, None])
    except ProbeError as error:
        log.debug("Keeping the model's batch size, as it cannot be verified: %s", error)
        return model
    if _are_close(*expected):
        log.debug("Keeping the model's batch size, as the probe images give identical outputs.")
        return model
    for candidate in _generate_candidates(model):
        try:
            (outputs,) = run_model(candidate, images[None])
        except ProbeError as error:
            log.debug("The model cannot run on a batch: %s", error)
            continue
        actual = [[output[index : index + 1] for output in outputs] for index in range(_IMAGE_COUNT)]
        if all(map(_are_close, actual, expected)):
            return candidate
        log.debug("The model gives other outputs for a batch than for single images.")
    return _copy_with_batch_size(model, 1)


def _generate_candidates(model: onnx.ModelProto) -> Iterator[onnx.ModelProto]:
    """Yield `model` with a free batch size, and then also with its batch-1 constants replaced."""
    yield _copy_with_batch_size(model, "batch")
    if all(get_shape(model.graph.input[0])[1:]):
        rewritten = _copy_with_batch_size(model, "batch")
        try:
            rewrite_batch_constants(rewritten)
        except BatchRewriteError as error:
            log.debug("The model's batch size cannot be changed: %s", error)
        else:
            yield rewritten


def _copy_with_batch_size(model: onnx.ModelProto, batch_size: int | str) -> onnx.ModelProto:
    copy = copy_model(model)
    for value in (*copy.graph.input, *copy.graph.output):
        axis = value.type.tensor_type.shape.dim[0]
        if isinstance(batch_size, str):
            axis.dim_param = batch_size
        else:
            axis.dim_value = batch_size
    return copy


def _are_close(actual: list[np.ndarray], expected: list[np.ndarray]) -> bool:
    """Compare the outputs for one image. Columns are sorted, as rounding can reorder the rows of a TopK."""
    return all(
        a.shape == b.shape
        and np.allclose(
            np.sort(a, axis=1), np.sort(b, axis=1), 0, _RELATIVE_TOLERANCE * np.abs(b).max(initial=0)
        )
        for a, b in zip(actual, expected, strict=True)
    )
