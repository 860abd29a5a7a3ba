"""Lists a file's packets without decoding them."""

from array import array
from dataclasses import dataclass

import av
import numpy as np
from numpy.typing import NDArray

from otif.records.errors import VideoError
from otif.video.container import demux, open_container, reading
from otif.video.packets import PACKET, Access
from otif.video.probe import Video
from otif.video.stamps import NO_STAMP

_AVI_CHUNK_HEADER_BYTES = 8
# An MP4's header says all that is needed here, so FFmpeg need not decode pictures to learn more.
_HEADER_ONLY = {"probesize": "32", "skip_frame": "all"}


@dataclass(frozen=True)
class Scan:
    rows: NDArray[np.void]
    """A `PACKET` each, without `frame` and `is_b_frame`."""
    tick_s: float
    access: Access


def scan_packets(video: Video) -> Scan:
    coding = video.coding
    options = _HEADER_ONLY if coding.container == "mov" and coding.is_plain else None
    with reading(video.source), open_container(video.source, options=options) as container:
        stream = container.streams[video.stream]
        assert isinstance(stream, av.VideoStream)
        listed = _listed_in_avi(stream, video.byte_count) if coding.container == "avi" else None
        rows, changes_header = _demuxed(container, stream, coding.container == "avi")
        tick_s = float(stream.time_base or 1)
    if listed is not None and len(listed) > len(rows):
        rows = listed  # The demuxer lost count at damage.
    if len(rows) <= coding.first_packets[0]:
        raise VideoError(f"{video.name} holds no picture that can be decoded.")
    if video.first_pts is None:
        rows["stamp"] = NO_STAMP
    return Scan(rows, tick_s, _access(rows, coding.is_plain and not changes_header))


def _demuxed(
    container: av.container.InputContainer, stream: av.VideoStream, is_avi: bool
) -> tuple[NDArray[np.void], bool]:
    """Also whether the container hands the decoder a new header on the way."""
    positions, stamps, sizes, keyframes, hidden = array("q"), array("q"), array("i"), array("q"), array("q")
    changes_header, packet = False, None
    for row, packet in enumerate(demux(container, stream)):
        # AVI stores decoding times only.
        position, stamp = packet.pos, packet.dts if is_avi else packet.pts
        positions.append(-1 if position is None else position)
        stamps.append(NO_STAMP if stamp is None else stamp)
        sizes.append(packet.size)
        if packet.is_keyframe:
            keyframes.append(row)
            changes_header = changes_header or packet.has_sidedata("new_extradata")
        if packet.is_discard:
            hidden.append(row)
    rows = np.zeros(len(sizes), PACKET)
    rows["position"], rows["stamp"], rows["size"], rows["is_shown"] = positions, stamps, sizes, True
    rows["is_keyframe"][np.asarray(keyframes)], rows["is_shown"][np.asarray(hidden)] = True, False
    # Each decoder makes something else of half a picture.
    ends_mid_packet = len(rows) > 1 and packet is not None and packet.is_corrupt
    return rows[:-1] if ends_mid_packet else rows, changes_header


def _listed_in_avi(stream: av.VideoStream, byte_count: int) -> NDArray[np.void]:
    entries = (
        (entry.pos + _AVI_CHUNK_HEADER_BYTES, entry.timestamp, entry.size, 0, True, entry.is_keyframe, False)
        for entry in stream.index_entries
    )
    rows = np.fromiter(entries, PACKET)
    return rows[(rows["size"] > 0) & (rows["position"] + rows["size"] <= byte_count)]


def _access(rows: NDArray[np.void], is_plain: bool) -> Access:
    positions, stamps = rows["position"], rows["stamp"]
    if positions[0] >= 0 and np.all(np.diff(positions) > 0):
        return "bytes" if is_plain and np.all(np.diff(positions) >= rows["size"][:-1]) else "position"
    is_unique = stamps.min() != NO_STAMP and len(np.unique(stamps)) == len(stamps)
    return "stamp" if is_unique else "count"
