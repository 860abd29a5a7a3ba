"""What the loop reads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from otif.records.errors import VideoError
from otif.records.sampling import Sampling
from otif.video.index import FrameIndex, index_frames
from otif.video.probe import Video
from otif.video.spans import Span, cut_spans

if TYPE_CHECKING:
    from otif.pipeline.view import ViewFollower


@dataclass(frozen=True)
class Clip:
    """A stretch of one file, and its place on a timeline. By default it has a timeline and a tracker of its own."""

    video: Video
    from_s: float = 0.0
    until_s: float = math.inf
    index: FrameIndex | None = None
    """For a clip that is read many times. Otherwise its file is indexed when reached, which bounds memory."""
    offset_s: float = 0.0
    frame_offset: int = 0
    """The offsets take the file's times and frames to the timeline's."""
    continues: bool = False
    """Whether the tracks of the clip before it run on."""
    view: "ViewFollower | None" = None
    """Its camera's."""

    def spans(self, sampling: Sampling) -> list[Span]:
        index = self.index or index_frames(self.video)
        return cut_spans(index, sampling, self.from_s, self.until_s)

    @cached_property
    def file_s(self) -> float:
        """The length of the whole file, by the header's word where it has one and there is no index."""
        if self.index:
            return self.index.duration_s
        try:
            return self.video.stated_duration_s or index_frames(self.video).duration_s
        except VideoError:
            return 0.0  # The loop reports it.

    @property
    def duration_s(self) -> float:
        return max(min(self.file_s, self.until_s) - self.from_s, 0.0)


def total_duration_s(clips: Sequence[Clip]) -> float:
    return sum(clip.duration_s for clip in clips)
