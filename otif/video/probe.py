"""What a file's header and first pictures say about it."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import chain, islice

import av
from av.container import InputContainer
from av.stream import Disposition

from otif.records.errors import UsageError, VideoError
from otif.records.frames import Size
from otif.records.record import MAX_SIDE_PX, cause_of
from otif.video.coding import Coding
from otif.video.container import BARE_FORMATS, DECODER_LIMITS, demux, format_of, open_container
from otif.video.fragments import mended
from otif.video.source import Source, SourceLike, Status, as_source

_ASSUMED_FPS = 25
_ROUGH_DECODING = {"skip_loop_filter": "all"}
# These give every packet a time.
_FULLY_STAMPED_FORMATS = ("mov", "matroska")
_PICTURES_TO_SHOW_ORDER = 6
_MAX_PACKETS_BEFORE_A_PICTURE = 20_000
# Encoders that round a side to even numbers state pixels that are not quite square.
_SQUARE_PIXEL_TOLERANCE = 0.02
_MAX_PIXEL_ASPECT = 4


@dataclass(frozen=True)
class Video:
    source: Source
    revision: str
    """Changes when the file does, or the rate that it is timed at."""
    stream: int
    codec: str
    size: Size
    """As a player shows its first frame: in square pixels, and upright after `quarter_turns`."""
    quarter_turns: int
    """Counter-clockwise turns that make a stored picture upright."""
    first_pts: int | None
    """None where the file has no timestamps."""
    stated_fps: float
    stated_duration_s: float | None
    """The header's claim about this stream, where it makes one."""
    byte_count: int = 0
    modified_s: float = 0.0
    """Since 1970."""
    created: datetime | None = None
    """The header's claim."""
    coding: Coding = field(default=Coding(), repr=False)

    @property
    def name(self) -> str:
        return self.source.name


def probe(given: SourceLike, fps: float | None = None, known: Video | None = None) -> Video:
    """Raises `VideoError` unless it is video that can be decoded. `fps` times a file with no timestamps.

    What is `known` from an earlier probe spares the decoding, unless the file has changed.
    """
    if fps is not None and not 0 < fps < math.inf:
        raise UsageError(f"A frame rate must be above 0, not {fps:g}.")
    source = as_source(given)
    try:
        status = source.status()
        if status.byte_count == 0:
            raise VideoError(f"{source.name} is empty.")
        source = mended(source, status.byte_count)
        if known and known.revision == _revision(status, fps if known.first_pts is None else None):
            return replace(known, source=source)
        with open_container(source, options=_ROUGH_DECODING) as container:
            return _described(source, status, container, fps)
    except FileNotFoundError:
        raise VideoError(f"{source.name} does not exist.") from None
    except (av.FFmpegError, OSError) as error:
        if isinstance(error, PermissionError) and not isinstance(error, av.FFmpegError):
            raise VideoError(f"{source.name} cannot be read: permission denied.") from None
        raise VideoError(
            f"{source.name} is not a video, or is too damaged to open ({cause_of(error)})."
        ) from None


def _revision(status: Status, fps: float | None) -> str:
    return f"{status.byte_count}-{status.modified_ns}" + (f"-{fps}" if fps else "")


def _described(source: Source, status: Status, container: InputContainer, fps: float | None) -> Video:
    stream = main_stream(container, source.name)
    _check_size(Size(stream.cctx.width, stream.cctx.height), source.name)
    frame, first_pts, shown_packets = _first_pictures(container, stream, source.name)
    is_bare = format_of(container) in BARE_FORMATS
    if is_bare and stream.codec_context.name == "mjpeg" and not any(demux(container, stream)):
        raise VideoError(f"{source.name} is not a video, but one picture.")
    first_pts = None if is_bare else first_pts
    fps = fps if first_pts is None else None
    quarter_turns = round(frame.rotation / 90) % 4
    shown = Size(max(round(frame.width * _pixel_aspect(stream)), 1), frame.height)
    _check_size(shown, source.name)
    return Video(
        source=source,
        revision=_revision(status, fps),
        stream=stream.index,
        codec=stream.codec_context.codec.canonical_name,
        size=Size(shown.height, shown.width) if quarter_turns % 2 else shown,
        quarter_turns=quarter_turns,
        first_pts=first_pts,
        stated_fps=float(fps or _stated_fps(stream, is_bare)),
        stated_duration_s=None if is_bare else _stated_duration_s(container, stream, first_pts),
        byte_count=status.byte_count,
        modified_s=status.modified_ns / 1e9,
        created=_created(container, stream),
        coding=Coding.of(format_of(container), stream.codec_context, frame, shown_packets),
    )


