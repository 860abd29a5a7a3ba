"""The time and memory of whole processes, on Linux."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

OTIF = (sys.executable, "-m", "otif")

# A child starts with its parent's peak memory, so a small interpreter stands between the two.
_MEASURE = """
import json, resource, subprocess, sys, time
started_s = time.perf_counter()
done = subprocess.run(sys.argv[2:], check=True, stdout=subprocess.PIPE, text=True, timeout=float(sys.argv[1]))
wall_s, used = time.perf_counter() - started_s, resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([wall_s, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e9, done.stdout]))
"""


@dataclass(frozen=True)
class Process:
    wall_s: float
    cpu_s: float
    peak_gb: float
    printed: str


def run_process(*command, limit_s: float = 3600) -> Process:
    measure = [sys.executable, "-c", _MEASURE, *map(str, (limit_s, *command))]
    return Process(*json.loads(subprocess.check_output(measure)))


def run_otif(*arguments, limit_s: float = 3600) -> Process:
    return run_process(*OTIF, *arguments, limit_s=limit_s)


def run_ffmpeg(*videos: Path) -> Process:
    """Only decodes. Several files are read as one, so that ffmpeg too starts only once."""
    with tempfile.NamedTemporaryFile("w") as listing:
        listing.writelines(f"file '{video}'\n" for video in videos)
        listing.flush()
        source = ["-i", *videos] if len(videos) == 1 else ["-f", "concat", "-safe", 0, "-i", listing.name]
        return run_process("ffmpeg", "-nostdin", "-v", "error", *source, "-f", "null", "-")
