from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# track, frame, time_s, boxes, scores, labels
type _Columns = tuple[
    NDArray[np.int64],
    NDArray[np.int64],
    NDArray[np.float64],
    NDArray[np.float32],
    NDArray[np.float32],
    NDArray[np.int32],
]

STEP_FEATURES: int
TRACK_FEATURES: int
PAIR_FEATURES: int
WIDTHS: tuple[int, int, int, int]

def assign(gains: NDArray[np.float32], /) -> NDArray[np.int32]: ...

class Matcher: ...
class MotionMatcher(Matcher): ...

class Network:
    def __init__(self, layers: Sequence[tuple[NDArray[np.float32], NDArray[np.float32]]], /) -> None: ...
    def evaluate(
        self, memory: Sequence[float], step: Sequence[float], track: Sequence[float], pair: Sequence[float], /
    ) -> tuple[list[float], float, float]: ...

class RecurrentMatcher(Matcher):
    def __init__(
        self, network: Network, paths: NDArray[np.float32], frame_size: tuple[int, int], /
    ) -> None: ...

class ExampleRecorder(Matcher):
    def __init__(
        self,
        network: Network,
        paths: NDArray[np.float32],
        frame_size: tuple[int, int],
        truth: NDArray[np.int64],
        guidance: float,
        /,
    ) -> None: ...
    def examples(self) -> tuple[NDArray, NDArray, NDArray, NDArray, NDArray, NDArray]: ...

class Tracker:
    def __init__(
        self, families: NDArray[np.int32], frame_size: tuple[int, int], threshold: float, matcher: Matcher, /
    ) -> None: ...
    def update(
        self,
        frames: NDArray[np.int64],
        times_s: NDArray[np.float64],
        starts: NDArray[np.int64],
        boxes: NDArray[np.float32],
        scores: NDArray[np.float32],
        labels: NDArray[np.int32],
        /,
    ) -> _Columns: ...
    def release(self, before_s: float, /) -> _Columns: ...
    def finish(self) -> _Columns: ...
