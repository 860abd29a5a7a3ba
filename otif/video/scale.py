"""Scales pictures on the CPU, straight from the decoder's format to RGB."""

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from otif._core.scaling import YuvScaler
from otif.records.frames import Size
from otif.video.picture import FULL_RANGE, yuv_to_rgb

_PLANAR_BITS = {
    f"{family}{layout}p{depth}": bits
    for family in ("yuv", "yuvj")
    for layout in (420, 422, 444, 411, 440)
    for depth, bits in (("", 8), ("10le", 10), ("12le", 12))
}


class Scaler:
    """Keeps its filter tables between pictures, which may change in size. For one thread."""

    def __init__(self, size: Size, quarter_turns: int = 0) -> None:
        self._size = size
        self._stored = Size(size.height, size.width) if quarter_turns % 2 else size
        self._quarter_turns = quarter_turns
        self._reformatter = VideoReformatter()
        self._native: dict[object, YuvScaler] = {}

    def __call__(self, frame: av.VideoFrame, out: NDArray[np.uint8] | None = None) -> NDArray[np.uint8]:
        """Of an interlaced picture it takes one field, since the two show different moments."""
        if out is None:
            out = np.empty((self._size.height, self._size.width, 3), np.uint8)
        if frame.interlaced_frame and frame.format.name not in _PLANAR_BITS:
            frame = self._reformatter.reformat(frame, format="yuv444p", threads=1)
        if frame.format.name not in _PLANAR_BITS or frame.planes[0].line_size < 0:
            stored = self._reformatter.reformat(frame, *self._stored, "rgb24", threads=1).to_ndarray()
        elif self._quarter_turns:
            stored = self._scale_planes(
                frame, np.empty((self._stored.height, self._stored.width, 3), np.uint8)
            )
        else:
            return self._scale_planes(frame, out)
        out[...] = np.rot90(stored, self._quarter_turns)
        return out

    def _scale_planes(self, frame: av.VideoFrame, out: NDArray[np.uint8]) -> NDArray[np.uint8]:
        planes, fields = frame.planes, 1 + frame.interlaced_frame
        luma, chroma = ((plane.width, -(-plane.height // fields)) for plane in planes[:2])
        # The yuvj formats are full range whatever the frame says.
        colours = frame.colorspace, FULL_RANGE if frame.format.name.startswith("yuvj") else frame.color_range
        if (kind := (luma, chroma, colours)) not in self._native:
            self._native = {kind: YuvScaler(luma, chroma, self._stored, yuv_to_rgb(*colours))}
        pitches = [plane.line_size * fields for plane in planes]
        self._native[kind].scale(planes, pitches, out, _PLANAR_BITS[frame.format.name])
        return out
