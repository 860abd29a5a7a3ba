"""Picks a proxy and its threshold, for windows and for canvases."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from otif._core.windows import cover, mark_cells
from otif.detect.proxy import CELL_PX, proxy_resolutions
from otif.detect.windows import window_arrays
from otif.learn.labelled import Labelled
from otif.pipeline.rig import Rig
from otif.records.frames import Size, size_of
from otif.records.setting import Proxy, Setting, Window
from otif.tuning.clock import timed
from otif.tuning.window_sizes import WindowSizes

_THRESHOLDS = (0.5, 0.3, 0.15, 0.05, 0.01)
_PICTURES_FOR_WINDOW_RECALL = 16
_SLACK_PX = 2


def proxy_name(resolution: Size) -> str:
    return f"proxy-{resolution}.onnx"


@dataclass(frozen=True)
class ScoredProxy:
    """A proxy at one threshold, with what it marks in the held-out pictures."""

    proxy: Proxy
    cells: NDArray[np.bool_]
    seconds: float


def score_proxies(rig: Rig, frame_size: Size, held_out: Labelled) -> list[ScoredProxy]:
    scored = []
    runtime = rig.device.runtime
    # In the runtime's own memory, so that no upload is timed.
    batch = runtime.resize(held_out.pictures[: runtime.batch], size_of(held_out.pictures))
    for resolution in proxy_resolutions(frame_size):
        proxy = Proxy(model=proxy_name(resolution), resolution=resolution, threshold=0)
        if proxy.model in rig.models:
            classifier = rig.classifier(proxy)
            scores = classifier.scores(held_out.pictures)
            seconds = timed(partial(classifier.scores, batch))[1] / batch.shape[0]
            scored += [ScoredProxy(proxy.but(threshold=t), scores > t, seconds) for t in _THRESHOLDS]
    return scored


def with_windows(
    rig: Rig,
    setting: Setting,
    proxies: list[ScoredProxy],
    held_out: Labelled,
    others: NDArray[np.uint8],
    min_recall: float,
) -> Setting | None:
    """The setting with the cheapest proxy and W that keep the recall; None if whole frames are cheaper.

    `others` are more pictures of the camera, which keep W from fitting a few seconds of traffic.
    """
    resolution, objects = size_of(held_out.pictures), held_out.objects
    step = math.ceil(len(held_out.pictures) / _PICTURES_FOR_WINDOW_RECALL)
    pictures = np.ascontiguousarray(held_out.pictures[::step])
    sizes = WindowSizes(rig.detector(setting), pictures, len(rig.wanted))

    def cheapest(windows: tuple[Window, ...]) -> ScoredProxy | None:
        best, best_s = None, windows[0].seconds
        for scored in proxies:
            detector_s, recall = _cover(scored.cells, windows, held_out)
            if recall >= min_recall and scored.seconds + detector_s < best_s:
                best, best_s = scored, scored.seconds + detector_s
        return best

    # W for a perfect proxy ranks the real ones; the winner then gets a W for its own cells.
    grid = (math.ceil(side / CELL_PX) for side in resolution)
    perfect = mark_cells(objects.frame, objects.boxes, len(held_out.pictures), *resolution, *grid)
    if (best := cheapest(sizes.choose(perfect))) is None:
        return None
    windows = sizes.choose(np.concatenate([best.cells, rig.classifier(best.proxy).cells(others)]))
    best = cheapest(windows)
    return setting.but(proxy=best.proxy, windows=windows) if best else None


def skipping_empty_frames(
    setting: Setting, proxies: list[ScoredProxy], held_out: Labelled, min_recall: float
) -> Setting | None:
    """The whole frame as the only window, with the proxy that passes the fewest frames and keeps the recall."""
    passed = [(scored.cells.max(axis=(1, 2)), scored.proxy) for scored in proxies]
    good = [
        (frames.mean(), proxy)
        for frames, proxy in passed
        if held_out.recall(frames[held_out.objects.frame]) >= min_recall
    ]
    if not good:
        return None
    whole = Window(size=size_of(held_out.pictures), seconds=1)
    return setting.but(proxy=min(good, key=lambda pair: pair[0])[1], windows=(whole,))


def for_canvases(proxies: list[ScoredProxy], held_out: Labelled, min_recall: float) -> Proxy | None:
    """The proxy that marks the least, of those that mark enough of the objects somewhere."""
    objects, size = held_out.objects, size_of(held_out.pictures)

    def recall(cells: NDArray[np.bool_]) -> float:
        own = mark_cells(np.arange(len(objects)), objects.boxes, len(objects), *size, *cells.shape[:0:-1])
        return held_out.recall((own & cells[objects.frame]).any(axis=(1, 2)))

    good = [scored for scored in proxies if recall(scored.cells) >= min_recall]
    return min(good, key=lambda scored: scored.cells.mean()).proxy if good else None


def _cover(cells: NDArray[np.bool_], windows: tuple[Window, ...], held_out: Labelled) -> tuple[float, float]:
    """The detector's time for a frame, and the share of boxes that lie inside a window."""
    sizes, seconds = window_arrays(windows)
    placed, _ = cover(cells, *windows[0].size, sizes, seconds)
    boxes, near = held_out.objects.boxes[:, None], placed[:, 2:]
    inside = (boxes[..., :2] >= near - _SLACK_PX) & (boxes[..., 2:] <= near + sizes[placed[:, 1]] + _SLACK_PX)
    covered = (
        np.count_nonzero(inside.all(axis=2) & (held_out.objects.frame[:, None] == placed[:, 0]), axis=1) > 0
    )
    return float(seconds[placed[:, 1]].sum() / len(cells)), held_out.recall(covered)
