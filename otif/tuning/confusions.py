"""Which classes the detector mixes up in close-ups of one camera's objects."""

from collections import Counter

import numpy as np

from otif.detect.close_ups import CloseUps
from otif.detect.match import match_at
from otif.learn.labelled import Labelled
from otif.records.boxes import extents

_CANVASES = 3
_USUAL_SHARE = 0.08


def usual_confusions(close_ups: CloseUps, sample: Labelled) -> tuple[tuple[str, str], ...]:
    """Pairs of a class and what its close-ups are often taken for. The audit does not believe those."""
    objects, classes = sample.objects, close_ups.detector.classes
    rows = np.flatnonzero(sample.travelling)
    # Every class alike, and the larger views of it, as the audit takes those.
    weights = extents(objects.boxes[rows]).max(axis=1).clip(1).astype(float)
    weights /= np.bincount(objects.labels[rows], weights)[objects.labels[rows]]
    count = min(len(rows), _CANVASES * close_ups.per_canvas)
    rows = np.random.default_rng(0).choice(rows, count, replace=False, p=weights / weights.sum())
    seen = close_ups.detect(
        [sample.pictures[picture] for picture in objects.frame[rows]], objects.boxes[rows]
    )
    pairs: Counter[tuple[int, int]] = Counter()
    for tile, row in enumerate(rows):
        if match := match_at(seen.take(seen.frame == tile), objects.boxes[row], classes):
            pairs[objects.labels[row], match.label] += 1
    looks = np.bincount(objects.labels[rows])
    usual = (pair for pair, times in pairs.items() if times >= max(2, _USUAL_SHARE * looks[pair[0]]))
    return tuple(sorted((classes[own], classes[said]) for own, said in usual if own != said))
