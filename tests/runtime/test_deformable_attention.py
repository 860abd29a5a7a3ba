import numpy as np
import pytest

from otif.runtime.deformable_attention import fuse_deformable_attention
from otif.runtime.quiet_openvino import opset, ov
from tests.runtime.models import SIZE

HEADS, CHANNELS, QUERIES = 2, 8, 50
LEVEL_SHAPES, LEVEL_POINTS = [(6, 10), (3, 5)], [3, 2]


def count_samplers(graph):
    return [node.get_type_name() for node in graph.get_ops()].count("GridSample")


def build_attention(is_channels_last=True, align_corners=False):
    cell_counts = [height * width for height, width in LEVEL_SHAPES]
    shape = [sum(cell_counts), HEADS, CHANNELS] if is_channels_last else [HEADS, CHANNELS, sum(cell_counts)]
    values = opset.parameter(shape, np.float32)
    grids = [opset.parameter([HEADS, QUERIES, count, 2], np.float32) for count in LEVEL_POINTS]
    weights = opset.parameter([HEADS, 1, QUERIES, sum(LEVEL_POINTS)], np.float32)
    channels_first = opset.transpose(values, np.array([1, 2, 0])) if is_channels_last else values
    levels = opset.variadic_split(channels_first, 2, np.array(cell_counts)).outputs()
    options = {"align_corners": align_corners, "mode": "bilinear", "padding_mode": "zeros"}
    samples = [
        opset.grid_sample(opset.reshape(level, np.array([HEADS, CHANNELS, *size]), False), grid, options)
        for level, size, grid in zip(levels, LEVEL_SHAPES, grids, strict=True)
    ]
    output = opset.reduce_sum(opset.concat(samples, -1) * weights, np.array([-1]))
    return ov.Model([output], [values, *grids, weights])


def run_graph(graph):
    random = np.random.default_rng(0)
    inputs = [random.uniform(-1.5, 1.5, value.shape).astype(np.float32) for value in graph.inputs]
    return ov.Core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(inputs)[0]


def test_fusion_preserves_the_output_inside_and_outside_the_feature_maps():
    fuse_deformable_attention(fused := build_attention())
    assert count_samplers(fused) == 0
    np.testing.assert_allclose(run_graph(fused), run_graph(build_attention()), atol=1e-4)


@pytest.mark.parametrize("options", [{"is_channels_last": False}, {"align_corners": True}])
def test_other_sampling_patterns_are_not_fused(options):
    fuse_deformable_attention(graph := build_attention(**options))
    assert count_samplers(graph) == len(LEVEL_SHAPES)


@pytest.mark.parametrize("name", ["dfine-small", "rtdetr-v2-r18"])
def test_hub_exports_are_fused(model_file, name):
    graph = ov.Core().read_model(model_file(name))
    graph.reshape([1, SIZE.height, SIZE.width, 3])
    assert count_samplers(graph) > 0
    fuse_deformable_attention(graph)
    assert count_samplers(graph) == 0
