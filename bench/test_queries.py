"""Queries and exports of a small and a large run. Set OTIF_BENCH_POINTS for another size of the large one."""

import io
import os
import shutil
import timeit

import openpyxl
import pyarrow.compute as pc
import pytest
from pyarrow import csv

import otif
from bench import SCALE
from bench.made_run import FPS, GAP, PER_FILE, PER_TRACK, SCENE, made_run
from bench.process import run_otif
from bench.targets import exactly

SMALL_FILES = 4  # An hour, the least that has a peak.
LARGE_POINTS = SCALE * int(os.environ.get("OTIF_BENCH_POINTS", 10_000_000))
FILES = {"small": SMALL_FILES, "large": max(round(LARGE_POINTS / PER_TRACK / PER_FILE), SMALL_FILES)}


def summed(column):
    return lambda table: pc.sum(table[column]).as_py()


def mean_kmh(table):
    return round(pc.mean(table["mean_kmh"]).as_py())


def first_volume(table):
    return table["volume"][0].as_py()


# A command; the method and options that do the same; what to read from the table; what that is with n tracks.
QUERIES = {
    "events": ("events", {}, len, lambda n: 2 * n),
    "count --every 15min": ("counts", {"every": "15min"}, summed("count"), lambda n: 2 * n),
    "count --of movements --every 15min": ("movements", {"every": "15min"}, summed("count"), lambda n: n),
    "count --of peaks": ("peak_hours", {}, first_volume, lambda n: 4 * PER_FILE),
    "count --of quality": ("quality", {}, summed("assigned"), lambda n: n),
    "count --of zones --every 15min": ("occupancy", {"every": "15min"}, summed("count"), lambda n: 2 * n),
    "events --of stays": ("stays", {}, len, lambda n: 2 * n),
    "events --of braking": ("braking", {}, len, lambda n: 0),
    "speeds": ("speeds", {}, mean_kmh, lambda n: 33),
    "find 20": ("find", {"at_least": 20}, len, lambda n: 25),
    "find bus=3 car=3": ("find", {"at_least": {"bus": 3, "car": 3}}, len, lambda n: 25),
    "find 6 --zone box": ("find", {"at_least": 6, "zone": "box"}, len, lambda n: 25),
    "find 6 --radius 60": ("find", {"at_least": 6, "radius": 60}, len, lambda n: 25),
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return {size: made_run(tmp_path_factory.mktemp(size), files) for size, files in FILES.items()}


def by_size(runs, measure):
    return {size: {"points": len(tracks) * PER_TRACK, **measure(tracks)} for size, tracks in runs.items()}


def flat(figures):
    return {f"{size}_{name}": figure for size, row in figures.items() for name, figure in row.items()}


def with_scene(tracks):
    return "--scene", tracks.path / "scene.toml"


@pytest.mark.parametrize("command", QUERIES)
def test_query(record, runs, command):
    (method, options, answer, expected), (verb, *words) = QUERIES[command], command.split()

    def measure(tracks):
        def ask():
            return getattr(tracks, method)(scene=SCENE, **options)

        in_python = answer(ask())
        python_s = min(timeit.repeat(ask, number=1, repeat=3))
        process = run_otif(verb, tracks.path, *words, *with_scene(tracks), "--format", "csv")
        assert answer(csv.read_csv(io.BytesIO(process.printed.encode()))) == in_python
        found = exactly(in_python, expected(len(tracks)))
        return {"python_s": python_s, "process_s": process.wall_s, "gb": process.peak_gb, "answer": found}

    record("queries", f"`otif {command}`", **flat(by_size(runs, measure)))


def line_count(path):
    if path.is_dir():
        return sum(map(line_count, path.iterdir()))
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 24), b""))


def event_rows(path):
    sheets = openpyxl.load_workbook(path, read_only=True)
    return next(sheet for sheet in sheets if sheet.title.lower() == "events").max_row - 1


def utdf_volume(path):
    rows = (line.split(",") for line in path.read_text().splitlines() if line[:1].isdigit())
    return sum(int(cell) for row in rows for cell in row[3:] if cell.isdigit())


# A file's name; its options; what to read from it; what that is for each track.
EXPORTS = {
    "Tracks as CSV": ("tracks.csv", (), lambda path: line_count(path) - 1, PER_TRACK),
    "Tracks as MOT, on every frame": ("mot", (), line_count, (PER_TRACK - 1) * GAP + 1),
    "Turning counts as CSV": (
        "counts.csv",
        ("--every", "15min"),
        lambda p: summed("count")(csv.read_csv(p)),
        1,
    ),
    "Turning counts as UTDF": ("counts.utdf", ("--every", "15min"), utdf_volume, 1),
    "The study as Excel": ("study.xlsx", ("--every", "15min"), event_rows, 2),
}


@pytest.mark.parametrize("label", EXPORTS)
def test_export(record, runs, tmp_path, label):
    name, options, answer, each = EXPORTS[label]

    def measure(tracks):
        (folder := tmp_path / "exported").mkdir()
        scene = with_scene(tracks) if options else ()
        process = run_otif("export", tracks.path, "-o", folder / name, *options, *scene)
        found = exactly(answer(folder / name), each * len(tracks))
        shutil.rmtree(folder)
        return {"process_s": process.wall_s, "gb": process.peak_gb, "answer": found}

    record("exports", label, **flat(by_size(runs, measure)))


def test_import_and_evaluate(record, tmp_path):
    """A quarter of an hour, with a box on every frame, scored against itself."""
    made_run(tmp_path, 1).export(text := tmp_path / "tracks.txt", "mot")
    process = run_otif(
        "import", text, "--fps", FPS, "--size", "1000x1000", "-o", run := tmp_path / "imported"
    )
    figures = {"boxes": line_count(text), "process_s": process.wall_s, "gb": process.peak_gb}
    record("imports", "`otif import`", **figures, answer=exactly(len(otif.open(run)), PER_FILE))
    process = run_otif("evaluate", run, "--truth", text, "--format", "csv")
    figures |= {"process_s": process.wall_s, "gb": process.peak_gb}
    idf1 = csv.read_csv(io.BytesIO(process.printed.encode()))["idf1"][0].as_py()
    record("imports", "`otif evaluate`", **figures, answer=exactly(idf1, 1))
