"""Keeps in a run the files that were deleted from its folders, as a recorder does when its disk is full."""

import logging
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from otif.pipeline.cameras import path_of
from otif.pipeline.clip import Clip
from otif.records.errors import VideoError
from otif.store.commits import IndexFiles
from otif.store.manifest import Manifest, storable
from otif.video.files import Inputs, as_list
from otif.video.source import DeletedSource, Source, is_address

log = logging.getLogger(__name__)

Unreadable = dict[Source, VideoError]


def with_deleted(
    videos: Inputs, clips: Sequence[Clip], unreadable: Unreadable, earlier: Manifest, indexes: IndexFiles
) -> tuple[list[Clip], Unreadable]:
    """Adds each as a clip, whose detections the run has; or as unreadable, if it went before it was indexed.

    A file that was moved or renamed is not added, as it would count twice. The run is then refused.
    """
    order = {entry.path: number for number, entry in enumerate(earlier.inputs) if entry.frame_size}
    found = {_path(source) for source in (*(clip.video.source for clip in clips), *unreadable)}
    new_revisions = {clip.video.revision for clip in clips if _path(clip.video.source) not in order}
    folders = _folders(videos)
    deleted, unreadable = [], dict(unreadable)
    for path in sorted(order.keys() - found):
        if not is_address(path) and Path(path).exists():
            continue
        video = indexes.described(path)
        if not folders & {*path_of(video.name if video else path).parents}:
            continue
        if video and video.revision not in new_revisions:
            deleted.append(Clip(video, clips[0].from_s, clips[0].until_s))
        elif not video and not earlier.inputs[order[path]].frames_looked_at:
            error = unreadable[DeletedSource(path, path)] = VideoError(
                f"{path} was deleted before it was read."
            )
            log.warning("%s", error)
    if not deleted:
        return list(clips), unreadable
    log.info("Of the run's files, %d are no longer there; their tracks are kept.", len(deleted))
    in_order = sorted([*clips, *deleted], key=lambda clip: order.get(_path(clip.video.source), len(order)))
    return in_order, unreadable


def _path(source: Source) -> str:
    return storable(source.location)


def _folders(videos: Inputs) -> set[PurePosixPath]:
    """Those that were given, and those of the files that were given, as by a shell's `*.mp4`."""
    return {
        path_of(place).parent if not is_address(place) and Path(place).is_file() else path_of(place)
        for place in map(str, as_list(videos))
    }