def main_stream(container: InputContainer, name: str) -> av.VideoStream:
    streams = [
        stream
        for stream in container.streams.video
        if stream.codec_context is not None and not stream.disposition & Disposition.attached_pic
    ]
    if not streams:
        raise VideoError(f"{name} holds no video stream.")
    return max(streams, key=lambda stream: stream.cctx.width * stream.cctx.height)


def _check_size(size: Size, name: str) -> None:
    if max(size) > MAX_SIDE_PX:
        raise VideoError(f"{name} is {size}, beyond the limit of {MAX_SIDE_PX} pixels a side.")


def _first_pictures(
    container: InputContainer, stream: av.VideoStream, name: str
) -> tuple[av.VideoFrame, int | None, tuple[int, ...]]:
    """The first picture, the timestamp at which the video starts, and `Coding.first_packets`."""
    codec = stream.codec_context
    codec.options, codec.thread_count = {**DECODER_LIMITS, **_ROUGH_DECODING}, 1
    stamps: list[int | None] = []
    frames: list[av.VideoFrame] = []
    starts_at_keyframe = False
    for packet in chain(islice(demux(container, stream), _MAX_PACKETS_BEFORE_A_PICTURE), [None]):
        if packet is not None:
            starts_at_keyframe |= (
                not stamps and _is_meant_as_keyframe(packet, stream) and not packet.is_discard
            )
            stamps.append(packet.dts if format_of(container) == "avi" else packet.pts)
            packet.pts = len(stamps) - 1
        with suppress(av.FFmpegError):  # A recording may start in the middle of a group of pictures.
            frames += codec.decode(packet)
        if frames and (len(frames) >= _PICTURES_TO_SHOW_ORDER or _order_is_clear(stream, frames[0], stamps)):
            break
    if not frames:
        raise VideoError(
            f"{name} holds no picture that can be decoded, or none within {MAX_SIDE_PX} pixels a side."
        )
    packets = tuple(frame.pts or 0 for frame in frames)
    if starts_at_keyframe and packets[0]:
        packets = (0,)  # Damaged first pictures keep their numbers.
    return frames[0], stamps[packets[0]], packets


def _is_meant_as_keyframe(packet: av.Packet, stream: av.VideoStream) -> bool:
    """FFmpeg takes the flag from a keyframe that is damaged, but not from the container's list."""
    listed = stream.index_entries
    return packet.is_keyframe or (len(listed) > 0 and listed[0].is_keyframe and listed[0].pos == packet.pos)


def _order_is_clear(stream: av.VideoStream, first: av.VideoFrame, stamps: list[int | None]) -> bool:
    """Whether each packet is one picture, and they are either in the order shown or stamped with it."""
    if first.interlaced_frame:
        return False
    is_stamped = format_of(stream.container) in _FULLY_STAMPED_FORMATS
    latest = [stamp for stamp in stamps[-_PICTURES_TO_SHOW_ORDER:] if stamp is not None]
    return not stream.codec_context.has_b_frames or (is_stamped and latest != sorted(latest))


def _pixel_aspect(stream: av.VideoStream) -> float:
    aspect = float(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)
    is_credible = 1 / _MAX_PIXEL_ASPECT <= aspect <= _MAX_PIXEL_ASPECT
    return aspect if is_credible and abs(aspect - 1) > _SQUARE_PIXEL_TOLERANCE else 1


def _stated_fps(stream: av.VideoStream, is_bare: bool) -> float:
    rate = stream.codec_context.framerate if is_bare else stream.guessed_rate or stream.average_rate
    return float(rate or _ASSUMED_FPS)


def _created(container: InputContainer, stream: av.VideoStream) -> datetime | None:
    try:
        created = datetime.fromisoformat({**stream.metadata, **container.metadata}["creation_time"])
    except (KeyError, ValueError):
        return None
    return created if created.tzinfo else created.replace(tzinfo=UTC)


def _stated_duration_s(
    container: InputContainer, stream: av.VideoStream, first_pts: int | None
) -> float | None:
    """From the first picture that can be decoded, which need not be the stream's first packet."""
    tick_s = float(stream.time_base or 0)
    if container.format.name == "avi" and stream.frames:
        end_s = stream.frames * tick_s  # FFmpeg shrinks its `duration` to a file that was cut.
    elif tag := re.fullmatch(r"(\d+):(\d+):(\d+\.\d+)", stream.metadata.get("DURATION", "")):
        end_s = int(tag[1]) * 3600 + int(tag[2]) * 60 + float(tag[3])  # Matroska's.
    elif stream.duration:
        end_s = ((stream.start_time or 0) + stream.duration) * tick_s
    elif container.duration and len(container.streams) == 1:  # Else it may be the sound's.
        end_s = container.duration / av.time_base
    else:
        return None
    duration_s = end_s - (first_pts or 0) * tick_s
    return duration_s if duration_s > 0 else None
