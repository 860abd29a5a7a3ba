"""Small videos whose every frame shows its own number."""

from fractions import Fraction

import av
import numpy as np

from otif.records.frames import Size
from otif.records.sampling import Sampling
from otif.video.index import index_frames
from otif.video.probe import probe
from otif.video.pyav import PyAVReader
from otif.video.spans import cut_spans

WIDTH, HEIGHT, BITS = 160, 96, 10
EVERY_FRAME = Sampling(gap_frames=1)
B_FRAMES = {"x264-params": "bframes=3:b-adapt=0"}
OPEN_GROUPS = {"x264-params": "bframes=3:b-adapt=0:open-gop=1:b-pyramid=strict"}
HEVC = {"codec": "libx265", "options": {"x265-params": "log-level=none:keyint=25:pools=none"}}


def write_numbered(
    path,
    count=100,
    codec="libx264",
    options=None,
    fps=25,
    times_s=None,
    rotation=0,
    format=None,
    movflags="faststart",
    **codec_fields,
):
    """The upper half shows the number's bits as bars; the lower half is dark, with noise to give packets weight."""
    random = np.random.default_rng(0)
    with av.open(str(path), "w", format=format, container_options={"movflags": movflags}) as container:
        stream = container.add_stream(codec, fps, {"g": "25", "sc_threshold": "0", **(options or {})})
        stream.cctx.width, stream.cctx.height = (HEIGHT, WIDTH) if rotation % 180 else (WIDTH, HEIGHT)
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for name, value in codec_fields.items():
            setattr(stream.codec_context, name, value)
        if times_s is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for number in range(count):
            picture = random.integers(0, 40, (HEIGHT, WIDTH, 1), np.uint8).repeat(3, axis=2)
            picture[: HEIGHT // 2] = np.repeat((number >> np.arange(BITS) & 1) * 255, WIDTH // BITS)[:, None]
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(np.rot90(picture, -rotation // 90)), "rgb24"
            )
            frame.pts = number if times_s is None else round(times_s[number] * 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def numbers_shown(pixels):
    bars = np.asarray(pixels)[:, HEIGHT // 4, WIDTH // BITS // 2 :: WIDTH // BITS, 1] > 128
    return bars @ (1 << np.arange(BITS))


def read_spans(spans, size=(WIDTH, HEIGHT)):
    """Numbers, times and pixels of the frames that are not spoiled."""
    batches = [frames for span in spans for frames in PyAVReader(1).read(span, Size(*size), 8)]
    numbers, *rest = (
        np.concatenate([getattr(b, field) for b in batches]) for field in ("numbers", "times_s", "pixels")
    )
    is_whole = ~np.isin(numbers, [number for frames in batches for number in frames.spoiled])
    return [column[is_whole] for column in (numbers, *rest)]


def read(source, sampling=EVERY_FRAME, size=(WIDTH, HEIGHT), **range_s):
    """In spans of a second, so that each file is entered at many places."""
    return read_spans(cut_spans(index_frames(probe(source)), sampling, span_s=1, **range_s), size)
