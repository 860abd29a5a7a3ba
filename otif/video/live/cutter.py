"""Cuts one connection's packets into pieces, without decoding any."""

import io
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import av
import numpy as np

from otif.records.errors import VideoError
from otif.video.container import BARE_FORMATS
from otif.video.index import FrameIndex, index_frames
from otif.video.live.pieces import ASSUMED_PERIOD_S, Gap, Piece, Timeline
from otif.video.probe import probe
from otif.video.source import BytesSource

_TICKS_A_SECOND = 90_000
_MAX_HELD_BYTES = 256 << 20
# Timestamps that disagree by more than this, with each other or with the time of arrival, were reset.
_MAX_SKEW_S = 10.0
# MP4 is the quickest to read and keeps a rotation; NUT takes any codec.
_IN_MP4 = ("h264", "hevc", "vp9", "av1", "mpeg4", "mjpeg")
_USUAL_B_FRAMES = 3


class _Held(NamedTuple):
    data: bytes
    pts: int
    is_keyframe: bool
    arrived_s: float


class Cutter:
    """A piece that starts between keyframes carries the packets since the last one, which are decoded again.

    A live source is timed by its timestamps, steered gently towards the times at which its packets arrive.
    """

    def __init__(
        self, stream: av.VideoStream, form: str, name: str, timeline: Timeline, is_live: bool
    ) -> None:
        """`form` is the container's format."""
        self._stream, self._name, self._timeline, self._is_live = stream, name, timeline, is_live
        # FFmpeg makes up timestamps for these, at 25 frames a second.
        self._is_raw = form in BARE_FORMATS or form == "mpjpeg"
        if (self._is_raw or form == "avi") and stream.codec_context.has_b_frames:
            raise VideoError(f"{name} has B-frames but no timestamps, so it can only be read as a file.")
        self._piece_format = "mp4" if stream.codec_context.codec.canonical_name in _IN_MP4 else "nut"
        self._period_s = 1 / float(stream.guessed_rate) if stream.guessed_rate else ASSUMED_PERIOD_S
        self._reset()

    def _reset(self) -> None:
        self._held: list[_Held] = []
        self._held_bytes = 0
        self._taken_pts: set[int] = set()
        self._first_new: _Held | None = None
        self._given_pts = self._newest_pts = 0
        self._offset_s: float | None = None
        self._skipped_s = 0.0

    @property
    def awaits_keyframe(self) -> bool:
        return not self._held

    def add(self, packet: av.Packet, arrived_s: float) -> list[Piece | Gap]:
        """`arrived_s` is on the timeline."""
        pts = self._pts(packet, arrived_s)
        while pts in self._taken_pts:  # Some cameras stamp two pictures alike.
            pts += 1
        new = _Held(bytes(packet), pts, packet.is_keyframe, arrived_s)
        cut: list[Piece | Gap] = []
        if self._held and self._breaks(new):
            cut = self.finish()
        elif self._first_new and pts > self._newest_pts and self._is_due(new):
            cut = self._cut(pts)  # All that is shown before the newest picture so far has come.
        if not self._held:
            if not new.is_keyframe:
                self._skipped_s += self._period_s
                return cut
            cut += self.finish()
            self._given_pts, self._newest_pts = pts - 1, pts
        self._held.append(new)
        self._held_bytes += len(new.data)
        self._taken_pts.add(pts)
        self._newest_pts = max(self._newest_pts, pts)
        if packet.is_discard and (self._first_new is None or pts < self._first_new.pts):
            self._given_pts = max(self._given_pts, pts)  # A trimmed file keeps what its first frames lean on.
        else:
            self._first_new = self._first_new or new
        return cut

    def finish(self) -> list[Piece | Gap]:
        """Gives what is held. What comes after it starts afresh, at a keyframe."""
        cut = self._cut(None) if self._first_new else []
        if not self._is_live and self._timeline.end_s:  # A recording's time starts at its first keyframe.
            cut += self._timeline.gap(self._timeline.end_s + self._skipped_s, "no frames")
        self._reset()
        return cut

    def _pts(self, packet: av.Packet, arrived_s: float) -> int:
        if self._is_raw and self._is_live:
            return max(round(arrived_s * _TICKS_A_SECOND), self._newest_pts + _TICKS_A_SECOND // 1000)
        if self._is_raw or (packet.pts is None and self._held):
            return self._newest_pts + round(self._period_s * _TICKS_A_SECOND)
        if packet.pts is not None:
            return round(packet.pts * packet.time_base * _TICKS_A_SECOND)
        # RTSP's first packet comes unstamped, and `start_time` is that of the second.
        frames_before = _USUAL_B_FRAMES + 1 if self._stream.codec_context.has_b_frames else 1
        second_s = (self._stream.start_time or 0) * packet.time_base
        return round((second_s - frames_before * self._period_s) * _TICKS_A_SECOND)

    def _breaks(self, new: _Held) -> bool:
        step_s = (new.pts - self._newest_pts) / _TICKS_A_SECOND
        waited_s = new.arrived_s - self._held[-1].arrived_s
        goes_back = step_s < (0 if new.is_keyframe else -_MAX_SKEW_S)
        leaps = self._is_live and step_s > waited_s + _MAX_SKEW_S
        return goes_back or leaps or self._held_bytes > _MAX_HELD_BYTES

    def _is_due(self, new: _Held) -> bool:
        assert self._first_new
        length_s = (new.pts - self._first_new.pts) / _TICKS_A_SECOND + self._period_s / 2
        if new.is_keyframe and (length_s >= self._timeline.piece_s or self._held_bytes > _MAX_HELD_BYTES / 2):
            return True
        waited_s = new.arrived_s - self._first_new.arrived_s
        return self._is_live and max(length_s, waited_s) >= 2 * self._timeline.piece_s

    def _cut(self, next_pts: int | None) -> list[Piece | Gap]:
        new = [held for held in self._held if held.pts > self._given_pts]
        new_pts = np.sort([held.pts for held in new])
        self._drop_groups_before(int(new_pts[0]))
        all_pts = np.sort([held.pts for held in self._held])
        stamps = all_pts if next_pts is None else np.append(all_pts, next_pts)
        self._period_s = self._timeline.period_s((stamps - stamps[0]) / _TICKS_A_SECOND) or self._period_s
        first_s = int(new_pts[0]) / _TICKS_A_SECOND
        gaps = self._steer(new, first_s)
        assert self._offset_s is not None
        offset_s = self._offset_s
        source = BytesSource(self._muxed(), self._name)
        pieces = self._timeline.piece(
            partial(_index, source, int(all_pts[-1]) / _TICKS_A_SECOND + offset_s),
            (new_pts / _TICKS_A_SECOND + offset_s).tolist(),
            self._period_s,
            None if next_pts is None else next_pts / _TICKS_A_SECOND + offset_s,
            lead_in=len(all_pts) - len(new_pts),
        )
        self._given_pts, self._first_new = self._newest_pts, None
        self._drop_groups_before(self._given_pts)
        return [*gaps, *pieces]

    def _drop_groups_before(self, pts: int) -> None:
        """Going by time serves open groups of pictures, which lean on the group before."""
        entry_pts = max(held.pts for held in self._held if held.is_keyframe and held.pts <= pts)
        self._held = [held for held in self._held if held.pts >= entry_pts]
        self._held_bytes = sum(len(held.data) for held in self._held)
        self._taken_pts = {held.pts for held in self._held}

    def _steer(self, new: list[_Held], first_s: float) -> list[Gap]:
        """Sets the offset from timestamps to the timeline. The packet that came soonest was delayed least."""
        earliest_s = self._timeline.end_s - first_s
        seen_s = min(held.arrived_s - held.pts / _TICKS_A_SECOND for held in new)
        if self._offset_s is None or (self._is_live and seen_s > self._offset_s + _MAX_SKEW_S):
            self._offset_s = max(seen_s, earliest_s) if self._is_live else earliest_s
            return self._timeline.gap(first_s + self._offset_s, "disconnected") if self._is_live else []
        if self._is_live:
            nudge_s = float(np.clip(seen_s - self._offset_s, -self._period_s / 4, self._period_s / 4))
            self._offset_s = max(self._offset_s + nudge_s, earliest_s)
        return []

    def _muxed(self) -> bytes:
        pts = np.array([held.pts for held in self._held]) - self._held[0].pts
        dts = np.sort(pts) - (np.sort(pts) - pts).max()
        file = io.BytesIO()
        with av.open(file, "w", self._piece_format) as output:
            stream = output.add_stream_from_template(self._stream, opaque=True)
            stream.time_base = tick_s = Fraction(1, _TICKS_A_SECOND)
            for packet, shown, decoded in zip(self._held, pts.tolist(), dts.tolist(), strict=True):
                copy = av.Packet(packet.data)
                copy.stream, copy.time_base, copy.is_keyframe = stream, tick_s, packet.is_keyframe
                copy.pts, copy.dts, copy.duration = shown, decoded, round(self._period_s * _TICKS_A_SECOND)
                output.mux(copy)
        return file.getvalue()


def _index(source: BytesSource, last_s: float) -> FrameIndex:
    """Timed from its end, since damage may cost it its first frames."""
    index = index_frames(probe(source))
    return replace(index, times_s=index.times_s + round(last_s - index.times_s[-1], 9))
