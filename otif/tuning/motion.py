"""What the reference's tracks say of a camera, apart from any trial."""

from collections.abc import Iterator, Sequence

import numpy as np

from otif.pipeline.clip import Clip
from otif.records.boxes import areas
from otif.records.points import TrackPoints
from otif.records.sampling import IdleRule
from otif.track.travel import (
    MOVING_SIDES_A_SECOND,
    each_track,
    fast_sides_a_second,
    sides_a_second,
    travelling,
)
from otif.video.idle_calibration import Watched, calibrate_idle

_MOST_SIDES_A_STEP = 1.5
# A short sample may lack the fastest objects, and past this the time is nearly all decoding.
_MOST_GAP_S = 0.4


def longest_safe_gap_s(clips: Sequence[Clip], tracks: Sequence[TrackPoints]) -> float:
    """At which the camera's fast objects still move little more than their own size between frames."""
    travellers = (travelling(points, clip.video.size) for clip, points in zip(clips, tracks, strict=True))
    speed = fast_sides_a_second(track for points in travellers for track in each_track(points))
    return min(_MOST_SIDES_A_STEP / speed, _MOST_GAP_S) if speed else 0.0


def idle_rule(clips: Sequence[Clip], tracks: Sequence[TrackPoints]) -> IdleRule | None:
    watched = []
    for clip, points in zip(clips, tracks, strict=True):
        assert clip.index
        travels = [row for track in each_track(travelling(points, clip.video.size)) for row in _moves(track)]
        watched.append(Watched(clip.index, clip.from_s, clip.until_s, np.reshape(travels, (-1, 3))))
    return calibrate_idle(watched)


def _moves(track: TrackPoints) -> Iterator[tuple[float, float, float]]:
    """Start, end and usual area of each stretch between its stops."""
    edges = np.flatnonzero(
        np.diff(sides_a_second(track) > MOVING_SIDES_A_SECOND, prepend=False, append=False)
    )
    for first, last in edges.reshape(-1, 2):
        yield track.time_s[first], track.time_s[last], np.median(areas(track.boxes[first : last + 1]))
