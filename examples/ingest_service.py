"""Follows cameras until SIGTERM, and writes their tracks and coverage to stdout as lines of JSON.

    otif bundle junction.plan -o junction.bundle
    export NORTH=rtsp://viewer:password@10.0.0.7/main
    python examples/ingest_service.py --camera north junction.bundle '$NORTH'

An address is taken from the environment, since any user of the machine can read a command line.
"""

import argparse
import json
import logging
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import otif

log = logging.getLogger("ingest")
_stdout = threading.Lock()


def publish(update: otif.Update) -> None:
    """Put your queue or database here. While it is slow, recordings wait and live video becomes gaps."""
    for kind, batch in update._asdict().items():
        lines = [json.dumps({"kind": kind, **row}, default=str) + "\n" for row in batch.to_pylist()]
        with _stdout:
            sys.stdout.writelines(lines)
            sys.stdout.flush()


def follow(stream: otif.Stream) -> None:
    """A source that fails is told of at once, and the others go on."""
    try:
        for update in stream.updates():
            publish(update)
    except Exception as error:
        log.error("%s has stopped: %s", stream.name, error, exc_info=not isinstance(error, otif.OtifError))
        raise


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--camera", nargs=3, metavar=("NAME", "PLAN", "SOURCE"), action="append", required=True
    )
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO)
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())

    with (
        ThreadPoolExecutor(len(options.camera)) as publishers,
        otif.Extractor(threads=options.threads) as extractor,
    ):
        streams = [
            extractor.stream(os.path.expandvars(source), plan, name=name)
            for name, plan, source in options.camera
        ]
        jobs = [publishers.submit(follow, stream) for stream in streams]
        while wait(jobs, timeout=1).not_done and not stopping.is_set():
            log.debug("%s", extractor.counters())
        for stream in streams:
            stream.stop()  # What was read is still published, and the open tracks end.
        wait(jobs)
    return 1 if any(job.exception() for job in jobs) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except otif.OtifError as error:  # A plan or a file that cannot be opened.
        sys.exit(str(error))
