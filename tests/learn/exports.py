"""The drawing detector with the inputs and outputs that other detectors' exporters write."""

import io

import numpy as np
import onnx
import torch
from onnx import TensorProto, compose, helper, numpy_helper
from torch.nn import functional

from otif.learn.coco import COCO_80
from otif.records.classes import ROAD_USERS
from otif.records.frames import Size
from otif.simulate.drawing_detector import ANCHORS, drawing_detector

SIZE = Size(320, 256)
NAMES = {"names": str(dict(enumerate(ROAD_USERS)))}
_ROAD_USERS_TO_COCO = torch.tensor([[name == other for other in COCO_80] for name in ROAD_USERS]).float()


def export_function(function, inputs, output_names, **options):
    """Trace `function`; `inputs` maps each input name to an example tensor."""
    module = type("Function", (torch.nn.Module,), {"forward": lambda _, *tensors: function(*tensors)})()
    file = io.BytesIO()
    options = {"opset_version": 17, "dynamo": False, **options}
    torch.onnx.export(
        module, tuple(inputs.values()), file, input_names=list(inputs), output_names=output_names, **options
    )
    model = onnx.load_from_string(file.getvalue())
    model.ir_version = 8
    return model


def attach_head(model, head, inputs, output_names):
    """Feed the outputs of `model` to the function `head`, whose example `inputs` have the same names."""
    head_model = export_function(head, inputs, output_names)
    model = compose.add_prefix(model, "body/", rename_inputs=False)
    head_model = compose.add_prefix(head_model, "head/", rename_inputs=False, rename_outputs=False)
    del head_model.opset_import[:]
    head_model.opset_import.extend(model.opset_import)
    connections = [(value.name, value.name.removeprefix("body/")) for value in model.graph.output]
    return compose.merge_models(model, head_model, connections)


def create_export(
    head,
    output_names=("output",),
    *,
    preprocess=torch.clone,
    dtype=torch.float32,
    is_channels_last=False,
    weight_scale=1,
    is_bgr=False,
    extra_inputs=None,
    metadata=None,
):
    """Return a batch-1 model of `SIZE`. `head` takes centre boxes in pixels, scores and any `extra_inputs`."""
    body = onnx.load_from_string(drawing_detector())
    del body.metadata_props[:]
    (weights,) = (tensor for tensor in body.graph.initializer if tensor.name == body.graph.node[0].input[1])
    values = numpy_helper.to_array(weights)[:, :: -1 if is_bgr else 1] * np.float32(weight_scale)
    weights.CopyFrom(numpy_helper.from_array(values, weights.name))
    body.graph.input[0].name = body.graph.node[0].input[0] = "preprocessed"

    shape = (1, SIZE.height, SIZE.width, 3) if is_channels_last else (1, 3, SIZE.height, SIZE.width)
    stem = export_function(preprocess, {"images": torch.zeros(shape, dtype=dtype)}, ["stem"])
    model = attach_head(
        compose.merge_models(stem, body, [("stem", "preprocessed")]),
        lambda table, *others: head(table.transpose(1, 2)[..., :4], table.transpose(1, 2)[..., 4:], *others),
        {"output0": torch.ones(1, 4 + len(ROAD_USERS), ANCHORS), **(extra_inputs or {})},
        list(output_names),
    )
    helper.set_model_props(model, metadata or {})
    return model


def to_coco(scores):
    return scores @ _ROAD_USERS_TO_COCO


def to_corners(boxes):
    return torch.cat([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2], 2)


def to_fractions(boxes):
    return boxes / torch.tensor(SIZE * 2)


def to_score_and_label(scores):
    score, label = scores.max(2, keepdim=True)
    return torch.cat([score, label.float()], 2)


def join_columns(*parts):
    return torch.cat(parts, 2)


def encode_with_objectness(boxes, scores):
    return join_columns(boxes, torch.ones_like(scores[..., :1]), to_coco(scores))


def create_yolox_head(strides=(8, 16, 32)):
    """The boxes fill the last rows, so that they span several grids."""
    cells = [
        (x, y, stride)
        for stride in strides
        for y in range(SIZE.height // stride)
        for x in range(SIZE.width // stride)
    ]
    positions, cell_strides = torch.tensor(cells[-ANCHORS:]).float().split(2, 1)

    def encode(boxes, scores):
        offsets = boxes[..., :2] / cell_strides - positions
        log_sizes = (boxes[..., 2:].clamp(min=1) / cell_strides).log()
        table = encode_with_objectness(join_columns(offsets, log_sizes), scores)
        return functional.pad(table, (0, 0, len(cells) - ANCHORS, 0))

    return encode


def encode_yolo_nas(boxes, scores):
    return to_corners(boxes), to_coco(scores)


def select_top_queries(boxes, scores, sizes):
    """Return labels, boxes and scores as the D-FINE and RT-DETR repositories do; `boxes` are fractions."""
    class_count = int(scores.shape[2])
    corners = to_corners(boxes) * sizes.repeat(1, 2).unsqueeze(1)
    top_scores, indices = scores.flatten(1).topk(300)
    queries = indices // class_count
    return indices - queries * class_count, corners.gather(1, queries[..., None].repeat(1, 1, 4)), top_scores


def create_official_export(convert_scores=to_coco, **options):
    return create_export(
        lambda boxes, scores, sizes: select_top_queries(to_fractions(boxes), convert_scores(scores), sizes),
        ("labels", "boxes", "scores"),
        extra_inputs={"orig_target_sizes": torch.tensor([SIZE])},
        **options,
    )


def append_nms(model, is_plugin=False):
    """End `model`, whose outputs are `boxes` and `scores`, in an NMS node with a varying number of rows."""
    graph = model.graph
    if is_plugin:
        graph.node.append(helper.make_node("EfficientNMS_TRT", ["boxes", "scores"], ["selected"]))
    else:
        graph.initializer.append(numpy_helper.from_array(np.array([100]), "max_count"))
        graph.node.append(helper.make_node("Transpose", ["scores"], ["by_class"], perm=[0, 2, 1]))
        graph.node.append(
            helper.make_node("NonMaxSuppression", ["boxes", "by_class", "max_count"], ["selected"])
        )
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info("selected", TensorProto.INT64, ["count", 3]))
    return model


def make_outputs_symbolic(model):
    for value in model.graph.output:
        for index, axis in enumerate(value.type.tensor_type.shape.dim):
            axis.dim_param = f"{value.name}_{index}"
    return model
