"""What one benchmark file measured, with where and when, as a file of JSON."""

import json
import os
import platform
import shutil
import subprocess
from datetime import date
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from bench import ROOT
from otif.records.cores import usable_cores

RESULTS = ROOT / "bench" / "results"
MEASURED_CODE = ("otif", "csrc", "engines")
_LIBRARIES = ("openvino", "av", "numpy", "numba", "pyarrow", "torch", "trackers")


def load_results(folder: Path = RESULTS) -> dict[str, dict]:
    return {path.stem: json.loads(path.read_text("utf-8")) for path in sorted(folder.glob("*.json"))}


def rows_of(result: dict, table: str) -> list[dict]:
    return [row for row in result["rows"] if row["table"] == table]


def save_result(path: Path, rows: list[dict], problems: list[str], took_s: float) -> None:
    result = {
        "date": date.today().isoformat(),
        "commit": _commit(),
        "machine": _machine(),
        "versions": _versions(),
        "options": {
            name: Path(value).name for name, value in os.environ.items() if name.startswith("OTIF_BENCH_")
        },
        "minutes": round(took_s / 60, 1),
        "problems": problems,
        "rows": rows,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(result, indent=1, default=lambda number: number.tolist()) + "\n", "utf-8")


def _printed(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip()


def _commit() -> str:
    changes = _printed("git", "status", "--porcelain", *MEASURED_CODE)
    return (_printed("git", "rev-parse", "--short", "HEAD") or "unknown") + " with changes" * bool(changes)


def _machine() -> str:
    from otif.runtime.device import choose_device

    engine = choose_device("cpu").runtime.describe()
    return f"{usable_cores()} cores of {engine['device']} ({engine['precision']}), {engine['platform']}"


def _versions() -> dict[str, str]:
    versions = {"Python": platform.python_version()}
    for name in _LIBRARIES:
        try:
            versions[name] = version(name)
        except PackageNotFoundError:
            continue
    if printed := _printed("ffmpeg", "-version"):
        versions["ffmpeg"] = printed.split()[2]
    return versions
