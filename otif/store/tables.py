"""Tracks and detections as Arrow tables, and back."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from otif.records.detections import Detections
from otif.records.points import TrackPoints

_SIDES = ("left", "top", "right", "bottom")
_BOX_FIELDS = [
    ("class", pa.dictionary(pa.int32(), pa.string())),
    *((side, pa.float32()) for side in _SIDES),
    ("score", pa.float32()),
]
DETECTIONS = pa.schema([("frame", pa.int64()), *_BOX_FIELDS])
TRACKS = pa.schema(
    [
        ("camera", pa.dictionary(pa.int32(), pa.string())),
        ("input", pa.int32()),
        ("track", pa.int64()),
        ("frame", pa.int64()),
        ("time_s", pa.float64()),
        *_BOX_FIELDS,
        ("inferred", pa.bool_()),
    ]
)

Boxes = tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.int32]]
"""Boxes, scores and labels."""


def column(values: NDArray) -> pa.Array:
    """`pa.array` would import pandas where it is installed, which takes a third of a second."""
    content = (
        np.packbits(values, bitorder="little") if values.dtype == np.bool_ else np.ascontiguousarray(values)
    )
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(content)]
    )


def named(numbers: NDArray, names: Sequence[str]) -> pa.DictionaryArray:
    encoded = [name.encode() for name in names]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    texts = pa.StringArray.from_buffers(len(names), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))
    return pa.DictionaryArray.from_arrays(column(numbers.astype(np.int32)), texts)


def box_columns(found: Boxes, classes: Sequence[str]) -> list:
    boxes, scores, labels = found
    return [
        named(labels, classes),
        *(column(values.astype(np.float32, copy=False)) for values in (*boxes.T, scores)),
    ]


def boxes_in(table: pa.Table, classes: Sequence[str]) -> Boxes:
    # Parquet keeps a dictionary for each row group, in the order of first use.
    labels = [
        np.array([classes.index(name) for name in chunk.dictionary.to_pylist()], np.int32)[
            chunk.indices.to_numpy()
        ]
        for chunk in table["class"].chunks
    ]
    boxes = np.column_stack([table[side].to_numpy() for side in _SIDES])
    return boxes, table["score"].to_numpy(), np.concatenate([np.empty(0, np.int32), *labels])


def tracks_table(
    points: TrackPoints, inputs: int | NDArray, classes: Sequence[str], camera: str = ""
) -> pa.Table:
    """`inputs` is one number for all points, or one for each."""
    cameras = named(np.zeros(len(points)), [camera])
    numbers = np.full(len(points), inputs, np.int32)
    places = [column(numbers), column(points.track), column(points.frame), column(points.time_s)]
    found = box_columns((points.boxes, points.scores, points.labels), classes)
    return pa.Table.from_arrays([cameras, *places, *found, column(points.inferred)], schema=TRACKS)


def detections_table(found: Detections, classes: Sequence[str]) -> pa.Table:
    boxes = box_columns((found.boxes, found.scores, found.labels), classes)
    return pa.Table.from_arrays([column(found.frame), *boxes], schema=DETECTIONS)


def points_in(table: pa.Table, classes: Sequence[str]) -> TrackPoints:
    track, frame, time_s, inferred = (
        table[name].to_numpy() for name in ("track", "frame", "time_s", "inferred")
    )
    return TrackPoints(track, frame, time_s, *boxes_in(table, classes), inferred)
