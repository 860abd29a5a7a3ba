"""Rewrites what stands between `<!-- bench: NAME -->` and `<!-- bench: end -->` in the docs.

A region whose benchmark has no results is left as it is.
"""

import re

from bench import ROOT
from bench.markdown import table
from bench.summaries import SUMMARIES
from bench.tables import TABLES

PAGES = [
    ROOT / name for name in ("README.md", "docs/benchmarks.md", "docs/tracking.md", "docs/refinement.md")
]
CHART = ROOT / "docs" / "speed-accuracy.svg"
REGION = re.compile(r"<!-- bench: (?P<name>[\w-]+) -->\n.*?<!-- bench: end -->", re.DOTALL)


def rewritten(page: str, results: dict) -> str:
    def region(found: re.Match) -> str:
        text = _text(found["name"], results)
        return f"<!-- bench: {found['name']} -->\n{text}\n<!-- bench: end -->" if text else found[0]

    return REGION.sub(region, page)


def _text(name: str, results: dict) -> str:
    if name == "chart":
        return f"![Speed against accuracy]({CHART.name})" if CHART.exists() else ""
    if name in SUMMARIES:
        return SUMMARIES[name](results)
    result = results.get(TABLES[name].benchmark)
    return table(name, result) if result else ""


def publish(results: dict) -> None:
    from bench.chart import speed_accuracy

    if chart := speed_accuracy(results):
        CHART.write_text(chart + "\n", "utf-8")
    for page in PAGES:
        page.write_text(rewritten(page.read_text("utf-8"), results), "utf-8")
