"""MOTChallenge text: frame (from 1), id, left, top, width, height, and up to four more numbers."""

import logging
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from otif.records.classes import normalize_imported_name
from otif.records.errors import OtifError, UsageError
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.store.import_sequence import listed_classes, sequence_info
from otif.store.truth_rows import Row, fault, read_rows

log = logging.getLogger(__name__)

UNNAMED = "object"
_FIELDS = ("frame", "id", "left", "top", "width", "height", "confidence", "class")
_LEAST_FIELDS = 6
_HEADINGS = (
    "frame",
    "id|track|object|target",
    "left|x",
    "top|y",
    "w",
    r"(^|[\W_])h$|height",
)


@dataclass(frozen=True)
class MotTracks:
    """Frames count from 0 here. The points have no times, since the file has none."""

    path: Path
    points: TrackPoints
    classes: tuple[str, ...]
    ignored: TrackPoints
    """The boxes that a ground-truth file marks with 0 as not to be scored."""
    frames: range
    """From seqinfo.ini, or else from the first frame with a box to the last."""
    fps: float | None
    size: Size | None


def read_mot(path: Path, classes: Sequence[str] | None = None) -> MotTracks:
    """`classes` are names for the class numbers from 1, or NUMBER=NAME; a lone name is given to every box."""
    sheet = _Sheet(path)
    frame, track, left, top, width, height, confidence, number = sheet.columns
    for name, values in zip(_FIELDS, sheet.columns, strict=True):
        sheet.refuse(~np.isfinite(values), f"the {name} is not a finite number")
    sheet.refuse((frame % 1 != 0) | (frame < 0) | (frame > 1e10), "the frame is not a whole number from 1 on")
    sheet.refuse((track % 1 != 0) | (track > 2**53), "the id is not a whole number")
    if (track < 0).all():
        raise OtifError(f"{path} holds detections and no tracks: the id of every row is -1.")
    if max(left.max(), top.max(), width.max(), height.max()) <= 1:
        raise OtifError(f"The boxes in {path} are shares of the picture; give them in pixels.")
    if frame.min() == 0:
        log.warning("%s has a frame 0, so its frames are taken to count from 0.", path)
    else:
        frame = frame - 1
    kept = sheet.leave_out(track < 0, "have the placeholder id -1 and belong to no track")
    kept &= sheet.leave_out((width <= 0) | (height <= 0), "have a box with no area")
    rows = _by_track(np.flatnonzero(kept), track, frame)
    again = np.zeros(len(kept), bool)
    again[rows[1:]] = (np.diff(track[rows]) == 0) & (np.diff(frame[rows]) == 0)
    sheet.refuse(again, "this id already has a box on this frame")

    boxes = np.column_stack([side.astype(np.float32) for side in (left, top, left + width, top + height)])
    scores = np.where(confidence < 0, 1, confidence.clip(max=1)).astype(np.float32)
    points = TrackPoints(
        track=track[rows].astype(np.int64),
        frame=frame[rows].astype(np.int64),
        time_s=np.zeros(len(rows)),
        boxes=boxes.take(rows, axis=0),
        scores=scores[rows],
        labels=np.zeros(len(rows), np.int32),
        inferred=np.zeros(len(rows), bool),
    )
    ignored = TrackPoints()
    # Trackers write a confidence here. Ground truth has a flag, and nine fields or a name that says so.
    flags = confidence[rows]
    is_truth = sheet.width == 9 or path.stem.lower().startswith("gt")
    if is_truth and flags.any() and not flags.all() and np.isin(flags, (0, 1)).all():
        ignored, points, rows = points.take(flags == 0), points.take(flags != 0), rows[flags != 0]
    labels, names = _labels(number[rows], points.starts, classes or listed_classes(path), bool(classes))
    fps, size, length = sequence_info(path)
    frames = range(int(frame.min()), int(frame.max()) + 1)
    if length and length >= frames.stop:
        frames = range(length)
    return MotTracks(path, replace(points, labels=labels), names, ignored, frames, fps, size)


def is_box_row(cells: list[str]) -> bool:
    return len(cells) >= _LEAST_FIELDS and all(_number(cell) is not None for cell in cells[:_LEAST_FIELDS])


