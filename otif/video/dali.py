"""The reader that decodes with DALI, a pipeline for each span.

DALI's file readers index the whole file for each pipeline and take only a fixed stride. `decoders.video`
takes bytes and any list of frames, so it is fed excerpts.
"""

from collections.abc import Generator
from typing import Literal, cast

import av
import numpy as np
from nvidia.dali import Pipeline, fn, types

from otif.records.errors import VideoError
from otif.records.frames import Frames, Size
from otif.video.excerpt import cut_excerpts, stream_header
from otif.video.gpu_reader import GpuReader
from otif.video.picture import ColourMatrix, Converter, rgb_pictures, yuv_to_rgb
from otif.video.probe import Video
from otif.video.spans import Span

Backend = Literal["mixed", "cpu"]

_CODECS = {"mixed": ("h264", "hevc", "vp9"), "cpu": ("vp9",)}
_PIXEL_FORMATS = ("yuv420p", "yuvj420p")
# DALI gives all of an excerpt's wanted frames at once, at full size.
_MAX_EXCERPT_BYTES = 256 << 20


class DaliReader(GpuReader):
    name = "dali"

    def __init__(self, converter: Converter, backend: Backend = "mixed") -> None:
        """`mixed` is DALI's word for decoding on the GPU. The converter must read the backend's memory."""
        super().__init__(converter)
        self._backend = backend

    def _batches(self, span: Span, size: Size, batch: int) -> Generator[Frames, None, None]:
        try:
            yield from self._decoded(span, size, batch)
        except (av.FFmpegError, RuntimeError) as error:
            raise VideoError(f"DALI cannot decode {span.index.video.name}.") from error

    def _decoded(self, span: Span, size: Size, batch: int) -> Generator[Frames, None, None]:
        video = span.index.video
        width, height = video.coding.stored_size
        codec = stream_header(video).codec_context
        self._check(video, codec)
        if span.packets().has_open_groups:
            raise VideoError(f"{video.name} has open groups of pictures, where DALI may lose frames.")
        to_rgb, pipeline = _colour_correction(codec), self._pipeline()
        for excerpt in cut_excerpts(span, max(_MAX_EXCERPT_BYTES // (width * height * 3), 1)):
            pipeline.feed_input("mp4", [np.frombuffer(excerpt.mp4, np.uint8)])
            pipeline.feed_input("places", [excerpt.places])
            (output,) = pipeline.run()
            decoded, shape = output[0], (len(excerpt.numbers), height, width, 3)
            if tuple(decoded.shape()) != shape:
                raise VideoError(f"DALI lost frames of {video.name}, or its picture changes size.")
            pictures = rgb_pictures(cast(int, decoded.data_ptr()), shape)
            for start in range(0, len(pictures), batch):
                part = slice(start, start + batch)
                pixels = self._converter.convert(pictures[part], to_rgb, size, video.quarter_turns)
                yield Frames(excerpt.numbers[part], span.index.times_s[excerpt.numbers[part]], pixels)
            del output, decoded

    def _check(self, video: Video, codec: av.VideoCodecContext) -> None:
        if video.codec not in _CODECS[self._backend] or codec.pix_fmt not in _PIXEL_FORMATS:
            raise VideoError(f"{video.name} is {video.codec} in {codec.pix_fmt}, which DALI does not decode.")
        if video.coding.is_interlaced or codec.width % 2 or codec.height % 2:
            raise VideoError(f"{video.name} is interlaced or has an odd side, which DALI does not decode.")

    def _pipeline(self) -> Pipeline:
        device_id = 0 if self._backend == "mixed" else None
        pipeline = Pipeline(batch_size=1, num_threads=1, device_id=device_id, prefetch_queue_depth=1)
        with pipeline:
            mp4 = fn.external_source(name="mp4", dtype=types.DALIDataType.UINT8, ndim=1)
            places = fn.external_source(name="places", dtype=types.DALIDataType.INT32, ndim=1)
            # Padding would stand in for lost frames, and affinity would put every pipeline on one core.
            pipeline.set_outputs(
                fn.decoders.video(mp4, frames=places, device=self._backend, pad_mode="none", affine=False)
            )
        pipeline.build()
        return pipeline


def _colour_correction(codec: av.VideoCodecContext) -> ColourMatrix:
    """DALI takes every video for BT.601."""
    true, assumed = (yuv_to_rgb(space, codec.color_range) for space in (codec.colorspace, None))
    return true @ np.linalg.inv(np.vstack([assumed, [0, 0, 0, 1]]))
