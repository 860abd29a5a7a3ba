"""Video of a stretch of a camera's timeline, in a form that browsers play."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from otif.query.interpolate import at_frames
from otif.records.errors import UsageError
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.records.view import from_first_view
from otif.report.colours import colour_of
from otif.report.overlay import Overlay
from otif.report.study import Study
from otif.store.files import replacing

_TICK_S = Fraction(1, 1000)
_BT601 = 6
_FRAMES_AT_ONCE = 1000
_LONGEST_PAUSE_S = 1.0


class Shot(NamedTuple):
    input: int
    frame: int
    time_s: float
    """On the timeline."""
    pixels: NDArray[np.uint8]


def shots_with_lines(study: Study, from_s: float, until_s: float, size: Size) -> Iterator[Shot]:
    """The covered frames, with the lines where they lie in each."""
    overlay, scale = Overlay(size), np.divide(size, study.camera.frame_size)
    lines = study.scene.count_lines
    ends = np.array([(*end, *end) for line in lines for end in (line.start, line.end)], float).reshape(-1, 4)
    for number, entry in study.timeline.inputs.items():
        offset_s = study.timeline.offsets_s[number]
        for start_s, end_s in np.clip(
            np.reshape(entry.covered_s, (-1, 2)), from_s - offset_s, until_s - offset_s
        ):
            for frames in study.footage.play(number, start_s, end_s, size) if start_s < end_s else ():
                for frame, time_s, pixels in zip(
                    frames.numbers, frames.times_s, np.asarray(frames.pixels), strict=True
                ):
                    seen = from_first_view(ends, np.full(len(ends), time_s), entry.shifts)[:, :2] * scale
                    placed = (seen @ [1, 1j]).reshape(-1, 2).tolist()
                    overlay.lines(
                        pixels, tuple((line.name, a, b) for line, (a, b) in zip(lines, placed, strict=True))
                    )
                    yield Shot(number, frame, offset_s + time_s, pixels)


def with_counts(
    shots: Iterable[Shot], study: Study, from_s: float, until_s: float, size: Size
) -> Iterator[Shot]:
    """Adds the boxes, which take their flow's colour once counted, and the counts since `from_s`."""
    overlay, scale = Overlay(size), np.tile(np.divide(size, study.camera.frame_size), 2)
    counted, classes = study.counted, study.camera.classes
    batch = study.select(lambda points: _of_tracks_between(points, from_s, until_s))
    counts, flow_of = [0] * len(study.flows), {}
    event, number, stop_frame = 0, -1, 0
    for shot in shots:
        if shot.input != number:
            number, stop_frame = shot.input, 0
            seen = replace(batch.points, boxes=batch.as_seen).take(batch.inputs == number)
        if shot.frame >= stop_frame:
            stop_frame = shot.frame + _FRAMES_AT_ONCE
            points = at_frames(seen, np.arange(shot.frame, stop_frame))
            boxes = np.rint(points.boxes * scale).astype(int).clip(0, [*size, *size])
        while event < len(counted["flow"]) and counted["time_s"][event] <= shot.time_s:
            flow = flow_of[counted["track"][event]] = counted["flow"][event]
            counts[flow] += int(counted["time_s"][event] >= from_s)
            event += 1
        for row in np.flatnonzero(points.frame == shot.frame):
            track = points.track[row]
            text = f"{classes[points.labels[row]]} {track}" if track in flow_of else None
            overlay.box(shot.pixels, boxes[row].tolist(), colour_of(flow_of.get(track, -1)), text)
        rows = tuple((colour_of(flow), name, counts[flow]) for flow, name in enumerate(study.flows))
        overlay.panel(shot.pixels, study.when(shot.time_s, date=True), rows)
        yield shot


def _of_tracks_between(points: TrackPoints, from_s: float, until_s: float) -> NDArray[np.bool_]:
    starts = points.starts
    return np.repeat(
        (points.time_s[starts[:-1]] < until_s) & (points.time_s[starts[1:] - 1] >= from_s), np.diff(starts)
    )


def write_film(
    shots: Iterable[Shot],
    path: Path,
    size: Size,
    fps: float,
    preset: str,
    reached: Callable[[float], None] = lambda _: None,
) -> None:
    """H.264 in MP4. Frames keep their spacing, but time without coverage is cut out."""
    with (
        replacing(path) as partial,
        av.open(str(partial), "w", "mp4", {"movflags": "faststart"}) as container,
    ):
        options = {"preset": preset, "crf": "25", "g": str(round(2 * fps))}
        stream = container.add_stream(
            "libx264", Fraction(fps).limit_denominator(1001), options, time_base=_TICK_S
        )
        stream.cctx.width, stream.cctx.height = size
        stream.cctx.thread_type, stream.cctx.colorspace = "FRAME", _BT601
        reformatter, pts, last_s, played_s = VideoReformatter(), -1, None, 0.0
        for shot in shots:
            if last_s is not None:
                played_s += min(shot.time_s - last_s, max(_LONGEST_PAUSE_S, 1 / fps))
            last_s, pts = shot.time_s, max(pts + 1, round(played_s / _TICK_S))
            frame = reformatter.reformat(
                av.VideoFrame.from_numpy_buffer(shot.pixels, "rgb24"), format="yuv420p", threads=1
            )
            frame.pts, frame.time_base = pts, _TICK_S
            container.mux(stream.encode(frame))
            reached(shot.time_s)
        if last_s is None:
            raise UsageError("The run has no video in that time.")
        container.mux(stream.encode())
