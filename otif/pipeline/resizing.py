"""What is left of a plan on its own camera's video at another resolution."""

import math

from otif.records.frames import Size
from otif.records.setting import Setting

# 1920x1088 and 854x480 pass for 16:9.
_SHAPE_TOLERANCE = 0.02


def have_one_shape(one: Size, other: Size) -> bool:
    return math.isclose(one.width / one.height, other.width / other.height, rel_tol=_SHAPE_TOLERANCE)


def at_another_size(setting: Setting) -> Setting:
    """The models see frames scaled as before. But the usual paths are in pixels, and the idle rule in bytes."""
    return setting.but(refine=False, sampling=setting.sampling.but(idle=None))
