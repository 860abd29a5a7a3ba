"""Every frame's number and time, read from a file's packets without decoding them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from otif.records.errors import VideoError
from otif.video.lost_packets import with_lost_packets
from otif.video.packets import Packets
from otif.video.probe import Video
from otif.video.scan import scan_packets
from otif.video.stamps import NO_STAMP, display_order, packet_times_s, rising_from_zero

# A pause in the timestamps is a hole in the recording once it is longer than both of these.
_MAX_PAUSE_S = 0.5
_MAX_PAUSE_FRAMES = 10
# Headers round, and count the last frame's length in their own ways.
_HEADER_SLACK_S = 0.3
# Which frames are picked depends on nothing further away than this.
_CONTEXT_S = 45
_ROUNDING_S = 1e-6


def max_pause_s(period_s: float) -> float:
    return max(_MAX_PAUSE_S, _MAX_PAUSE_FRAMES * period_s)


@dataclass(frozen=True)
class FrameIndex:
    video: Video
    times_s: NDArray[np.float64]
    """For each frame, from 0 at the first."""
    packets: Packets | None
    """None for frames that were never encoded."""

    def __len__(self) -> int:
        return len(self.times_s)

    @cached_property
    def period_s(self) -> float:
        """The usual time between frames. Averaging undoes timestamps that were rounded to milliseconds."""
        steps_s = np.diff(self.times_s)
        if not len(steps_s):
            return 1 / self.video.stated_fps
        usual_s = np.quantile(steps_s, 0.5, method="lower")
        return float(steps_s[np.abs(steps_s - usual_s) <= usual_s / 2].mean())

    @cached_property
    def holes_s(self) -> NDArray[np.float64]:
        """A row of start and end for each stretch in which the recording has no frames."""
        before = np.flatnonzero(np.diff(self.times_s) > max_pause_s(self.period_s))
        return np.column_stack([self.times_s[before] + self.period_s, self.times_s[before + 1]])

    @property
    def duration_s(self) -> float:
        return float(self.times_s[-1]) + self.period_s

    @property
    def promised_end_s(self) -> float:
        """The header's end where the file was cut short of it, else `duration_s`."""
        stated_s = self.video.stated_duration_s or 0.0
        slack_s = max(_HEADER_SLACK_S, 2 * self.period_s)
        return stated_s if stated_s > self.duration_s + slack_s else self.duration_s

    def first_frame_from(self, time_s: float) -> int:
        """The count of frames, if none is that late."""
        return int(np.searchsorted(self.times_s, time_s - _ROUNDING_S))

    def packets_around(self, from_s: float, until_s: float) -> Packets | None:
        """Enough of them to pick and decode the frames of that stretch."""
        first, last = np.searchsorted(self.times_s, [from_s - _CONTEXT_S, until_s + _CONTEXT_S])
        return self.packets and self.packets.around(int(first), int(last))

    def pickled_around(self, from_s: float, until_s: float) -> object:
        """Unpickles as an index that serves that stretch, and is small however long the file is."""
        packets = self.packets_around(from_s, until_s)
        return self if packets is None else _Stretch(self, packets)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """To keep an index in a file; none of them needs pickle."""
        assert self.packets is not None
        about = {name: np.asarray(getattr(self.packets, name)) for name in _PACKET_FACTS}
        return {"times_s": self.times_s, "rows": self.packets.rows, **about}

    @classmethod
    def from_arrays(cls, video: Video, arrays: Mapping[str, NDArray[Any]]) -> Self:
        about = {name: arrays[name].item() for name in _PACKET_FACTS}
        return cls(video, arrays["times_s"], Packets(arrays["rows"], **about))


_PACKET_FACTS = ("access", "is_ordered", "anchor_step")


@dataclass(frozen=True)
class _Stretch:
    index: FrameIndex
    packets: Packets

    def __reduce__(self) -> tuple[Any, ...]:
        index, frames = self.index, self.packets.rows["frame"]
        first, stop = int(frames.min()), int(frames.max()) + 1
        # The third item becomes the index's own dictionary, where cached properties are looked up.
        of_whole_file = {"period_s": index.period_s, "holes_s": index.holes_s}
        return _padded, (index.video, first, index.times_s[first:stop], replace(self.packets)), of_whole_file


def _padded(video: Video, first: int, times_s: NDArray[np.float64], packets: Packets) -> FrameIndex:
    """Frames keep their numbers. The zeros before the first take no memory, as they are never written."""
    padded_s = np.zeros(first + len(times_s))
    padded_s[first:] = times_s
    return FrameIndex(video, padded_s, packets)


def index_frames(video: Video) -> FrameIndex:
    scan, coding = scan_packets(video), video.coding
    rows = (
        with_lost_packets(video, scan.rows)
        if video.first_pts is None and scan.access == "bytes"
        else scan.rows
    )
    first_packets = [row for row in coding.first_packets if row < len(rows)]
    times_s = packet_times_s(rows, scan.tick_s, video.stated_fps, coding.reorder_depth > 0)
    if coding.has_a_packet_a_field:
        rows["is_shown"][first_packets[0] + 1 :: 2] = False

    order = display_order(times_s)
    has_true_stamps = coding.container != "avi" and np.all(rows["stamp"][rows["is_shown"]] != NO_STAMP)
    # Copying a bare stream into a container stamps its packets in the order of decoding.
    is_ordered = order is not None and has_true_stamps and np.all(np.diff(times_s[first_packets]) > 0)
    if order is None or not is_ordered:
        order = np.arange(len(rows))
        # The pictures that lead an open first group cannot be decoded.
        rows["is_shown"][first_packets[0] + 1 : min(first_packets[1:], default=0)] = False
    rows["is_shown"][order[: np.argmax(order == first_packets[0])]] = False
    is_shown = rows["is_shown"][order]
    if not is_shown.any():
        raise VideoError(f"{video.name} holds no picture that can be decoded.")
    rows["frame"][order] = np.cumsum(is_shown, dtype=np.int32) - is_shown
    if is_ordered:
        rows["is_b_frame"] = times_s < np.maximum.accumulate(times_s)
    anchor_steps = np.diff(rows["frame"][rows["is_shown"] & ~rows["is_b_frame"]])
    packets = Packets(
        rows,
        scan.access,
        bool(is_ordered) or not coding.reorder_depth,
        max(int(np.median(anchor_steps)), 1) if len(anchor_steps) else 1,
    )
    return FrameIndex(video, rising_from_zero(times_s[rows["is_shown"]]), packets)
