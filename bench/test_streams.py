"""Twenty 720p cameras on a real RTSP server, which is restarted on the way.

OTIF_BENCH_STREAMS and OTIF_BENCH_SECONDS change the number of cameras and the time before and after the restart.
The server and the cameras run on the same cores as the extractor.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np

import otif
from bench.halves import halves
from bench.tuned import Tuning, tuned
from otif.video.index import index_frames
from otif.video.probe import probe
from tests.footage import camera
from tests.rtsp import RtspServer, wait_until
from tests.streams import tables

STREAMS = int(os.environ.get("OTIF_BENCH_STREAMS", 20))
WATCH_S = float(os.environ.get("OTIF_BENCH_SECONDS", 60))
DOWN_S = 5
DELAY_S = 30
# The longest wait between attempts, and as much again for the cameras and the extractor to connect.
RECONNECT_S = 2


def test_streams_are_kept_up_with_and_a_restart_loses_only_its_own_time(benchmark, tmp_path):
    video = camera("roundabout")
    index = index_frames(probe(video))
    assert index.video.size == (1280, 720)
    group_s = np.diff(index.times_s[index.packets.keyframes], append=index.duration_s).max()
    plan = tuned(Tuning.on(halves("roundabout")[0])).path
    names = [f"camera{number}" for number in range(STREAMS)]

    def follow(stream):
        return [(update, stream.counters.delay_s) for update in stream.updates()]

    def watch():
        server.start(video, names)
        streams = [extractor.stream(server.address(name), name=name) for name in names]
        jobs = [threads.submit(follow, stream) for stream in streams]
        wait_until(lambda: all(stream.counters.is_connected for stream in streams))
        started_s, cpu_s = time.monotonic(), time.process_time()
        time.sleep(WATCH_S)
        server.stop()
        stopped = datetime.now(UTC)
        time.sleep(DOWN_S)
        server.start(video, names)
        down_s = (datetime.now(UTC) - stopped).total_seconds()
        time.sleep(WATCH_S)
        for stream in streams:
            stream.stop()
        followed = [job.result() for job in jobs]
        return streams, followed, down_s, (time.process_time() - cpu_s) / (time.monotonic() - started_s)

    with (
        RtspServer(tmp_path) as server,
        ThreadPoolExecutor(STREAMS) as threads,
        otif.Extractor(plan, delay_s=DELAY_S) as extractor,
    ):
        streams, followed, down_s, cores = benchmark.pedantic(watch)

    counters = [stream.counters for stream in streams]
    lost_s = []
    for updates in followed:
        rows = tables(update for update, _ in updates)[1].to_pylist()
        first = next(number for number, row in enumerate(rows) if row["state"] != "disconnected")
        lost_s.append(sum(row["end_s"] - row["start_s"] for row in rows[first:] if row["state"] != "seen"))
    delay_s = max(delay_s for updates in followed for _, delay_s in updates)
    seen_s = sum(each.seen_s for each in counters)
    benchmark.extra_info.update(
        streams=STREAMS,
        cores_busy=round(cores, 2),
        overload_s=round(sum(each.overload_s for each in counters), 1),
        share_redone=round(sum(each.redone_s for each in counters) / seen_s, 3),
        longest_delay_s=round(delay_s, 1),
        server_down_s=round(down_s, 1),
        lost_s=f"{min(lost_s):.1f} to {max(lost_s):.1f}, with a keyframe every {group_s:.1f}",
        tracks_a_minute=round(60 * sum(each.tracks for each in counters) / seen_s, 1),
    )
    assert not any(each.overload_s for each in counters), benchmark.extra_info
    assert delay_s <= DELAY_S, benchmark.extra_info
    assert max(lost_s) <= down_s + RECONNECT_S + group_s, benchmark.extra_info
