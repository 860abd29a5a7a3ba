"""Learns a camera's usual paths from reference tracks."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN

from otif.learn.camera_motion import camera_moves
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.track.ends import LEAST_TRAVEL_SIDES, centred, ends_of, length_of, side_of
from otif.track.linking import find_links, join
from otif.track.paths import PATH_POINTS, Paths

THINNED_STEP_SIDES = 0.5
SLOWEST_SHARE = 0.4
"""Below this share of its usual speed, an object is taken to be waiting."""
CUT_S = 0.5
"""A track that comes this near to an end of its clip may have been cut by it."""
CLUSTER_RADIUS_SIDES = 0.75
MOST_TRACKS = 2000
APPROACH_POINTS = 4
EDGE_SIDES = 1.0
LEAST_APPROACH = 0.5
"""The sine of the angle at which a path must meet the frame's edge."""
ONWARD_SIDES = 3.0
RIVALS = 50


def learn_paths(reference: Sequence[TrackPoints], frame_size: Size) -> Paths:
    """`reference` holds the tracks of each sampled clip, at a few frames a second or more.

    There are no paths where the camera moves.
    """
    tracks = [track for clip in reference if len(clip) for track in _resampled(clip)]
    if not tracks or camera_moves(reference):
        return Paths()
    tracks = tracks[:: len(tracks) // MOST_TRACKS + 1]
    singles = Paths(*(np.concatenate([getattr(track, f.name) for track in tracks]) for f in fields(Paths)))
    true_ends = [
        (paths.true_ends[:, 1] & ~_others_go_on(paths)) | _leave_the_frame(paths, frame_size)
        for paths in (singles.backwards, singles)
    ]
    return _clustered(replace(singles, true_ends=np.stack(true_ends, axis=1)))


def _resampled(clip: TrackPoints) -> Iterator[Paths]:
    """Each track that travels, as a path of its own."""
    clip = clip.take(~clip.inferred)
    clip = join(clip, *find_links(*ends_of(clip), np.zeros(clip.labels.max() + 1)))
    uncut_from_s, uncut_until_s = clip.time_s.min() + CUT_S, clip.time_s.max() - CUT_S
    for first, stop in pairwise(clip.starts):
        boxes, times_s = centred(clip.boxes[first:stop]), clip.time_s[first:stop]
        if length_of(np.ptp(boxes, axis=0)) < LEAST_TRAVEL_SIDES * np.median(side_of(boxes)):
            continue
        kept = _thinned(boxes)
        boxes, steps_s = boxes[kept], np.maximum(np.diff(times_s[kept]), 1e-3)
        steps_px = length_of(np.diff(boxes, axis=0))
        steps_sides = steps_px / side_of(boxes[1:])
        steps_s = np.minimum(steps_s, steps_sides / (SLOWEST_SHARE * np.median(steps_sides / steps_s) + 1e-9))
        along_px, along_s = (np.append(0, np.cumsum(steps)) for steps in (steps_px, steps_s))
        even_px = np.linspace(0, along_px[-1], PATH_POINTS)
        yield Paths(
            boxes=np.stack([np.interp(even_px, along_px, values) for values in boxes.T], axis=1)[None],
            times_s=np.interp(even_px, along_px, along_s)[None],
            members=np.ones(1, np.int64),
            true_ends=np.array([[times_s[0] > uncut_from_s, times_s[-1] < uncut_until_s]]),
        )


def _thinned(boxes: NDArray) -> list[int]:
    """Both ends, and points well apart between them, so that jitter in a queue adds no length."""
    places, least_px = (
        (boxes[:, 0] + 1j * boxes[:, 1]).tolist(),
        (THINNED_STEP_SIDES * side_of(boxes)).tolist(),
    )
    kept = [0]
    for row in range(1, len(boxes) - 1):
        if abs(places[row] - places[kept[-1]]) >= least_px[row]:
            kept.append(row)
    return [*kept, len(boxes) - 1]


def _leave_the_frame(singles: Paths, frame_size: Size) -> NDArray[np.bool_]:
    """Whether each one's last box is at an edge that it was heading for, which is an end even if it was cut."""
    boxes = singles.boxes[:, [-APPROACH_POINTS, -1]]
    room = np.concatenate([boxes[..., :2], frame_size - boxes[..., :2]], axis=2)
    sides = side_of(boxes).max(axis=1, keepdims=True)
    at_edge = room[:, 1] - np.tile(boxes[:, 1, 2:], 2) / 2 < EDGE_SIDES * sides
    approach = (room[:, 0] - room[:, 1]) / np.maximum(length_of(np.diff(boxes, axis=1)), 1e-6)
    return np.max(at_edge * approach, axis=1) > LEAST_APPROACH


def _others_go_on(singles: Paths) -> NDArray[np.bool_]:
    """Whether most tracks that reach each one's last point travel on, so that it was lost and did not leave."""
    last, sides = singles.boxes[:, -1], side_of(singles.boxes[:, -APPROACH_POINTS:]).max(axis=1)
    path, found, _, position = singles.match(singles.boxes[:, -APPROACH_POINTS], last, sides, RIVALS)
    onward = (
        length_of(singles.boxes[path, -1] - singles.boxes_at(path, position)) > ONWARD_SIDES * sides[:, None]
    )
    return (found & onward).sum(axis=1) >= (found & ~onward & singles.true_ends[path, 1]).sum(axis=1)


def _clustered(singles: Paths) -> Paths:
    sides = side_of(singles.boxes).mean(axis=1)
    distances = sum(cdist(places, places) for places in singles.boxes[..., :2].swapaxes(0, 1)) / PATH_POINTS
    distances /= np.minimum(sides, sides[:, None])
    distances += (singles.true_ends != singles.true_ends[:, None]).any(axis=2) * 2 * CLUSTER_RADIUS_SIDES
    # With one sample enough for a cluster there is no noise, so a rare path survives.
    cluster = DBSCAN(CLUSTER_RADIUS_SIDES, min_samples=1, metric="precomputed").fit_predict(distances)
    groups = [np.flatnonzero(cluster == number) for number in range(cluster.max() + 1)]
    return Paths(
        boxes=np.array([singles.boxes[group].mean(axis=0) for group in groups]),
        times_s=np.array([singles.times_s[group].mean(axis=0) for group in groups]),
        members=np.bincount(cluster),
        true_ends=singles.true_ends[[group[0] for group in groups]],
    )
