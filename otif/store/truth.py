"""What people labelled or counted: true tracks, or true counts."""

from itertools import islice
from os import PathLike
from pathlib import Path

from otif.store.import_mot import MotTracks as TrueTracks
from otif.store.import_mot import is_box_row, read_mot
from otif.store.truth_counts import TrueCounts, is_heading, read_counts
from otif.store.truth_rows import read_rows

__all__ = ["TrueCounts", "TrueTracks", "read_truth"]

_HEAD_ROWS = 30


def read_truth(path: str | PathLike[str]) -> TrueTracks | TrueCounts:
    """Tells the two apart by what the file holds. A folder is a MOTChallenge sequence."""
    path = Path(path)
    if path.is_dir():
        path = path / "gt" / "gt.txt" if (path / "gt").is_dir() else path / "gt.txt"
    rows = read_rows(path)
    head = list(islice(rows, _HEAD_ROWS))
    boxes = next((i for i, (_, cells) in enumerate(head) if is_box_row(cells)), None)
    if boxes is not None and not (
        boxes and is_heading(head[boxes - 1][1]) and "frame" not in str(head).lower()
    ):
        return read_mot(path)
    return read_counts(path, [*head, *rows])
