"""An extraction in another process, which is killed outright."""

import subprocess
import sys
from contextlib import suppress

_SCRIPT = """
import functools, sys, otif
from otif.api import extract
from otif.pipeline import clip
video, run, detector, span_s = sys.argv[1:]
clip.cut_spans = functools.partial(clip.cut_spans, span_s=float(span_s))
print(flush=True)
otif.extract(video, run, detector=detector, device="cpu", plan="none")
"""


def extract_killed(video, run, detector, span_s, after_s):
    """Kills it that long after its imports are done. Returns False if it had finished by then."""
    command = [sys.executable, "-c", _SCRIPT, *map(str, (video, run, detector, span_s))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        with suppress(subprocess.TimeoutExpired):
            process.wait(after_s)
        was_running = process.poll() is None
        process.kill()
        assert not process.stderr.read()
    return was_running
