"""Sources for an extractor, and plain forms of what it gives."""

import io
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby

import av
import numpy as np
import pyarrow as pa

from otif.records.points import TrackPoints
from otif.simulate.drawing import write_video


def crossing_clip(path, scale=1):
    """Eight seconds at 320x240, with a keyframe each second. One car is parked, and two pass in turn."""
    cars = [(range(200), 20, 0, 30), (range(10, 85), 5, 3.5, 100), (range(100, 175), 270, -3.5, 170)]
    rows = np.array(
        [
            (car, frame, x + step * age, y, x + step * age + 40, y + 20)
            for car, (frames, x, step, y) in enumerate(cars)
            for age, frame in enumerate(frames)
        ]
    )
    track, frame = rows[:, :2].T.astype(np.int64)
    count, boxes = len(rows), (rows[:, 2:] * scale).astype(np.float32)
    points = TrackPoints(
        track,
        frame,
        frame / 25,
        boxes,
        np.ones(count, np.float32),
        np.full(count, 3, np.int32),
        np.zeros(count, bool),
    )
    encoded = path.with_name("encoded.mp4")
    options = {"g": "25", "sc_threshold": "0", "bf": "0", "preset": "ultrafast"}
    write_video(points, encoded, options=options, size=(320 * scale, 240 * scale))
    with av.open(encoded) as source, av.open(path, "w", container_options={"movflags": "faststart"}) as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux(video=0)):
            packet.stream = stream
            copy.mux(packet)
    return path


def pictures(clip):
    with av.open(clip) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


class Pipe(io.RawIOBase):
    """It cannot seek."""

    def __init__(self, content):
        self.readinto = io.BytesIO(content).readinto

    def readable(self):
        return True


@contextmanager
def serving(*parts, status=200, kind="video/mp2t"):
    """An HTTP server on loopback. It states the length only if there is one part."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            if len(parts) == 1:
                self.send_header("Content-Length", len(parts[0]))
            self.end_headers()
            with suppress(ConnectionError):
                for part in parts:
                    self.wfile.write(part)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.address = f"http://127.0.0.1:{server.server_port}/video"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def tables(updates):
    """Tracks and coverage, once it is checked that the coverage leaves no time out."""
    tracks, coverage = map(pa.Table.from_batches, zip(*updates, strict=True))
    assert coverage["start_s"][1:] == coverage["end_s"][:-1]
    return tracks, coverage


def states(coverage):
    """Each run of one state, with its start and end to a tenth of a second."""
    runs = (list(rows) for _, rows in groupby(coverage.to_pylist(), lambda row: row["state"]))
    return [(run[0]["state"], round(run[0]["start_s"], 1), round(run[-1]["end_s"], 1)) for run in runs]


def paths_of(tracks):
    """For each track, in order of first frame, a row of frame and box for each point."""
    points = np.column_stack([tracks[name] for name in ("frame", "left", "top", "right", "bottom")])
    ids = tracks["track"].to_numpy()
    return sorted((points[ids == track] for track in np.unique(ids)), key=lambda path: path[0, 0])
