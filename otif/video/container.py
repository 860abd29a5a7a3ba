"""Opens a source with FFmpeg, in such a way that its contents can lead nowhere else."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import av
from av.codec.hwaccel import HWAccel
from av.container import Container, InputContainer

from otif.records.errors import VideoError
from otif.records.record import MAX_SIDE_PX, cause_of
from otif.video.source import FileSource, Source

# FFmpeg checks the padded picture.
DECODER_LIMITS = {"max_pixels": str((MAX_SIDE_PX + 128) ** 2)}

BARE_FORMATS = ("h264", "hevc", "vvc", "m4v", "mpegvideo", "h263", "vc1", "obu", "av1", "mjpeg", "jpeg_pipe")
"""Pictures one after another, with no timestamps."""

# None of these names another file or an address, as playlists and lists of pictures do.
_FORMATS = (
    *BARE_FORMATS,
    *("mov", "matroska", "avi", "asf", "flv", "live_flv", "ogg", "mxf", "mpegts", "mpeg", "dhav", "ifv"),
    *("mpjpeg", "ivf", "yuv4mpegpipe", "nut", "rm", "dv", "wtv", "gxf", "gif", "apng"),
    *("wav", "mp3", "aac", "flac"),  # Only to say that they hold no video.
)
_MAX_FAILED_READS_IN_A_ROW = 100


def open_container(
    source: Source, hwaccel: HWAccel | None = None, options: Mapping[str, str] | None = None
) -> InputContainer:
    is_file = isinstance(source, FileSource)
    return av.open(
        source.location if is_file else source.open(),  # An absolute path cannot be taken for a protocol.
        "r",
        options={**DECODER_LIMITS, **(options or {})},
        container_options={
            "protocol_whitelist": "file" if is_file else "none",
            "format_whitelist": ",".join(_FORMATS),
        },
        hwaccel=hwaccel,
    )


def format_of(container: Container) -> str:
    return container.format.name.partition(",")[0]


def demux(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    """The stream's packets, past any damage, up to the end of the file or a cut in it."""
    failed_reads = 0
    while failed_reads < _MAX_FAILED_READS_IN_A_ROW:
        try:
            for packet in container.demux(stream):
                if packet.size:
                    failed_reads = 0
                    yield packet
                elif packet.dts is None and packet.pos is None:
                    break  # PyAV's mark of the end. Past it, it fails on streams that damage made up.
            return
        except (av.InvalidDataError, av.error.PatchWelcomeError, av.error.BlockingIOError):
            failed_reads += 1


@contextmanager
def reading(source: Source) -> Iterator[None]:
    """Names the source in what goes wrong after it was probed."""
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        raise VideoError(f"{source.name} can no longer be read ({cause_of(error)}).") from None
