"""Plans tuned with the defaults, and kept for as long as otif's source is unchanged.

OTIF_BENCH_PLANS names a folder of plans to use whatever the source. The tables then say so.
"""

import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench import CACHE, ROOT
from bench.halves import Half
from bench.process import run_otif
from bench.results import MEASURED_CODE
from otif.store.plan import Plan
from tests.footage import camera

_SOURCE_SUFFIXES = (".py", ".cpp", ".h", ".toml", ".onnx")


@dataclass(frozen=True)
class Tuning:
    name: str
    arguments: tuple

    @classmethod
    def on(cls, half: Half, preset: str = "all", *options) -> "Tuning":
        times = ("--from", half.from_s, "--until", half.until_s)
        arguments = (camera(half.name), "--preset", preset, *times, *options)
        return cls(f"{half.name}-{half.frames.start}-{preset}", arguments)


@dataclass(frozen=True)
class Tuned:
    path: Path
    wall_s: float
    peak_gb: float

    @property
    def plan(self) -> Plan:
        return Plan.load(self.path)


def tuned(tuning: Tuning) -> Tuned:
    path = _folder() / f"{tuning.name}.plan"
    took = path.with_suffix(".json")
    if not took.exists():
        process = run_otif("tune", *tuning.arguments, "-o", path, "--device", "cpu")
        took.write_text(json.dumps([process.wall_s, process.peak_gb]))
    return Tuned(path, *json.loads(took.read_text()))


def tuned_in_pairs(tunings: list[Tuning]) -> list[Tuned]:
    """Tuning is bounded by the clock, so two at once take half the time, and each gets less for it."""
    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(tuned, tunings))


@cache
def _folder() -> Path:
    if given := os.environ.get("OTIF_BENCH_PLANS"):
        return Path(given)
    digest = hashlib.sha256()
    for path in sorted(path for folder in MEASURED_CODE for path in (ROOT / folder).rglob("*")):
        if path.suffix in _SOURCE_SUFFIXES:
            digest.update(path.read_bytes())
    return CACHE / f"plans-{digest.hexdigest()[:12]}"
