"""What it takes to decode a stream's packets without opening its container again."""

from dataclasses import dataclass
from typing import Self

import av
from av.codec.hwaccel import HWAccel

from otif.records.frames import Size
from otif.video.container import BARE_FORMATS

# These store each packet in one piece, and these codecs need no more of the header than is kept here.
_PLAIN_FORMATS = ("mov", "avi", *BARE_FORMATS)
_PLAIN_DECODERS = ("h264", "hevc", "vp9", "libdav1d", "mpeg4", "mpeg2video", "mjpeg")
_NO_SIZE = Size(0, 0)


@dataclass(frozen=True)
class Coding:
    container: str = ""
    decoder: str = ""
    stored_size: Size = _NO_SIZE
    extradata: bytes | None = None
    tag: str | None = None
    """MPEG-4's decoder knows some encoders' faults by it."""
    colour_space: int = 0
    colour_range: int = 0
    reorder_depth: int = 0
    is_interlaced: bool = False
    first_packets: tuple[int, ...] = (0,)
    """The packets, counted from 0, that gave the first few pictures, in the order shown."""

    @classmethod
    def of(
        cls, container: str, codec: av.VideoCodecContext, frame: av.VideoFrame, first_packets: tuple[int, ...]
    ) -> Self:
        return cls(
            container,
            codec.name,
            Size(frame.width, frame.height),
            codec.extradata,
            codec.codec_tag if codec.name == "mpeg4" and container == "avi" else None,
            frame.colorspace,
            frame.color_range,
            codec.reorder_depth,
            frame.interlaced_frame,
            first_packets,
        )

    @property
    def is_plain(self) -> bool:
        return self.container in _PLAIN_FORMATS and self.decoder in _PLAIN_DECODERS

    @property
    def has_a_packet_a_field(self) -> bool:
        parities = {packet % 2 for packet in self.first_packets}
        return self.is_interlaced and len(self.first_packets) > 3 and len(parities) == 1

    def new_decoder(self, hwaccel: HWAccel | None) -> av.VideoCodecContext:
        codec = av.CodecContext.create(self.decoder, "r", hwaccel)
        assert isinstance(codec, av.VideoCodecContext)
        codec.width, codec.height = self.stored_size
        codec.extradata, codec.reorder_depth = self.extradata, self.reorder_depth
        codec.colorspace, codec.color_range = self.colour_space, self.colour_range
        if self.tag:
            codec.codec_tag = self.tag
        return codec
