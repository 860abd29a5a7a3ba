"""Thumbnails, knocks of a known size, and the follower's verdict on them."""

from itertools import islice

import av
import numpy as np
from scipy import ndimage

from otif.detect.view import view_notes
from otif.pipeline.view import ViewFollower
from otif.records.frames import Size
from otif.records.view import ViewNotes, square


def thumbnails_of(path, gap_s, until_s=40):
    with av.open(path) as container:
        stream = container.streams.video[0]
        size, fps = Size(stream.cctx.width, stream.cctx.height), float(stream.average_rate)
        width, gap_frames = min(184, size.width // 2), max(round(gap_s * fps), 1)
        thumbnails = [
            frame.reformat(
                width, size.height * width // size.width, "rgb24", interpolation="AREA"
            ).to_ndarray()
            for frame in islice(container.decode(stream), 0, round(until_s * fps), gap_frames)
        ]
    return np.stack(thumbnails), np.arange(len(thumbnails)) * gap_frames / fps, size


def follow(thumbnails, span_s, times_s, size):
    """The shifts and the unusable time, from notes that were stored and read again."""
    follower, end_s = ViewFollower(size), 2 * times_s[-1] - times_s[-2]
    firsts = np.flatnonzero(np.diff((times_s + 1e-9) // span_s, prepend=-1))
    for first, stop in zip(firsts, [*firsts[1:], len(times_s)], strict=True):
        notes = view_notes(thumbnails[first:stop], times_s[first:stop], np.append(times_s, end_s)[stop], size)
        stored = notes.model_dump_json()
        assert len(stored) < 3000 + 5000 * len(notes.pictures)
        follower.add(ViewNotes.model_validate_json(stored))
    follower.finish()
    return follower.between(0, end_s)


def knocked(pictures, moved, size, x, y, roll_degrees=0, zoom=1):
    """Moves grey pictures by shares of their width. Also gives the way back to the first view, in source pixels."""
    sides = np.array(pictures.shape[:0:-1])
    cos, sin = np.cos(np.radians(roll_degrees)) / zoom, np.sin(np.radians(roll_degrees)) / zoom
    back, middle = np.array([[cos, -sin], [sin, cos]]), (sides - 1) / 2
    offset = middle - back @ (middle + np.multiply((x, y), sides[0]))
    for i in np.flatnonzero(moved):
        pictures[i] = ndimage.affine_transform(pictures[i].T, back, offset, order=1).T
    scale = np.diag([*np.divide(size, sides), 1]) @ square((1, 0, 0.5, 0, 1, 0.5))
    return pictures, scale @ square((*back[0], offset[0], *back[1], offset[1])) @ np.linalg.inv(scale)


def error_px(shift, true, size):
    """The largest, at four places a fifth of the way in from the corners."""
    places = [np.multiply([0.2, 0.8, 0.2, 0.8], size[0]), np.multiply([0.2, 0.2, 0.8, 0.8], size[1]), [1] * 4]
    return float(np.hypot(*((square(shift.to_first_view) - true) @ places)[:2]).max())
