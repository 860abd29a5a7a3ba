from functools import partial

import pytest

from otif.track.motion import MotionTracker
from otif.track.recurrent import RecurrentTracker
from otif.track.tracker import track_all
from tests.track.scenes import CLASSES, PRETRAINED, SIZE, THRESHOLD, detections_of


@pytest.fixture(params=[MotionTracker, partial(RecurrentTracker, PRETRAINED)], ids=["motion", "recurrent"])
def new_tracker(request):
    return partial(request.param, CLASSES, SIZE, THRESHOLD)


@pytest.fixture
def tracks_of(new_tracker):
    return lambda *scene, **options: track_all(new_tracker(), detections_of(*scene, **options))
