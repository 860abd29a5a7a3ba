"""What a camera shows behind the traffic, as a span goes by."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from otif._core import activity
from otif.records.frames import Frames
from otif.runtime.engine import Runtime

BACKGROUND_PICTURES = 11
_STEP_S = 2.0
# Frames wait until the background also holds what came this long after them.
_LOOK_AHEAD_S = 12.0
_HELD_BYTES = 64 << 20
_CHANGED_LEVELS = 12
_LEAST_JUMP_SHARE, _JUMP_OVER_USUAL = 0.1, 2.0


@dataclass
class _Block:
    """Batches that share a background."""

    follows_a_jump: bool
    batches: list[Frames] = field(default_factory=list)

    @property
    def length_s(self) -> float:
        return float(self.batches[-1].times_s[-1] - self.batches[0].times_s[0])

    @property
    def is_full(self) -> bool:
        held_bytes = sum(math.prod(frames.pixels.shape) for frames in self.batches)
        return self.length_s >= _LOOK_AHEAD_S or held_bytes >= _HELD_BYTES


def with_backgrounds(span: Iterable[Frames], runtime: Runtime) -> Iterator[tuple[Frames, NDArray[np.uint8]]]:
    """The median of pictures from the last 20 s or so. It is one and the same array until it changes."""
    recent: deque[NDArray[np.uint8]] = deque(maxlen=BACKGROUND_PICTURES)
    for block in _blocks(span, runtime):
        if block.follows_a_jump:
            recent.clear()
        pictures = [frames.pixels[i : i + 1] for frames in block.batches for i in range(len(frames))]
        count = max(math.ceil(block.length_s / _STEP_S), BACKGROUND_PICTURES - len(recent), 1)
        recent.extend(
            runtime.download(one)[0].copy() for one in pictures[:: math.ceil(len(pictures) / count)]
        )
        background = activity.median(list(recent))
        del pictures
        while block.batches:
            yield block.batches.pop(0), background


def _blocks(span: Iterable[Frames], runtime: Runtime) -> Iterator[_Block]:
    block, jumps = _Block(True), _Jumps()
    for frames in span:
        jumps_at = jumps.find(runtime.thumbnails(frames.pixels))
        for start, stop in pairwise(sorted({0, *jumps_at, len(frames)})):
            if block.batches and (start in jumps_at or block.is_full):
                yield block
                block = _Block(start in jumps_at)
            block.batches.append(frames.take(slice(start, stop)))
    if block.batches:
        yield block


class _Jumps:
    """Finds where far more of the picture changes at once than is usual: a knock, or a switch of exposure."""

    def __init__(self) -> None:
        self._last: NDArray[np.int16] | None = None
        self._shares: deque[float] = deque(maxlen=9)

    def find(self, thumbnails: NDArray[np.uint8]) -> list[int]:
        levels = thumbnails[:, ::2, ::2, 1].astype(np.int16)
        before = levels[:1] if self._last is None else self._last
        shares = (np.abs(np.diff(levels, axis=0, prepend=before)) > _CHANGED_LEVELS).mean(axis=(1, 2))
        self._last = levels[-1:]
        self._shares.extend(shares.tolist())
        return np.flatnonzero(
            shares > max(_LEAST_JUMP_SHARE, _JUMP_OVER_USUAL * np.median(self._shares))
        ).tolist()
