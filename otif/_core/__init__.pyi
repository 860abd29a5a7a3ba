from . import boxes as boxes
from . import outlines as outlines
from . import packing as packing
from . import scaling as scaling
from . import tracking as tracking
from . import windows as windows
