"""A camera's files, with what is known of when each starts."""

from dataclasses import dataclass
from datetime import datetime

from otif.pipeline.clip import Clip

OVERLAP_S = 10.0
"""Recorders repeat up to a few seconds from one file to the next. More than this has another cause."""
DRIFT = 0.0012
"""Of a file's length against the clock: 29.97 frames a second pass for 30."""


@dataclass(frozen=True)
class Recording:
    clip: Clip
    clock: datetime | None = None
    """With a fixed offset from UTC, or with none."""
    precision_s: float = 1.0
    sure: bool = True
    """Whether its place is known well enough for tracks to run into it, and for an overlap to be dropped."""

    @property
    def name(self) -> str:
        return self.clip.video.name

    def pause_s(self, later: "Recording") -> float:
        """From its end to the other's start, by their clocks. Negative for an overlap."""
        assert self.clock is not None
        assert later.clock is not None
        return (later.clock - self.clock).total_seconds() - self.clip.file_s

    def slack_s(self) -> float:
        """How far the next file's clock may miss its end, as names are rounded and clocks drift."""
        length_s = self.clip.file_s
        slack_s = 1.1 + DRIFT * length_s if self.precision_s == 1 else self.precision_s - 0.1
        return min(slack_s, length_s / 2)

    def overlaps(self, later: "Recording") -> bool:
        allowed_s = min(OVERLAP_S, self.clip.file_s / 2) + self.precision_s - 1
        return self.pause_s(later) < -max(allowed_s, self.slack_s())

    def is_copy_of(self, other: "Recording") -> bool:
        return self.clock == other.clock and self.clip.video.byte_count == other.clip.video.byte_count


def by_clock(recordings: list[Recording]) -> list[Recording]:
    """Of those that start together, the longest comes first, and a.mp4 before a (1).mp4."""
    return sorted(
        recordings,
        key=lambda recording: (recording.clock, -round(recording.clip.file_s), len(recording.name)),
    )
