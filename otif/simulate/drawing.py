"""Pictures and video of tracks on a junction seen from above.

The ground is grey, and each box is filled with its class's hue. Detail only changes brightness, so that
`drawing_detector` can read a picture from its colour alone.
"""

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import pairwise
from os import PathLike, fspath

import av
import numpy as np
from numpy.typing import NDArray

from otif.records.classes import ROAD_USERS, VEHICLES
from otif.records.frames import Size
from otif.records.points import TrackPoints
from otif.simulate.junction import CYCLE_LANE, PAVEMENT, STOP_PX
from otif.simulate.traffic import Traffic

HUES_DEGREES = {"person": 330, "bicycle": 150, "motorcycle": 270, "car": 210, "bus": 30, "truck": 90}
TINT_LEVELS = 75
"""How far a colour channel swings with the hue."""
BODY_LEVEL, GLASS_LEVEL, ROOF_LEVEL = 145, 85, 175
MARGIN_PX = 4
"""Ground is kept around each box, so that a box that covers another stays apart from it."""

KEYFRAME_INTERVAL_S = 2
CODEC_OPTIONS = {
    "libx264": {"preset": "veryfast", "crf": "23"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "24", "b": "0"},
}


def write_video(
    traffic: Traffic | TrackPoints,
    path: str | PathLike[str],
    codec: str = "libx264",
    options: Mapping[str, str] | None = None,
    *,
    size: tuple[int, int] = (320, 240),
    fps: float = 25,
) -> None:
    """`options` go to the encoder. `size` and `fps` are for bare points, whose video ends at the last one."""
    if isinstance(traffic, TrackPoints):
        traffic = Traffic(traffic, Size(*size), fps, int(traffic.frame.max(initial=0)) + 1)
    write_pictures(draw_frames(traffic), path, traffic.fps, codec, options)


def write_pictures(
    pictures: Iterable[NDArray[np.uint8]],
    path: str | PathLike[str],
    fps: float,
    codec: str = "libx264",
    options: Mapping[str, str] | None = None,
) -> None:
    """Encodes RGB pictures of one size, such as those of `draw_frames` after a change of light."""
    settings = {"g": str(round(KEYFRAME_INTERVAL_S * fps)), **CODEC_OPTIONS.get(codec, {}), **(options or {})}
    with av.open(fspath(path), "w") as container:
        stream = container.add_stream(codec, Fraction(fps).limit_denominator(1001), settings)
        assert isinstance(stream, av.VideoStream)
        encoder, reformatter = stream.cctx, av.video.reformatter.VideoReformatter()
        for number, picture in enumerate(pictures):
            if number == 0:
                encoder.height, encoder.width = picture.shape[:2]
                encoder.pix_fmt = "yuv444p" if encoder.width % 2 or encoder.height % 2 else "yuv420p"
            frame = reformatter.reformat(av.VideoFrame.from_ndarray(picture, "rgb24"), format=encoder.pix_fmt)
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def draw_frames(traffic: Traffic) -> Iterator[NDArray[np.uint8]]:
    """A new (height, width, 3) RGB picture for each frame, with the boxes that the points give for it."""
    ground = _draw_ground(traffic.size)
    points = traffic.points.take(np.argsort(traffic.points.frame, kind="stable"))
    boxes = np.rint(points.boxes).astype(int).clip(0, [*traffic.size, *traffic.size])
    for first, stop in pairwise(np.searchsorted(points.frame, np.arange(traffic.frame_count + 1))):
        picture = ground.copy()
        for (x1, y1, x2, y2), label in zip(
            boxes[first:stop].tolist(), points.labels[first:stop], strict=True
        ):
            around = np.s_[max(0, y1 - MARGIN_PX) : y2 + MARGIN_PX, max(0, x1 - MARGIN_PX) : x2 + MARGIN_PX]
            picture[around] = ground[around]
            _draw_road_user(picture[y1:y2, x1:x2], ROAD_USERS[label])
        yield picture


def tint(hue_degrees: float) -> NDArray[np.float64]:
    """Red, green and blue in -1..1, with no brightness in them."""
    return np.cos(np.radians(hue_degrees - np.array([0, 120, 240])))


def _draw_road_user(box: NDArray[np.uint8], name: str) -> None:
    colour = TINT_LEVELS * tint(HUES_DEGREES[name])
    box = box.swapaxes(0, 1) if box.shape[0] > box.shape[1] else box
    width, length = box.shape[:2]
    box[:] = BODY_LEVEL + colour
    if name in VEHICLES:
        bonnet = length // 5 if name == "car" else 4
        box[3:-3, bonnet:-bonnet] = GLASS_LEVEL + colour
        box[4:-4, bonnet + 5 : -bonnet - 5] = ROOF_LEVEL + colour
    else:
        box[width // 2 - 2 : width // 2 + 2, length // 2 - 2 : length // 2 + 2] = GLASS_LEVEL + colour


def _draw_ground(size: Size) -> NDArray[np.uint8]:
    y, x = np.mgrid[: size.height, : size.width] + 0.5 - np.reshape(size[::-1], (2, 1, 1)) / 2
    along, across = np.maximum(abs(x), abs(y)), np.minimum(abs(x), abs(y))
    kerb, wall = CYCLE_LANE + 10, PAVEMENT + 14
    inbound = (x * y < 0) == (abs(x) > abs(y))
    block_x, block_y = ((abs(side) - wall) % 110 for side in (x, y))
    inset = np.minimum(np.minimum(block_x, block_y) - 16, 108 - np.maximum(block_x, block_y))
    on_arm, paint = along > STOP_PX, 232
    layers = [
        (inbound & (abs(along - STOP_PX + 3) < 2) & (across < kerb), paint),
        (on_arm & (across < 1.5) & ((along - STOP_PX) % 36 < 20), paint),
        (on_arm & (abs(across - CYCLE_LANE + 9) < 0.75), 170),
        ((abs(along - PAVEMENT) < 10) & (across < kerb - 2) & ((across + 3) % 12 < 6), 210),
        (across < kerb, 72),
        (across < kerb + 2, 205),
        (across < wall, 160),
        (inset > 4, 222),
        (inset > 0, 140),
    ]
    grey = np.select([where for where, _ in layers], [level for _, level in layers], 192).astype(np.uint8)
    return np.repeat(grey[..., None], 3, axis=2)
