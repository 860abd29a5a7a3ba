"""A clip cut in two, so that nothing is scored on what it was tuned on."""

from dataclasses import dataclass

from otif.video.index import index_frames
from otif.video.probe import probe
from tests.footage import camera

KEYFRAME_CUTS = {"roundabout": 1000, "detrac-39031": 750}
"""The clips that are cut at a keyframe, so that their halves can be repeated without encoding."""


@dataclass(frozen=True)
class Half:
    name: str
    frames: range
    from_s: float
    until_s: float


def halves(name: str) -> tuple[Half, Half]:
    index = index_frames(probe(camera(name)))
    cut = KEYFRAME_CUTS.get(name, len(index) // 2)
    cut_s = float(index.times_s[cut])
    return Half(name, range(cut), 0, cut_s), Half(name, range(cut, len(index)), cut_s, index.duration_s)
