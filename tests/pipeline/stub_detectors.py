"""Variants of the simulator's detector, written as ONNX files."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from otif.records.classes import ROAD_USERS
from otif.simulate.drawing_detector import drawing_detector


def write_detector(path, class_names=ROAD_USERS, score_scales=1.0):
    """Write the detector with its six columns named `class_names` and multiplied by `score_scales`."""
    model = onnx.load_from_string(drawing_detector())
    scales = np.ones((1, 4 + len(class_names), 1), np.float32)
    scales[0, 4:, 0] = score_scales
    model.graph.node[-1].output[0] = "unscaled"
    model.graph.initializer.append(numpy_helper.from_array(scales, "scales"))
    model.graph.node.append(helper.make_node("Mul", ["unscaled", "scales"], ["output0"]))
    properties = {entry.key: entry.value for entry in model.metadata_props}
    helper.set_model_props(model, properties | {"names": str(dict(enumerate(class_names)))})
    onnx.save(model, path)
    return path


def write_failing_detector(path):
    """Write a detector whose scores never reach its threshold."""
    return write_detector(path, score_scales=0.05)
