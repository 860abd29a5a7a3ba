"""The reader that decodes on the CPU, and takes any file that FFmpeg does."""

import math
import weakref
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from otif.records.cores import usable_cores
from otif.records.frames import Frames, Size
from otif.records.sampling import Sampling
from otif.video.decode import decode_span
from otif.video.index import FrameIndex
from otif.video.scale import Scaler
from otif.video.spans import Span

# FFmpeg gains nothing from more.
_MAX_THREADS = 16
_MOST_SPARE_BATCHES = 12


class _Memory:
    """Lends batches, and takes back those that nothing refers to. Fresh pages cost half as much as the scaling."""

    def __init__(self) -> None:
        self._spare: deque[NDArray[np.uint8]] = deque(maxlen=_MOST_SPARE_BATCHES)

    def batch(self, count: int, size: Size) -> NDArray[np.uint8]:
        byte_count, block = 3 * count * math.prod(size), None
        with suppress(IndexError):
            block = self._spare.pop()
        if block is None or not byte_count <= len(block) <= 2 * byte_count:
            block = np.empty(byte_count, np.uint8)
        # With a memoryview in between, views keep the loan alive, and not just the block.
        loan = np.frombuffer(block.data, np.uint8, byte_count)
        weakref.finalize(loan, self._spare.append, block)
        return loan.reshape(count, size.height, size.width, 3)


class PyAVReader:
    name = "pyav"

    def __init__(self, threads: int | None = None) -> None:
        """`threads` are shared between the spans that are read at once; by default, one for each core."""
        self._threads = threads or usable_cores()
        self._reads: set[object] = set()
        self._memory = _Memory()

    def read(self, span: Span, size: Size, batch: int) -> Generator[Frames, None, None]:
        self._reads.add(this_read := object())
        # A decoder's threads cost up to a fifth more CPU time, so they only fill cores that spans leave free.
        sharers = max(len(self._reads), 1 if span.is_alone else 2)
        try:
            threads = min(max(self._threads // sharers, 1), _MAX_THREADS)
            yield from _batches(span, size, batch, threads, self._memory)
        finally:
            self._reads.remove(this_read)


def _batches(span: Span, size: Size, batch: int, threads: int, memory: _Memory) -> Iterator[Frames]:
    scale = Scaler(size, span.index.video.quarter_turns)
    spoiled: set[int] = set()
    with closing(decode_span(span, spoiled, threads=threads)) as decoded:
        while True:
            pixels = memory.batch(min(batch, len(span.frames)), size)
            numbers: list[int] = []
            for number, frame in islice(decoded, batch):
                scale(frame, pixels[len(numbers)])
                numbers.append(number)
            if not numbers:
                return
            times_s = span.index.times_s[numbers]
            yield Frames(
                np.array(numbers), times_s, pixels[: len(numbers)], frozenset(spoiled) & set(numbers)
            )


def read_frames(
    index: FrameIndex, numbers: Iterable[int], size: Size | None = None
) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Those source frames as upright RGB, each once and in order, but for any that cannot be decoded."""
    frames = np.unique(np.fromiter(numbers, np.int64))
    frames = frames[(frames >= 0) & (frames < len(index))]
    if len(frames):
        span = Span(index, frames, 0.0, index.duration_s, Sampling(), is_alone=True)
        for one in PyAVReader().read(span, size or index.video.size, 1):
            yield int(one.numbers[0]), np.asarray(one.pixels)[0]
