"""What one span's frames say about the camera itself."""

import numpy as np
from numpy.typing import NDArray

from otif.detect.view_blank import blank_frames, runs
from otif.detect.view_knocks import find_aims
from otif.detect.view_still import find_stills
from otif.records.frames import Size
from otif.records.intervals import Interval
from otif.records.view import ViewNotes

CLOCK_BAND = 0.2
"""The share of the height, at the top and at the bottom, where a burnt-in clock may tick."""
_SAMPLES_ALONG = 60
_LEAST_SIDE_PX = 16


def view_notes(
    thumbnails: NDArray[np.uint8], times_s: NDArray[np.float64], span_end_s: float, source_size: Size
) -> ViewNotes:
    """`thumbnails` are small RGB copies of the frames that were looked at, in order of time."""
    if not len(thumbnails) or min(thumbnails.shape[1:3]) < _LEAST_SIDE_PX:
        return ViewNotes()
    height, width = thumbnails.shape[1:3]
    band, step = round(CLOCK_BAND * height), max(round(min(height * 16 / 9, width) / _SAMPLES_ALONG), 1)
    grey = np.ascontiguousarray(thumbnails[:, band : height - band : step, ::step, 1])
    edges_s = np.append(times_s, max(span_end_s, times_s[-1])).tolist()

    def intervals(marked: NDArray[np.bool_]) -> tuple[Interval, ...]:
        return tuple((edges_s[first], edges_s[stop]) for first, stop in runs(marked))

    nothing, plain = blank_frames(grey)
    usable = ~(nothing | plain)
    stills, grain = find_stills(grey, times_s, edges_s[-1], usable)
    rows = np.flatnonzero(usable)
    pictures, aims = find_aims(thumbnails, times_s, rows, source_size) if len(rows) else ((), ())
    return ViewNotes(
        span_s=(edges_s[0], edges_s[-1]),
        unusable_s=intervals(nothing),
        plain_s=intervals(plain),
        stills=stills,
        grain=grain,
        pictures=pictures,
        aims=aims,
    )
