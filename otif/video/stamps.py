"""Turns timestamps that may be absent, damaged or reset into times."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from otif.video.packets import MAX_REORDERED

NO_STAMP = np.iinfo(np.int64).min
# A stamp this far from both its neighbours, which agree with each other, is damaged.
_STRAY_S = 30
# Without B-frames, stamps go back only where the clock was set; with them, all the time.
_MAX_SHARE_OF_RESETS = 0.02
_RECENT_PACKETS = 8


def packet_times_s(rows: NDArray[np.void], tick_s: float, fps: float, reorders: bool) -> NDArray[np.float64]:
    """A time for each packet, on a clock that never goes back, other than for B-frames."""
    stamps = rows["stamp"]
    is_known = stamps != NO_STAMP
    known = stamps[is_known]
    if not len(known) or known.min() == known.max():
        return np.arange(len(stamps)) / fps
    times_s = (stamps - known[0]) * tick_s
    steps_s = np.diff(times_s)
    is_known &= ~_is_stray(steps_s, max(_STRAY_S, 2 * MAX_REORDERED / fps))
    if not is_known.all():
        steady_s = np.arange(len(stamps)) / fps
        times_s = steady_s + np.interp(steady_s, steady_s[is_known], (times_s - steady_s)[is_known])
        steps_s = np.diff(times_s)

    if not reorders and np.count_nonzero(steps_s < 0) <= _MAX_SHARE_OF_RESETS * len(stamps):
        resets = np.flatnonzero(steps_s < 0) + 1
    elif display_order(times_s) is None:
        # A keyframe is shown after all that was decoded before it.
        before_s = sliding_window_view(
            np.pad(times_s[:-1], (_RECENT_PACKETS - 1, 0), "edge"), _RECENT_PACKETS
        )
        is_early = rows["is_keyframe"][1:] & (times_s[1:] <= before_s.max(axis=1))
        resets = np.flatnonzero(is_early | (steps_s < -MAX_REORDERED / fps)) + 1
    else:
        return times_s
    before, *parts = np.split(times_s, resets)
    for part in parts:
        part += before.max() + 1 / fps - part.min()
        before = part
    return times_s


def _is_stray(steps_s: NDArray[np.float64], far_s: float) -> NDArray[np.bool_]:
    is_far = np.abs(steps_s) > far_s
    is_stray = np.zeros(len(steps_s) + 1, bool)
    if len(steps_s) > 2:
        is_stray[1:-1] = is_far[:-1] & is_far[1:] & (np.abs(steps_s[:-1] + steps_s[1:]) <= far_s)
        is_stray[[0, -1]] = is_far[[0, -1]] & ~is_far[[1, -2]]
    return is_stray


def display_order(times_s: NDArray[np.float64]) -> NDArray[np.int64] | None:
    """None unless the times tell packets apart, and reorder them no more than a codec can."""
    order = np.argsort(times_s, kind="stable")
    is_credible = np.abs(order - np.arange(len(order))).max() <= MAX_REORDERED
    return order if is_credible and np.all(np.diff(times_s[order]) > 0) else None


def rising_from_zero(times_s: NDArray[np.float64]) -> NDArray[np.float64]:
    """Frames that share a time are spread evenly up to the next one."""
    times_s = np.sort(times_s) - times_s.min()
    firsts = np.flatnonzero(np.diff(times_s, prepend=-1) > 0)
    if len(firsts) == len(times_s):
        return times_s
    frames = np.arange(len(times_s))
    period_s = times_s[-1] / firsts[-1] if firsts[-1] else 1e-3
    return np.interp(frames, firsts, times_s[firsts]) + np.maximum(frames - firsts[-1], 0) * period_s
