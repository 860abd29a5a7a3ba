"""The benchmarks. `bench/run` runs them and rewrites the docs; see docs/benchmarks.md."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / ".bench_cache"
SCALE = float(os.environ.get("OTIF_BENCH_SCALE", 1))
"""Below 1, long videos are that much shorter and many files that much fewer."""
