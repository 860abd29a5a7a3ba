"""OpenVINO, imported without the usage event that it would send."""

import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
import openvino as ov
from openvino import opset13 as opset
from openvino import passes

__all__ = ["opset", "ov", "passes"]
