"""Pictures from a run's video."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image

from otif.records.errors import VideoError
from otif.store.files import replacing
from otif.store.manifest import Input
from otif.video.index import FrameIndex, index_frames
from otif.video.probe import probe
from otif.video.pyav import read_frames

_JPEG_QUALITY = 90


def index_of(entry: Input) -> FrameIndex:
    """Refuses a file whose frames are no longer those that the tracks lie on."""
    index = index_frames(probe(entry.path, entry.frame_count / entry.duration_s))
    if (index.video.size, len(index)) != (entry.frame_size, entry.frame_count):
        raise VideoError(f"{entry.path} has changed since its tracks were extracted.")
    return index


def save_pictures(found: pa.Table, inputs: Sequence[Input], folder: Path) -> pa.Table:
    """Adds the column `picture`. The files are named by rank, video and frame."""
    frames, numbers = found["frame"].to_numpy(), found["input"].to_numpy()
    paths = [""] * len(found)
    for number in np.unique(numbers):
        entry = inputs[number]
        stem = re.sub(r"[^\w.-]", "_", Path(entry.path).stem)[:100]
        ranks = {int(frames[rank]): rank for rank in np.flatnonzero(numbers == number)}
        for frame, pixels in read_frames(index_of(entry), sorted(ranks)):
            rank = ranks.pop(frame)
            path = folder / f"{rank + 1:03}-{stem}-{frame}.jpg"
            with replacing(path) as partial:
                Image.fromarray(pixels).save(partial, "JPEG", quality=_JPEG_QUALITY)
            paths[rank] = str(path)
        if ranks:
            raise VideoError(f"Frame {min(ranks)} of {entry.path} cannot be decoded.")
    return found.append_column("picture", pa.array(paths, pa.string()))