class _Sheet:
    """The file's numbers, and the way back from a row to its line."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.columns, self.width = self._read_plain() or self._read_any()

    def refuse(self, wrong: NDArray[np.bool_], cause: str) -> None:
        if wrong.any():
            line, _ = next(islice(self._rows(), int(wrong.argmax()), None))
            raise fault(self._path, line, cause)

    def leave_out(self, unfit: NDArray[np.bool_], cause: str) -> NDArray[np.bool_]:
        if unfit.any():
            log.warning("%d rows of %s %s; they are left out.", unfit.sum(), self._path, cause)
        return ~unfit

    def _read_plain(self) -> tuple[list[NDArray], int] | None:
        """Ten times as fast as `_read_any`, for what programs write."""
        try:
            with self._path.open("rb") as file:
                first = file.readline(1000)
                delimiter = "," if b"," in first else "\t" if b"\t" in first else " "
                width = len(first.rstrip(b", \t\r\n").split(delimiter.encode()))
                names = [f"f{i}" for i in range(min(width, len(_FIELDS)))]
                file.seek(0)
                table = pa.csv.read_csv(
                    file,
                    pa.csv.ReadOptions(autogenerate_column_names=True),
                    pa.csv.ParseOptions(delimiter=delimiter),
                    pa.csv.ConvertOptions(
                        column_types=dict.fromkeys(names, pa.float64()), include_columns=names, null_values=[]
                    ),
                )
        except (OSError, pa.ArrowException):
            return None
        if width < _LEAST_FIELDS:
            return None
        absent = [np.broadcast_to(-1.0, len(table))] * (len(_FIELDS) - len(names))
        return [column.to_numpy() for column in table.columns] + absent, width

    def _read_any(self) -> tuple[list[NDArray], int]:
        numbers, width = array("d"), 0
        for line, cells in self._rows():
            width = width or len(cells)
            if len(cells) < _LEAST_FIELDS:
                raise fault(self._path, line, f"a row begins with {', '.join(_FIELDS[:_LEAST_FIELDS])}")
            for name, cell in zip(_FIELDS, [*cells, "", ""], strict=False):
                number = _number(cell or ("-1" if name in _FIELDS[_LEAST_FIELDS:] else ""))
                if number is None:
                    raise fault(self._path, line, f"the {name} is {cell[:40]!r}, which is not a number")
                numbers.append(number)
        if not numbers:
            raise OtifError(f"{self._path} has no row of {', '.join(_FIELDS[:_LEAST_FIELDS])}.")
        return list(np.frombuffer(numbers).reshape(-1, len(_FIELDS)).T), width

    def _rows(self) -> Iterator[Row]:
        """Without titles and headings, which must name the fields in their usual order."""
        begun = False
        for line, cells in read_rows(self._path):
            begun = begun or sum(_number(cell) is not None for cell in cells) >= _LEAST_FIELDS // 2
            if begun:
                yield line, cells
            elif _is_other_heading(cells):
                raise fault(self._path, line, f"the columns must be {', '.join(_FIELDS[:_LEAST_FIELDS])}")


def _is_other_heading(cells: list[str]) -> bool:
    is_heading = len(cells) >= _LEAST_FIELDS and "frame" in [
        cell.lower().strip("<>#")[:5] for cell in cells[:3]
    ]
    return is_heading and not all(
        re.search(want, cell, re.I) for want, cell in zip(_HEADINGS, cells, strict=False)
    )


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def _by_track(rows: NDArray, track: NDArray, frame: NDArray) -> NDArray:
    if (np.diff(frame[rows]) < 0).any():
        rows = rows[np.argsort(frame[rows], kind="stable")]
    return rows[np.argsort(track[rows].astype(np.int64), kind="stable")]


def _labels(
    numbers: NDArray, starts: NDArray, classes: Sequence[str], given: bool
) -> tuple[NDArray[np.int32], tuple[str, ...]]:
    """Each track has the class that most of its rows have. Without names, the field may be anything."""
    named = {}
    for place, entry in enumerate(classes, 1):
        numbered = re.fullmatch(r"\s*(-?\d+)\s*[=,;:\s]\s*(.+)", entry)
        named[int(numbered[1]) if numbered else place] = normalize_imported_name(
            numbered[2] if numbered else entry
        )
    if not named or (given and len(classes) == 1 and "=" not in classes[0]):
        return np.zeros(len(numbers), np.int32), (named.get(1, UNNAMED),)
    names = list(dict.fromkeys([*named.values(), UNNAMED]))
    labels = np.full(len(numbers), names.index(UNNAMED), np.int32)
    for number, name in named.items():
        labels[numbers == number] = names.index(name)
    if given and len(numbers) and not np.isin(numbers, list(named)).any():
        raise UsageError(
            f"No row has one of the class numbers {', '.join(map(str, named))} in its eighth field."
        )
    lengths = np.diff(starts)
    votes = np.repeat(np.arange(len(lengths)) * len(names), lengths) + labels
    winners = np.bincount(votes, minlength=len(lengths) * len(names)).reshape(-1, len(names)).argmax(axis=1)
    used = np.unique(winners)
    return np.repeat(np.searchsorted(used, winners).astype(np.int32), lengths), tuple(names[i] for i in used)
