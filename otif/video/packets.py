"""A table of a stream's packets, from which any frame can be found and decoded."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

# Codecs reorder by at most 16 frames, or 32 fields.
MAX_REORDERED = 32

PACKET = np.dtype(
    [
        ("position", np.int64),
        ("stamp", np.int64),  # As the container has it; only for seeking.
        ("size", np.int32),  # 0 for a packet that stands in for a lost one.
        ("frame", np.int32),  # The frame that it shows; if none, the next frame that is shown.
        ("is_shown", np.bool_),
        ("is_keyframe", np.bool_),
        ("is_b_frame", np.bool_),
    ]
)

Access = Literal["bytes", "position", "stamp", "count"]
"""Packets are read straight from the file's bytes, or demuxed and told apart in one of three ways."""


@dataclass(frozen=True)
class Packets:
    rows: NDArray[np.void]
    """A `PACKET` each, in decoding order."""
    access: Access
    is_ordered: bool
    """Whether `frame` is exact. Otherwise it is the order of decoding, and only decoding tells the true one."""
    anchor_step: int
    """The usual count of frames from one that is not a B-frame to the next."""
    first_row: int = 0
    """How many of the file's packets come before these."""

    @cached_property
    def _entries(self) -> NDArray[np.int64]:
        return np.union1d([0], np.flatnonzero(self.rows["is_keyframe"]))

    @cached_property
    def _entry_frames(self) -> NDArray[np.int64]:
        return np.maximum.accumulate(self.rows["frame"][self._entries]).astype(np.int64)

    @property
    def has_open_groups(self) -> bool:
        """Whether a picture is decoded after a keyframe but shown before it."""
        return bool((self.rows["is_keyframe"][:-1] & self.rows["is_b_frame"][1:]).any())

    @property
    def keyframes(self) -> NDArray[np.int64]:
        """Their frame numbers."""
        return self.rows["frame"][self.rows["is_keyframe"] & self.rows["is_shown"]].astype(np.int64)

    def entry_points(self, frames: NDArray[np.int64]) -> NDArray[np.int64]:
        """The rows at which decoding must start to show these frames."""
        lead_in = 0 if self.is_ordered else MAX_REORDERED
        later = np.searchsorted(self._entry_frames, frames - lead_in, side="right")
        return self._entries[np.maximum(later - 1, 0)]

    def rows_of(self, frames: NDArray[np.int64]) -> NDArray[np.int64]:
        shown = np.flatnonzero(self.rows["is_shown"])
        shown = shown[np.argsort(self.rows["frame"][shown])]
        return shown[np.searchsorted(self.rows["frame"][shown], frames)]

    def around(self, first_frame: int, last_frame: int) -> Self:
        """The whole groups of pictures that those frames and all between them need."""
        (start,) = self.entry_points(np.array([first_frame]))
        later = np.searchsorted(self._entry_frames, last_frame + MAX_REORDERED, side="right")
        stop = self._entries[later] if later < len(self._entries) else len(self.rows)
        return replace(self, rows=self.rows[start:stop], first_row=self.first_row + int(start))
