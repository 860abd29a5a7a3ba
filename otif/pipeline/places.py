"""Finds, by their pictures, the files of one place among those whose names do not tell."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from otif._core import activity
from otif.pipeline.audit.looks import Looks
from otif.pipeline.cameras import Camera
from otif.pipeline.clip import Clip
from otif.records.errors import VideoError
from otif.records.frames import Size
from otif.video.index import index_frames
from otif.video.pyav import read_frames

log = logging.getLogger(__name__)

_MOST_COMPARED = 8
_GLIMPSE_SIZE = Size(256, 144)
_GLIMPSE_S = np.arange(5) * 2.0


@dataclass
class _Place:
    cameras: list[Camera]
    first: Looks
    last: Looks
    """Of its first file and its latest. Dusk comes slowly, so each file starts as the one before it ended."""

    def shows(self, looks: Looks) -> bool:
        return not all(known.shows_another_place(looks).all() for known in (self.first, self.last))


def by_place(
    cameras: Sequence[Camera], new: Collection[str], indexed: Callable[[Clip], Clip]
) -> list[list[Camera]]:
    """Each camera named in `new`, together with those in its folder that show the same place."""
    families = defaultdict(list)
    for camera in cameras:
        families[camera.guessed_in or camera.name, camera.frame_size].append(camera)
    groups = []
    for family in families.values():
        added = [camera for camera in family if camera.name in new]
        if added and len(family) > 1:
            folder = family[0].guessed_in
            log.info("Looking at which files in %s show one place, and so can share a plan.", folder)
            older = [camera for camera in family if camera.name not in new][-_MOST_COMPARED:]
            groups += (places := sort_by_place([*older, *added], indexed))
            seen = {camera.name for place in places for camera in place}
            added = [camera for camera in added if camera.name not in seen]
        groups += ([camera] for camera in added)
    return [group for group in groups if any(camera.name in new for camera in group)]


def sort_by_place(
    cameras: Sequence[Camera], indexed: Callable[[Clip], Clip] = lambda clip: clip
) -> list[list[Camera]]:
    """By each camera's first clip. One that gives no picture is left out."""
    places: list[_Place] = []
    for camera in cameras:
        if (looks := _looks(indexed(camera.clips[0]))) is None:
            continue
        recent = range(len(places))[: -_MOST_COMPARED - 1 : -1]
        known = next((number for number in recent if places[number].shows(looks)), None)
        place = _Place([], looks, looks) if known is None else places.pop(known)
        place.cameras.append(camera)
        place.last = looks
        places.append(place)
    return [place.cameras for place in places]


def _looks(clip: Clip) -> Looks | None:
    """Of its first seconds and its last."""
    try:
        index = clip.index or index_frames(clip.video)
        first_s, last_s = clip.from_s, min(clip.until_s, index.times_s[-1])
        ends = [
            [pixels for _, pixels in read_frames(index, index.times_s.searchsorted(at_s), _GLIMPSE_SIZE)]
            for at_s in ((first_s + _GLIMPSE_S).clip(max=last_s), (last_s - _GLIMPSE_S).clip(first_s))
        ]
    except VideoError:
        return None  # The loop reports it.
    return Looks.of([activity.thumbnails(np.stack(end)) for end in ends if end]) if any(ends) else None
