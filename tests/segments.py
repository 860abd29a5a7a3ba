"""Cuts a video into files, as a recorder would, without encoding it again."""

from datetime import datetime, timedelta

import av

START = datetime(2023, 5, 24, 7)


def write_part(video, path, from_s, until_s):
    """Both times are those of keyframes, in a video with closed groups of pictures."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(video)) as source, av.open(str(path), "w") as part:
        stream, group_s = part.add_stream_from_template(source.streams.video[0]), 0
        for packet in filter(lambda packet: packet.size, source.demux(video=0)):
            group_s = packet.pts * packet.time_base if packet.is_keyframe else group_s
            if from_s <= group_s < until_s:
                shift = round(from_s / packet.time_base)
                packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
                part.mux(packet)
    return path


def record(video, folder, *parts, late_s=0):
    """A file for each pair of times, named by its start. Each but the first is named `late_s` late."""
    for number, (from_s, until_s) in enumerate(parts):
        clock = START + timedelta(seconds=from_s + late_s * bool(number))
        write_part(video, folder / f"cam_{clock:%Y-%m-%d_%H-%M-%S}.mp4", from_s, until_s)
    return folder
