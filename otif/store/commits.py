"""What a run keeps so that no work is done twice: each span's detections, and each file's index.

Neither waits for the disk. Both carry checksums, and what a power cut has damaged is made again.
"""

import gzip
import hashlib
import io
import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import ConfigDict

from otif.records.detections import Detections
from otif.records.intervals import joined, without
from otif.records.record import Record
from otif.records.spans import SpanNotes, SpanResult
from otif.store.folder import Folder
from otif.store.manifest import storable
from otif.store.run import DETECTIONS_FOLDER, INDEXES_FOLDER
from otif.store.tables import DETECTIONS, boxes_in, detections_table
from otif.video.index import FrameIndex
from otif.video.probe import Video
from otif.video.source import DeletedSource, full_name
from otif.video.spans import Span

_SPAN_KEY = b"otif.span"
_DAMAGE = (OSError, ValueError, KeyError, EOFError, pa.ArrowException, zlib.error)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


class _Files:
    """Named by a digest of what they are of."""

    def __init__(self, folder: Folder, below: str, suffix: str) -> None:
        self._folder, self._below, self._suffix = folder, below, suffix
        self._present = set(folder.names(below))
        self._unused = set(self._present)

    def remove_unused(self) -> None:
        """Drops those of files that have changed since, or that are no longer in the run."""
        for name in self._unused:
            self._folder.remove(name)

    def _name(self, identity: bytes) -> str:
        name = f"{self._below}/{_digest(identity)}{self._suffix}"
        self._unused.discard(name)
        return name


class SpanFiles(_Files):
    """Named by where a span ends. Its start moves if later files tell more of how far the files overlap."""

    def __init__(self, folder: Folder, classes: Sequence[str]) -> None:
        super().__init__(folder, DETECTIONS_FOLDER, ".parquet")
        self._classes = classes

    def get(self, span: Span) -> SpanResult | None:
        if (name := self._span_name(span)) not in self._present:
            return None
        try:
            file = pq.ParquetFile(pa.BufferReader(self._folder.read(name)), page_checksum_verification=True)
            table, about = file.read(use_threads=False), json.loads(file.metadata.metadata[_SPAN_KEY])
            frames, notes = np.array(about["frames"], np.int64), SpanNotes.model_validate(about["notes"])
            start_s, picks = about["start_s"], about["picks"]
        except _DAMAGE:
            return None
        times_s = span.index.times_s[frames]
        found = Detections(frames, times_s, table["frame"].to_numpy(), *boxes_in(table, self._classes))
        if (start_s, picks) == (span.start_s, _digest(span.frames.tobytes())):
            return SpanResult(found, notes)
        if not isinstance(span.index.video.source, DeletedSource):
            return None
        # It cannot be read again, so what there is must do.
        not_kept_s = without([(span.start_s, span.end_s)], ((start_s, span.end_s),))
        missing_s = joined([*not_kept_s, *without(notes.missing_s, ((0.0, span.start_s),))])
        return SpanResult(found.at(frames[frames >= span.frames[0]]), notes.but(missing_s=missing_s))

    def put(self, span: Span, result: SpanResult) -> None:
        found = result.detections
        about = {
            "path": span.index.video.source.location,
            "start_s": span.start_s,
            "picks": _digest(span.frames.tobytes()),
            "frames": found.frames.tolist(),
            "notes": result.notes.model_dump(mode="json", exclude_defaults=True),
        }
        content = pa.BufferOutputStream()
        options = {
            "use_dictionary": ["frame", "class"],
            "write_statistics": False,
            "write_page_checksum": True,
        }
        with pq.ParquetWriter(content, DETECTIONS, **options) as writer:
            writer.write_table(detections_table(found, self._classes))
            writer.add_key_value_metadata({_SPAN_KEY: json.dumps(about, separators=(",", ":"))})
        self._folder.write(self._span_name(span), content.getvalue().to_pybytes(), durable=False)

    def _span_name(self, span: Span) -> str:
        video = span.index.video
        return self._name(json.dumps([storable(video.source.location), video.revision, span.end_s]).encode())


class _Description(Record):
    model_config = ConfigDict(arbitrary_types_allowed=True, ser_json_bytes="hex", val_json_bytes="hex")

    video: Video


class IndexFiles(_Files):
    """With these, a run that grows by one file does not read the others again, and outlasts them."""

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder, INDEXES_FOLDER, ".npz.gz")

    def get(self, video: Video, make: Callable[[Video], FrameIndex]) -> FrameIndex:
        location = video.source.location
        with suppress(*_DAMAGE):
            if (arrays := self._read(location))["revision"] == video.revision:
                return FrameIndex.from_arrays(video, arrays)
        index, content = make(video), io.BytesIO()
        description = _Description(video=video).model_dump_json(exclude={"video": {"source"}})
        about = {
            "name": full_name(video.name),
            "revision": video.revision,
            "description": description.encode(),
        }
        np.savez(content, **index.arrays(), **about)  # type: ignore[arg-type]
        name = self._index_name(location)
        self._folder.write(name, gzip.compress(content.getbuffer(), 1), durable=False)
        self._present.add(name)
        return index

    def described(self, location: str) -> Video | None:
        """As it was when indexed, but with a source that cannot be read."""
        try:
            arrays = self._read(location)
            description = json.loads(arrays["description"].item())
            description["video"]["source"] = DeletedSource(arrays["name"].item(), location)
            return _Description.model_validate(description).video
        except _DAMAGE:
            return None

    def _read(self, location: str) -> Mapping[str, NDArray]:
        if (name := self._index_name(location)) not in self._present:
            raise FileNotFoundError(name)
        return np.load(io.BytesIO(gzip.decompress(self._folder.read(name))))

    def _index_name(self, location: str) -> str:
        return self._name(storable(location).encode())
