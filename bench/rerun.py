"""Reruns the benchmarks, keeps their figures in bench/results, and rewrites the docs from those."""

import argparse
import shutil
import subprocess
import sys

from bench import CACHE, ROOT

# The most telling first, since a run may be stopped at any point.
NAMES = (
    *(
        "detectors",
        "headline",
        "sweep",
        "overheads",
        "ablation",
        "end_to_end",
        "queries",
        "pages",
        "int8",
        "day",
    ),
    *(
        "tracker",
        "recurrent",
        "refinement",
        "cover",
        "idle",
        "changed_camera",
        "packing",
        "windows",
        "cameras",
    ),
    *("decoding", "view", "streams", "archives", "undetected_motion", "gpu"),
)


def main() -> int:
    parser = argparse.ArgumentParser("bench/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"By default all: {', '.join(NAMES)}.")
    parser.add_argument("--docs", action="store_true", help="Run nothing, and only rewrite the docs.")
    asked = parser.parse_args()
    if unknown := sorted({*asked.names} - {*NAMES}):
        parser.error(f"there is no benchmark {unknown[0]!r}, but {', '.join(NAMES)}")
    if asked.docs and asked.names:
        parser.error("--docs takes no names")

    from bench.publish import publish
    from bench.results import RESULTS, load_results

    if asked.docs:
        publish(load_results())
        return 0
    if not asked.names:
        for plans in CACHE.glob("plans-*"):
            shutil.rmtree(plans)
    failed = []
    for name in asked.names or NAMES:
        options = [
            "-q",
            "--tb=short",
            "-o",
            "tmp_path_retention_policy=none",
            f"--save-figures={RESULTS / name}.json",
        ]
        if subprocess.run(
            [sys.executable, "-m", "pytest", f"bench/test_{name}.py", *options], cwd=ROOT
        ).returncode:
            failed.append(name)
        # In a process of its own, so that a fault in a page does not stop the benchmarks that are left.
        subprocess.run([sys.executable, "-m", "bench.rerun", "--docs"], cwd=ROOT)
    if failed:
        sys.stderr.write(f"Missed a target, or failed: {', '.join(failed)}\n")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
