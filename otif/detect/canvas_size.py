"""The size of the pictures that regions are packed on."""

from otif.detect.model import DetectorModel
from otif.records.frames import Size
from otif.records.setting import Packing

# A detector makes more false boxes on a smaller canvas, and misses more objects on a larger, more crowded one.
_USUAL_CANVAS = Size(640, 384)
_PACK_AND_DETECT_SCALE = 0.5


def canvas_size(model: DetectorModel, packing: Packing, frame: Size) -> Size:
    """One that the detector takes without padding."""
    if packing.canvas:
        return model.input_size(packing.canvas)
    if model.recipe.input_size:
        return model.recipe.input_size
    if packing.method == "pack-and-detect":
        return model.input_size(model.scaled(frame, _PACK_AND_DETECT_SCALE))
    return model.input_size(Size(*map(min, _USUAL_CANVAS, frame)))
