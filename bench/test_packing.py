"""Packing against whole frames with the default detector, on the second half of each clip.

Each time is one pass of the loop from the file to the tracks, with warm engines.
"""

import time
from collections import Counter
from dataclasses import dataclass
from functools import cache

import pytest

from bench.passes import PEDESTRIANS, Pass, people_scores, timed_pass
from bench.targets import at_least, at_most
from otif.api.inputs import make_rig
from otif.detect.canvases import PackedCanvases
from otif.detect.detector import Detector
from otif.pipeline.clip import Clip
from otif.records.frames import size_of
from otif.records.setting import PACK_AND_DETECT, Packing, Setting
from otif.track.native import NativeTracker
from otif.video.index import index_frames
from otif.video.probe import probe
from tests.footage import camera, score_crossings

ROUNDABOUT = "roundabout"
SETTINGS = {PEDESTRIANS: Setting(), ROUNDABOUT: Setting(resolution=(1280, 736))}


@dataclass(frozen=True)
class CountedPass(Pass):
    packing_s: float
    pictures: Counter


@cache
def rig():
    return make_rig(Setting(), None, "cpu", None)


def thread_timed(method, spent_s):
    def timed(*arguments):
        started_s = time.thread_time()
        result = method(*arguments)
        spent_s[method.__name__] += time.thread_time() - started_s
        return result

    return timed


@cache
def second_half(name, packing=None):
    video, setting = probe(camera(name)), SETTINGS[name].but(packing=packing)
    times_s = index_frames(video).times_s
    rig().warm(setting, video.size)
    spent_s, pictures = Counter(), Counter()
    timed_detect = thread_timed(Detector.detect, spent_s)

    def detect(self, pixels):
        pictures[str(size_of(pixels))] += pixels.shape[0]
        return timed_detect(self, pixels)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Detector, "detect", detect)
        patch.setattr(PackedCanvases, "find", thread_timed(PackedCanvases.find, spent_s))
        patch.setattr(NativeTracker, "update", thread_timed(NativeTracker.update, spent_s))
        run = timed_pass(rig(), setting, Clip(video, times_s[len(times_s) // 2]))
    packing_s = spent_s["find"] - spent_s["detect"] + spent_s["update"]
    return CountedPass(**vars(run), packing_s=packing_s, pictures=pictures)


def speeds(whole, packed, is_across_frames):
    throughput = whole.wall_s / packed.wall_s
    figures = {"throughput": throughput, "by_cpu": whole.cpu_s / packed.cpu_s, "pictures": packed.pictures}
    if not is_across_frames:
        return figures
    own_share = packed.packing_s / packed.wall_s
    return figures | {"throughput": at_least(throughput, 2.5), "own_share": at_most(own_share, 0.05)}


@pytest.mark.parametrize(
    ("method", "packing"), [("Pack and Detect", PACK_AND_DETECT), ("across frames", Packing())]
)
def test_pedestrians(record, method, packing):
    whole, packed, is_across_frames = (
        second_half(PEDESTRIANS),
        second_half(PEDESTRIANS, packing),
        packing != PACK_AND_DETECT,
    )
    (whole_hota, whole_ap), (packed_hota, packed_ap) = people_scores(whole), people_scores(packed)
    record(
        "packing",
        f"`{PEDESTRIANS}`, {method}",
        **speeds(whole, packed, is_across_frames),
        whole_hota=whole_hota,
        whole_ap=whole_ap,
        hota=at_least(packed_hota, whole_hota - 1) if is_across_frames else packed_hota,
        ap=packed_ap,
    )


def test_the_roundabout(record):
    whole, packed = second_half(ROUNDABOUT), second_half(ROUNDABOUT, Packing())
    frames = range(whole.found.frames[0], whole.found.frames[-1] + 1)
    whole_f1, f1 = (score_crossings(ROUNDABOUT, run.tracks, frames=frames).f1 for run in (whole, packed))
    label = f"`{ROUNDABOUT}` at {SETTINGS[ROUNDABOUT].resolution}, across frames"
    record("packing", label, **speeds(whole, packed, True), whole_f1=whole_f1, f1=at_least(f1, whole_f1))
