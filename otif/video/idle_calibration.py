"""Sets a camera's `IdleRule` from the reference's tracks, or finds that packet sizes do not reveal them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from otif.records.sampling import IdleRule
from otif.video.idle import PIECE_S, Pieces, weigh
from otif.video.index import FrameIndex

# The share of the smallest object's weight that wakes the decoder; the first that misses nothing is taken.
_SAFETY_FACTORS = (1 / 2, 1 / 4, 1 / 8)
_MIN_STILL_PIECES = 3
# Below this share of a still picture's weight, a margin is lost in noise or in a constant bit rate.
_MIN_MARGIN_SHARE = 0.02
# An object's bytes grow faster than its outline, and slower than its area.
_AREA_EXPONENT = 0.75
# Provided for even where the sample holds only larger objects.
_WALKER_PX = 12 * 32


@dataclass(frozen=True)
class Watched:
    """A stretch of one file that the reference has seen."""

    index: FrameIndex
    from_s: float
    until_s: float
    travels: NDArray[np.float64]
    """A row for each time that an object travelled: start, end, and its box's usual area in pixels."""


def calibrate_idle(sample: Sequence[Watched]) -> IdleRule | None:
    """None unless every travel in the sample would have been looked at from start to end."""
    weighed = [
        (watched, weigh(watched.index, packets))
        for watched in sample
        if (packets := watched.index.packets_around(watched.from_s, watched.until_s))
    ]
    if not weighed:
        return None
    mean_bytes, keyframe_bytes, moving, is_still = np.hstack([_evidence(*each) for each in weighed])
    is_busy = moving > 0
    if not is_busy.any():
        return None
    if is_still.sum() >= _MIN_STILL_PIECES:
        still_bytes = float(np.median(mean_bytes[is_still > 0]))
    else:
        # With no idle time to go by, only a picture as light as the lightest packet is taken for still.
        still_bytes = min(_lightest_packet_bytes(watched) for watched, _ in weighed)

    # Objects are seldom alone, so the smallest one's weight is worked out from that of all that moves.
    bytes_per_unit = np.quantile((mean_bytes[is_busy] - still_bytes) / moving[is_busy], 0.25)
    smallest_px = min(watched.travels.reshape(-1, 3)[:, 2].min(initial=_WALKER_PX) for watched, _ in weighed)
    for factor in _SAFETY_FACTORS:
        margin_bytes = float(factor * bytes_per_unit * smallest_px**_AREA_EXPONENT)
        if not margin_bytes > _MIN_MARGIN_SHARE * still_bytes:
            return None
        rule = IdleRule(
            still_bytes=still_bytes,
            margin_bytes=margin_bytes,
            keyframe_bytes=float(np.median(keyframe_bytes)),
        )
        if all(_reveals_all(rule, *each) for each in weighed):
            return rule
    return None


def _evidence(watched: Watched, pieces: Pieces) -> NDArray[np.float64]:
    """Four rows over the pieces that were seen whole: their two weights, how much moves, whether still."""
    starts_s, ends_s, areas_px = watched.travels.reshape(-1, 3).T[:, :, None]
    overlaps_s = np.minimum(ends_s, pieces.ends_s) - np.maximum(starts_s, pieces.starts_s)
    shares = overlaps_s.clip(0) / (pieces.ends_s - pieces.starts_s).clip(1e-6)
    moving = (areas_px**_AREA_EXPONENT * shares).sum(axis=0) * (shares >= 0.5).any(axis=0)
    is_still = (overlaps_s < -PIECE_S / 2).all(axis=0)
    is_seen = (pieces.starts_s > watched.from_s - PIECE_S / 2) & (
        pieces.ends_s < watched.until_s + PIECE_S / 2
    )
    evidence = np.array([pieces.mean_bytes, pieces.keyframe_bytes, moving, is_still])
    return evidence[:, is_seen & np.isfinite(pieces.mean_bytes)]


def _lightest_packet_bytes(watched: Watched) -> float:
    packets = watched.index.packets_around(watched.from_s, watched.until_s)
    assert packets is not None
    return float(packets.rows["size"][packets.rows["size"] > 0].min())


def _reveals_all(rule: IdleRule, watched: Watched, pieces: Pieces) -> bool:
    times_s = [np.arange(start_s, end_s, PIECE_S / 8) for start_s, end_s, _ in watched.travels]
    return bool(pieces.is_watched(rule, np.concatenate([[], *times_s])).all())
