"""Gathers each benchmark's figures as rows, fails it where one misses its target, and saves them."""

import time
from pathlib import Path

import pytest

from bench.results import save_result
from bench.targets import is_missed, value_of

_MISSED = "Targets missed: "
_STARTED_S = time.monotonic()


def pytest_addoption(parser):
    parser.addoption("--save-figures", type=Path, metavar="FILE", help="Write the figures there, as JSON.")


@pytest.fixture
def record(request):
    """`record(table, label, **figures)` adds a row. A figure may carry a target from `bench.targets`."""

    def add(table, label, **figures):
        request.node.user_properties.append(("row", {"table": table, "label": label, **figures}))

    return add


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A benchmark's `extra_info` is a row too, of the table that is named like its function."""
    try:
        yield
    finally:
        if (benchmark := item.funcargs.get("benchmark")) and benchmark.extra_info:
            item.user_properties.append(("row", _row_of(item, benchmark)))
    missed = [
        f"{row['label']}, {name} {figure}"
        for _, row in item.user_properties
        for name, figure in row.items()
        if is_missed(figure)
    ]
    if missed:
        pytest.fail(_MISSED + "; ".join(missed), pytrace=False)


def _row_of(item, benchmark):
    row = {"table": item.originalname.removeprefix("test_"), "label": ""}
    if hasattr(item, "callspec"):
        row |= {"label": item.callspec.id, **item.callspec.params}
    return row | benchmark.extra_info | {"median_s": benchmark.stats and benchmark.stats.stats.median}


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, exitstatus, config):
    reports = [
        report
        for kind in ("passed", "failed", "error", "skipped")
        for report in terminalreporter.getreports(kind)
    ]
    reports.sort(key=lambda report: getattr(report, "start", 0))
    rows = [row for report in reports for _, row in getattr(report, "user_properties", ())]
    terminalreporter.section("figures")
    for row in rows:
        terminalreporter.line(", ".join(f"{name}: {value_of(figure)}" for name, figure in row.items()))
    path = config.getoption("save_figures")
    # A run that was stopped, or had no footage, must not take the place of figures that were measured.
    if path and rows and exitstatus != pytest.ExitCode.INTERRUPTED:
        save_result(path, rows, list(filter(None, map(_problem, reports))), time.monotonic() - _STARTED_S)


def _problem(report):
    """Whole messages would carry this machine's paths into the docs."""
    name = report.nodeid.partition("::")[2]
    if report.skipped:
        return f"`{name}` was skipped"
    if report.passed or report.longreprtext.startswith(_MISSED):
        return None
    message = getattr(getattr(report.longrepr, "reprcrash", None), "message", "").partition("\n")[0]
    check = message.removeprefix("AssertionError: ")
    return f"`{name}` failed" + f" `{check}`" * (
        check.startswith("assert ") and "/" not in check.replace(" / ", "")
    )
