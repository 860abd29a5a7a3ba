"""Turning counts as a UTDF volume file, which signal-timing programs read."""

import logging
from collections import Counter
from itertools import groupby

import pyarrow as pa

from otif.records.errors import UsageError

log = logging.getLogger(__name__)

_USUAL = [approach + turn for approach in ("NB", "SB", "EB", "WB") for turn in "LTR"]
_NO_VALUE = "*"


def utdf_text(movements: pa.Table, bin_s: float, intersection: int, partial: bool) -> str:
    """`movements` is one camera's binned table of motor vehicles. The format cannot flag a count, so one that
    lacks video has no value, unless `partial`."""
    rows = movements.to_pylist()
    placed = [row for row in rows if row["approach"] and row["turn"]]
    if bin_s % 60:
        raise UsageError("UTDF needs bins of whole minutes.")
    if not placed:
        raise UsageError("UTDF needs vehicles and a scene whose movements have an approach and a turn.")
    if placed[0]["start"] is None:
        raise UsageError("UTDF needs the date and the time; give --start.")
    if unplaced := sum(row["count"] or 0 for row in rows) - sum(row["count"] or 0 for row in placed):
        log.warning(
            "%d vehicles made no movement with an approach and a turn, and are not in the file.", unplaced
        )
    # U-turns get columns only where there were some, since not every reader knows them.
    further = {_column(row) for row in placed if row["count"] or row["turn"] != "u-turn"} - {*_USUAL}
    columns = [*_USUAL, *sorted(further)]
    lines, left_out, empty = [], 0, 0
    for _, group in groupby(sorted(placed, key=lambda row: row["start_s"]), lambda row: row["start_s"]):
        in_bin = list(group)
        volumes: Counter[str] = Counter()
        # After a knock, some movements may be out of sight and others not.
        unseen = {_column(row) for row in in_bin if row["count"] is None or (row["partial"] and not partial)}
        for row in in_bin:
            if _column(row) not in unseen:
                volumes[_column(row)] += row["count"]
        left_out, empty = left_out + bool(unseen), empty + (not volumes)
        cells = [str(volumes.get(column, _NO_VALUE)) for column in columns]
        lines.append(",".join([f"{in_bin[0]['start']:%m/%d/%Y,%H%M},{intersection}", *cells]))
    if empty == len(lines):
        raise UsageError("No bin is fully covered by video; choose a shorter --every, or add --partial.")
    if left_out:
        log.warning(
            "%d of %d bins lack video, and have %s for the counts that need it.",
            left_out,
            len(lines),
            _NO_VALUE,
        )
    heading = [
        "Turning Movement Count",
        f"{bin_s / 60:.0f} Minute Counts",
        ",".join(["DATE,TIME,INTID", *columns]),
    ]
    return "\r\n".join([*heading, *lines, ""])


def _column(row: dict) -> str:
    return row["approach"] + row["turn"][0].upper()
