"""The source archive, and the wheel that is built from it, away from the checkout."""

import csv
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import venv
import zipfile
from pathlib import Path, PurePosixPath

import pytest

pytestmark = pytest.mark.wheel

ROOT = Path(__file__).parents[1]
LITTER = ("footage/a.mp4", "tracks.csv", "otif/__pycache__/a.pyc", "otif/_core.old.so", "otif/.DS_Store")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def sources():
    if not (ROOT / ".git").exists():
        pytest.skip("needs a clone")
    return {name for name in run("git", "ls-files", cwd=ROOT).splitlines() if (ROOT / name).exists()}


@pytest.fixture(scope="module")
def dist(sources, tmp_path_factory):
    """Built from a copy of the checkout in which someone has worked."""
    checkout, dist = tmp_path_factory.mktemp("checkout"), tmp_path_factory.mktemp("dist")
    for name in (*sources, *LITTER):
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, checkout / name) if name in sources else (checkout / name).touch()
    run(sys.executable, "-m", "build", "--outdir", dist, checkout)
    shutil.rmtree(checkout)
    return dist


def test_the_archive_holds_the_sources_and_nothing_else(dist, sources):
    with tarfile.open(*dist.glob("*.tar.gz")) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert names - {"PKG-INFO"} == {name for name in sources if not name.startswith(".")}


def test_the_wheel_holds_the_package_its_recipes_and_its_core(dist, sources):
    with zipfile.ZipFile(*dist.glob("*.whl")) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name and not name.endswith("/")}
    assert names - {"otif/pixels.fatbin"} == {
        *(name for name in sources if PurePosixPath(name).is_relative_to("otif")),
        *(f"otif/{name}" for name in sources if PurePosixPath(name).is_relative_to("engines")),
        f"otif/_core{sysconfig.get_config_var('EXT_SUFFIX')}",
    }


def test_the_installed_wheel_counts_traffic(dist, tmp_path):
    venv.create(tmp_path / "venv")
    paths = sysconfig.get_paths("venv", {"base": tmp_path / "venv", "platbase": tmp_path / "venv"})
    python, otif = Path(paths["scripts"], "python"), Path(paths["scripts"], "otif")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", *dist.glob("*.whl"))
    # The dependencies are borrowed. A folder that is named in this way has its own import hooks left out.
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    away = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": ""}}
    homes = run(
        python, "-c", "import otif._core; print(otif.__file__, otif._core.__file__, sep='\\n')", **away
    )
    assert all(Path(home).is_relative_to(tmp_path) for home in homes.splitlines())

    run(otif, "demo", "-o", ".", **away)
    assert "Simulated junction" in (tmp_path / "simulated-report.html").read_text("utf-8")
    run(
        otif,
        "extract",
        "simulated-junction.mp4",
        "-o",
        "run",
        "--detector",
        "simulated-detector.onnx",
        **away,
    )
    counts = run(otif, "count", "run", "--line", "west=100,0,100,360", "--format", "csv", **away)
    assert sum(int(row["count"]) for row in csv.DictReader(counts.splitlines())) > 10
