"""The intervals that an analyst counts by hand, and their file in the run."""

import hashlib
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import NonNegativeInt

from otif.query.sight import in_sight
from otif.records.errors import OtifError, UsageError
from otif.records.intervals import Interval, total_s
from otif.records.record import Record, cause_of
from otif.report.count_error import CountError, count_error
from otif.report.study import Study
from otif.store.files import replacing
from otif.store.versions import parse_stored

REVIEW_FILE = "review.json"
_LEAST_S = 5


class Cell(Record):
    flow: str
    kind: str
    """A class."""
    count: NonNegativeInt


class HandCount(Record):
    """Times are on the camera's timeline."""

    time_s: Interval
    counts: tuple[Cell, ...] = ()
    done: bool = False


class Review(Record):
    """Of one camera."""

    interval_s: float
    flows: tuple[str, ...]
    """Those that the analyst was asked about."""
    lines_digest: str
    offsets_s: dict[str, float]
    """Where each file lay on the timeline when the intervals were drawn."""
    intervals: tuple[HandCount, ...] = ()


class Reviews(Record):
    format: Literal["otif-review"] = "otif-review"
    version: Literal[1] = 1
    cameras: dict[str, Review] = {}


def _read(path: Path) -> Reviews:
    try:
        return parse_stored(Reviews, path.read_bytes(), path) if path.exists() else Reviews()
    except (OSError, ValueError) as error:
        raise OtifError(f"Cannot read {path} ({cause_of(error)}).") from None


def load_review(study: Study) -> Review | None:
    """A run that has grown at its start has another timeline, onto which the intervals are moved."""
    review, offsets_s = (
        _read(study.camera.run / REVIEW_FILE).cameras.get(study.timeline.camera),
        _offsets_s(study),
    )
    if not review or not (kept := sorted(review.offsets_s.keys() & offsets_s.keys())):
        return None
    moved_s = offsets_s[kept[0]] - review.offsets_s[kept[0]]
    return review.but(
        offsets_s={path: offsets_s[path] for path in kept},
        intervals=[old.but(time_s=[time_s + moved_s for time_s in old.time_s]) for old in review.intervals],
    )


def _offsets_s(study: Study) -> dict[str, float]:
    return {entry.path: study.timeline.offsets_s[number] for number, entry in study.timeline.inputs.items()}


def doubts(study: Study, review: Review) -> list[str]:
    """What has changed since the intervals were drawn."""
    moved = "The lines were changed after the hand count. If that was to match it, these errors are too kind."
    grown = "Video was added after the intervals were drawn, and the hand count says little of it."
    changes = {
        moved: review.lines_digest != _lines_digest(study),
        grown: review.offsets_s != _offsets_s(study),
    }
    return [text for text, has_changed in changes.items() if has_changed]


def save_review(study: Study, review: Review) -> None:
    path = study.camera.run / REVIEW_FILE
    reviews = Reviews(cameras={**_read(path).cameras, study.timeline.camera: review})
    with replacing(path) as partial:
        partial.write_text(reviews.model_dump_json(indent=1) + "\n", "utf-8")


def _lines_digest(study: Study) -> str:
    drawn = study.scene.model_dump_json(include={"lines", "crosswalks", "ignored"})
    return hashlib.sha256(drawn.encode()).hexdigest()[:16]


def drawn_review(study: Study, intervals: int, interval_s: float, seed: int | None) -> Review:
    """The stored review if any of it was counted, with further random intervals up to the number asked for."""
    if intervals < 2 or not _LEAST_S <= interval_s < np.inf:
        raise UsageError(f"A review needs at least 2 intervals of at least {_LEAST_S} s.")
    review, seen_s = load_review(study), in_sight(study.timeline, *study.scene.count_lines).covered_s
    if not (review and any(interval.counts or interval.done for interval in review.intervals)):
        interval_s = max(_LEAST_S, min(interval_s, total_s(seen_s) / intervals))
        review = Review(
            interval_s=interval_s,
            flows=tuple(study.flows),
            lines_digest=_lines_digest(study),
            offsets_s=_offsets_s(study),
        )
    slots = [
        slot
        for from_s, until_s in seen_s
        for slot in pairwise(
            np.linspace(from_s, until_s, round((until_s - from_s) / review.interval_s) + 1).tolist()
        )
        if not any(old.time_s[0] < slot[1] and slot[0] < old.time_s[1] for old in review.intervals)
    ]
    # They are counted in this order, so a review that stops early is still a random sample.
    order = np.random.default_rng(seed).permutation(len(slots))[: max(0, intervals - len(review.intervals))]
    review = review.but(intervals=[*review.intervals, *(HandCount(time_s=slots[i]) for i in order)])
    if not review.intervals:
        raise OtifError("The run has no stretch of video that is long enough to count by hand.")
    return review


class Comparison(NamedTuple):
    by: str
    """One of all, flow and class."""
    name: str
    by_hand: int
    counted: int
    error: CountError | None


def compare(study: Study, review: Review) -> list[Comparison]:
    """Over the finished intervals, and the flows that are still in the scene."""
    done = [interval for interval in review.intervals if interval.done]
    flows, classes, counted = study.flows, study.camera.classes, study.counted
    ours, true = np.zeros((2, len(done), len(flows), len(classes)), int)
    for row, interval in enumerate(done):
        within = slice(*np.searchsorted(counted["time_s"], interval.time_s))
        np.add.at(ours[row], (counted["flow"][within], counted["label"][within]), 1)
        for cell in interval.counts:
            if cell.flow in flows and cell.kind in classes:
                true[row, flows.index(cell.flow), classes.index(cell.kind)] += cell.count
    asked = [flow for flow, name in enumerate(flows) if name in review.flows]
    share = round(total_s(interval.time_s for interval in done) / total_s(study.timeline.covered_s), 6)
    parts: list[tuple[str, str, tuple]] = [("all", "All", np.s_[:, asked])]
    parts += [("flow", flows[flow], np.s_[:, [flow]]) for flow in asked]
    parts += [("class", name, np.s_[:, asked, label : label + 1]) for label, name in enumerate(classes)]
    sums = ((by, name, ours[part].sum(axis=(1, 2)), true[part].sum(axis=(1, 2))) for by, name, part in parts)
    return [
        Comparison(by, name, int(b.sum()), int(a.sum()), count_error(a, b, share)) for by, name, a, b in sums
    ]
