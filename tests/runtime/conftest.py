import shutil
from functools import cache
from itertools import islice

import numpy as np
import pytest

from otif.learn.detectors import load_detector
from otif.records.frames import Size
from otif.records.sampling import Sampling
from otif.runtime.kernel_pixels import FATBIN, KernelPixels
from otif.simulate.drawing import draw_frames
from otif.simulate.traffic import simulate_traffic
from otif.video.index import index_frames
from otif.video.probe import probe
from otif.video.pyav import PyAVReader
from otif.video.spans import cut_spans
from tests.footage import camera
from tests.gpu import lacking
from tests.random_detectors import random_detector
from tests.runtime import models
from tests.runtime.host_cuda import host_cuda


@pytest.fixture(scope="session")
def kernels_on_cpu(tmp_path_factory):
    if not FATBIN.exists() or not shutil.which("g++"):
        lacking("g++, and a build with nvcc")
    return KernelPixels(host_cuda(tmp_path_factory.mktemp("kernels")))


@pytest.fixture(scope="session")
def real_frames():
    """Three frames of a roundabout at 640x352."""
    (span, *_) = cut_spans(index_frames(probe(camera("roundabout"))), Sampling(gap_s=8))
    return np.asarray(next(PyAVReader().read(span, Size(640, 352), 3)).pixels)


@pytest.fixture(scope="session")
def model_file(tmp_path_factory, detector_file):
    """Gives the ONNX file of a kind of model for `SIZE`, with random weights unless it is the drawing detector."""

    @cache
    def make(kind):
        folder = tmp_path_factory.mktemp(kind)
        if kind in ("yolo", "proxy", "camera"):
            return getattr(models, kind)(folder, models.SIZE)
        source = detector_file if kind == "drawings" else random_detector(kind, folder)[0]
        return load_detector(str(source)).onnx(models.SIZE)

    return make


@pytest.fixture(scope="session")
def drawn_frames():
    """Five frames of drawn traffic at `SIZE`."""
    pictures = list(islice(draw_frames(simulate_traffic(12, (320, 256), fps=1, per_minute=200)), 7, 12))
    return np.stack(pictures)[:, : models.SIZE.height, : models.SIZE.width].copy()
