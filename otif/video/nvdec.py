"""The reader that has FFmpeg decode on an NVIDIA GPU."""

from collections.abc import Generator
from contextlib import closing
from itertools import groupby, islice

import av
import numpy as np
from av.codec.hwaccel import HWAccel

from otif.records.errors import VideoError
from otif.records.frames import Frames, Size
from otif.video.decode import decode_span
from otif.video.gpu_reader import GpuReader
from otif.video.picture import SEMI_PLANAR_SAMPLE_BYTES, semi_planar_picture, yuv_to_rgb
from otif.video.spans import Span

_CODECS = frozenset({"h264", "hevc", "vp9"})


def nvdec() -> HWAccel:
    """Decodes into the calling thread's CUDA context, and leaves the frames there."""
    # FFmpeg refuses the primary context once another library has started it with other flags.
    return HWAccel("cuda", is_hw_owned=True, options={"primary_ctx": "0", "current_ctx": "1"})


class NvdecReader(GpuReader):
    name = "nvdec"

    def _batches(self, span: Span, size: Size, batch: int) -> Generator[Frames, None, None]:
        video = span.index.video
        if video.codec not in _CODECS:
            raise VideoError(f"{video.name} is {video.codec}, which is not decoded with NVDEC.")
        if any(side % 2 for side in video.coding.stored_size):
            raise VideoError(f"{video.name} has an odd side, where NVDEC's pictures differ from FFmpeg's.")
        frames_left = len(span.frames)
        spoiled: set[int] = set()
        with closing(decode_span(span, spoiled, nvdec())) as decoded:
            for (layout, colours, *_), alike in groupby(decoded, lambda numbered: _kind(numbered[1])):
                if layout not in SEMI_PLANAR_SAMPLE_BYTES:
                    raise VideoError(f"This GPU cannot decode {video.name}.")
                sample_bytes, to_rgb = SEMI_PLANAR_SAMPLE_BYTES[layout], yuv_to_rgb(*colours)
                while frames := dict(islice(alike, batch)):
                    pictures = [semi_planar_picture(frame, sample_bytes) for frame in frames.values()]
                    pixels = self._converter.convert(pictures, to_rgb, size, video.quarter_turns)
                    numbers = np.array(list(frames))
                    frames.clear()  # The decoder can use their memory again.
                    frames_left -= len(numbers)
                    yield Frames(numbers, span.index.times_s[numbers], pixels)
        if frames_left or spoiled:
            # Damage and a decoder that gave up look the same from here, so the CPU has the last word.
            raise VideoError(f"NVDEC lost frames of {video.name}.")


def _kind(frame: av.VideoFrame) -> tuple[str | None, tuple[int, int], Size, bool]:
    """What the frames of one batch share. FFmpeg falls back on the CPU by itself; those have no layout."""
    layout = frame.sw_format.name if frame.format.name == "cuda" and frame.sw_format else None
    colours = frame.colorspace, frame.color_range
    return layout, colours, Size(frame.width, frame.height), frame.interlaced_frame
