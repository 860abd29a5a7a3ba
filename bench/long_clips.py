"""Hour-long files from short ones, by copying packets."""

import shutil
from collections.abc import Iterable
from datetime import timedelta
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np

from tests.segments import START

KEYFRAME_EVERY_S = 2
_STILL_GROUPS = 4


def repeated(video: Path, frames: range, target: Path, length_s: float = 3600) -> int:
    """Repeats those frames, which start at a keyframe, a whole number of times. Gives the frames in a repeat."""
    with av.open(video) as container:
        stream = container.streams.video[0]
        packets = _packets(container)[frames.start : frames.stop]
        assert packets[0].is_keyframe
        _write(target, stream, [packets] * max(round(length_s * stream.guessed_rate / len(packets)), 1))
    return len(packets)


def mostly_idle(
    video: Path, frames: range, target: Path, length_s: float = 3600, noise_levels: float = 2
) -> tuple[int, int]:
    """Turns of those frames, each followed by nine times as long of its empty street.

    The empty street is the median picture, with a sensor's noise. Gives the frames of footage in a turn, and
    all its frames.
    """
    turn = target.with_suffix(".turn.mp4")
    busy_groups, group_frames = _encode_turn(video, frames, turn, noise_levels)
    with av.open(turn) as container:
        stream, packets = container.streams.video[0], _packets(container)
        groups = [packets[start : start + group_frames] for start in range(0, len(packets), group_frames)]
        groups = groups[:busy_groups] + list(islice(cycle(groups[busy_groups:]), 9 * busy_groups))
        _write(target, stream, islice(cycle(groups), round(length_s / KEYFRAME_EVERY_S)))
    turn.unlink()
    return busy_groups * group_frames, len(groups) * group_frames


def archive(videos: list[Path], folder: Path, count: int, file_s: float) -> Path:
    """Copies of those videos in turn, named as the consecutive files of one camera."""
    folder.mkdir()
    for number, video in enumerate(islice(cycle(videos), count)):
        shutil.copy(video, folder / f"{START + timedelta(seconds=number * file_s):%Y%m%d_%H%M%S}.mp4")
    return folder


def _encode_turn(video: Path, frames: range, target: Path, noise_levels: float) -> tuple[int, int]:
    random = np.random.default_rng(0)
    with av.open(video) as container, av.open(target, "w") as output:
        source = container.streams.video[0]
        group_frames = round(KEYFRAME_EVERY_S * source.guessed_rate)
        busy_groups = len(frames) // group_frames
        options = {"preset": "veryfast", "crf": "23", "g": str(group_frames), "sc_threshold": "0"}
        stream = output.add_stream("libx264", source.guessed_rate, options)
        stream.cctx.width, stream.cctx.height = source.cctx.width, source.cctx.height

        def pictures():
            some = []
            for number, frame in enumerate(container.decode(source)):
                if number % group_frames == 0:
                    some.append(frame.to_ndarray())
                if 0 <= number - frames.start < busy_groups * group_frames:
                    yield frame.to_ndarray()
            street = np.median(some, axis=0).astype(np.float32)
            for _ in range(_STILL_GROUPS * group_frames):
                noise = noise_levels * random.standard_normal(street.shape, np.float32)
                yield (street + noise).round().clip(0, 255).astype(np.uint8)

        for picture in pictures():
            output.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "yuv420p")))
        output.mux(stream.encode(None))
    return busy_groups, group_frames


def _packets(container: av.container.InputContainer) -> list[av.Packet]:
    return [packet for packet in container.demux(video=0) if packet.size]


def _write(target: Path, like: av.VideoStream, parts: Iterable[list[av.Packet]]) -> None:
    """Each part is whole groups of pictures at a constant rate."""
    frame_ticks, start = round(1 / like.guessed_rate / like.time_base), 0
    with av.open(target, "w") as output:
        stream = output.add_stream_from_template(like)
        for part in parts:
            for packet in part:
                copy = av.Packet(bytes(packet))
                copy.stream, copy.time_base, copy.is_keyframe = stream, like.time_base, packet.is_keyframe
                copy.pts, copy.dts = (start + stamp - part[0].pts for stamp in (packet.pts, packet.dts))
                copy.duration = frame_ticks
                output.mux(copy)
            start += len(part) * frame_ticks
