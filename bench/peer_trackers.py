"""The `trackers` package behind otif's records."""

import numpy as np
import supervision as sv
from trackers import CBIoUTracker

from otif.records.points import TrackPoints

BUFFERS = (0.3, 0.7, 1.5, 3)


def by_frame(detections):
    rows = map(slice, detections.starts, detections.starts[1:])
    return [
        sv.Detections(detections.boxes[r], confidence=detections.scores[r], class_id=detections.labels[r])
        for r in rows
    ]


def run_peer(tracker, frames):
    return [tracker.update(frame) for frame in frames]


def to_points(results, detections):
    """Boxes that the peer gives no id are left out."""
    counts = [len(result) for result in results]
    if not any(counts):
        return TrackPoints()
    merged = sv.Detections.merge([result for result in results if len(result)])
    points = TrackPoints(
        merged.tracker_id.astype(np.int64),
        np.repeat(detections.frames, counts),
        np.repeat(detections.times_s, counts),
        merged.xyxy.astype(np.float32),
        merged.confidence,
        merged.class_id,
        np.zeros(len(merged), bool),
    )
    order = np.argsort(points.track, kind="stable")
    return points.take(order[points.track[order] >= 0])


def cbiou_tracks(detections, buffer):
    """C-BIoU at its best for a reduced rate: it waits two seconds, and reports a track from its first box."""
    rate = 1 / np.median(np.diff(detections.times_s))
    tracker = CBIoUTracker(
        lost_track_buffer=60,
        frame_rate=rate,
        minimum_consecutive_frames=1,
        buffer_ratio_first=buffer,
        buffer_ratio_second=2 * buffer,
    )
    return to_points(run_peer(tracker, by_frame(detections)), detections)
