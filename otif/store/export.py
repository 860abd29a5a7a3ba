"""Tracks and tables as text for other programs."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from otif.records.boxes import extents
from otif.records.points import TrackPoints
from otif.store.csv_text import inert
from otif.store.files import replacing


def write_long_csv(tables: Iterable[pa.Table], path: Path) -> None:
    """For millions of rows whose only text is in dictionaries."""

    def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
        if not pa.types.is_dictionary(column.type):
            return column
        texts = [
            pa.array(inert(c.dictionary.to_pylist()), pa.string()).take(c.indices) for c in column.chunks
        ]
        return pa.chunked_array(texts, pa.string())

    with replacing(path) as partial, partial.open("wb") as file:
        for number, table in enumerate(tables):
            if not number:
                file.write(",".join(table.column_names).encode() + b"\n")
            table = pa.table([plain(column) for column in table.columns], table.column_names)
            pa.csv.write_csv(table, file, pa.csv.WriteOptions(include_header=False))


def write_mot(points: TrackPoints, path: Path) -> None:
    """MOTChallenge text in order of frame, with frames counted from 1."""
    points = points.take(np.argsort(points.frame, kind="stable"))
    boxes = points.boxes.astype(np.float64)
    numbers = [
        *boxes[:, :2].T.round(2),
        *extents(boxes).T.round(2),
        points.scores.astype(float).round(3),
    ]
    columns = [points.frame + 1, points.track, *numbers, *[np.full(len(points), -1)] * 3]
    with replacing(path) as partial, partial.open("wb") as file:
        table = pa.table(columns, names=[str(i) for i in range(len(columns))])
        pa.csv.write_csv(table, file, pa.csv.WriteOptions(include_header=False))
