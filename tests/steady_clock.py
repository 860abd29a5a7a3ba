"""Makes the tuner take the same path on every machine, however fast or busy."""

from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from otif.detect.detector import Detector
from otif.video.pyav import PyAVReader

AMPLE_BUDGET_S = 1e6
"""Training keeps the real time, and is not hurried by this."""

_NS_A_PIXEL, _NS_A_PICTURE = 300, 6_000_000


@contextmanager
def steady_clock(decoding_cost=0.0):
    """For the tuner, time passes only while the detector reads pixels, about as it would with DETR.

    Decoding takes `decoding_cost` seconds for each second of video. Gives the function that tells this time.
    """
    spent_ns, detect, read = [], Detector.detect, PyAVReader.read

    def counted_detect(self, pixels):
        spent_ns.append(pixels.shape[0] * (_NS_A_PICTURE + _NS_A_PIXEL * int(np.prod(pixels.shape[1:3]))))
        return detect(self, pixels)

    def counted_read(self, span, size, batch):
        spent_ns.append(round(1e9 * decoding_cost * (span.end_s - span.start_s)))
        return read(self, span, size, batch)

    def now_s():
        return sum(spent_ns) / 1e9

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Detector, "detect", counted_detect)
        patch.setattr(PyAVReader, "read", counted_read)
        patch.setattr("otif.tuning.clock.time", SimpleNamespace(perf_counter=now_s, process_time=now_s))
        patch.setattr("otif.tuning.clock.usable_cores", lambda: 1)
        patch.setattr("otif.tuning.clock._MOST_PASSES", 1)
        yield now_s
