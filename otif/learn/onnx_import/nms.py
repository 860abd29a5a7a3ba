"""Removes an exporter's non-maximum suppression, whose number of boxes varies. otif suppresses boxes itself."""

import onnx
from onnx import TensorProto, helper

from otif.learn.onnx_import.graph_edit import NodeBuilder, get_shape, replace_outputs

_ONNX_NMS, _TENSORRT_NMS = "NonMaxSuppression", "EfficientNMS_TRT"
_BOX_FORMAT_ATTRIBUTES = ("center_point_box", "box_coding")


def list_nms_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    return [node for node in graph.node if node.op_type in (_ONNX_NMS, _TENSORRT_NMS)]


def remove_nms(model: onnx.ModelProto) -> None:
    """If `model` ends in one NMS node over corner boxes, make that node's boxes and scores the outputs.

    A model that packs the result into one (batch, rows, columns) table is left unchanged: Ultralytics writes
    that, with a fixed number of rows, and offsets the boxes by class before the NMS node.
    """
    graph = model.graph
    nms_nodes = list_nms_nodes(graph)
    first_shape = get_shape(graph.output[0])
    if len(nms_nodes) != 1 or (len(first_shape) == 3 and first_shape[2] != 4):
        return
    (node,) = nms_nodes
    if any(attribute.i for attribute in node.attribute if attribute.name in _BOX_FORMAT_ATTRIBUTES):
        return
    builder = NodeBuilder("otif/nms")
    scores = node.input[1]
    if node.op_type == _ONNX_NMS:
        scores = builder.add_node("Transpose", scores, perm=[0, 2, 1])
    outputs = []
    for name, tensor, column_count in ("otif/nms/boxes", node.input[0], 4), ("otif/nms/scores", scores, None):
        builder.add_node("Cast", tensor, to=TensorProto.FLOAT, output_name=name)
        outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None, column_count]))
    graph.node.extend(builder.nodes)
    replace_outputs(graph, outputs)
