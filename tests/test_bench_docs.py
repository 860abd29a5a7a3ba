"""The docs show what the benchmarks saved."""

import pytest

from bench.publish import PAGES, REGION, rewritten
from bench.results import load_results
from bench.tables import TABLES
from bench.targets import at_most


def start_up(wall_s, problems=()):
    row = {"table": "start-up", "label": "Help", "wall_s": at_most(wall_s, 0.3)}
    where = {"date": "2025-01-02", "commit": "abc", "machine": "a laptop", "options": {}}
    return {"overheads": {**where, "problems": list(problems), "rows": [row]}}


def page_with(name, text="Earlier."):
    return f"Before.\n<!-- bench: {name} -->\n{text}\n<!-- bench: end -->\nAfter."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_matches_the_saved_figures(page):
    text = page.read_text("utf-8")
    assert rewritten(text, load_results()) == text, "run `bench/run --docs`"


def test_each_table_has_its_place():
    placed = {found["name"] for page in PAGES for found in REGION.finditer(page.read_text("utf-8"))}
    assert placed >= set(TABLES)


def test_a_table_is_rewritten_with_where_it_was_measured():
    table = "| Process | Seconds |\n| --- | --- |\n| Help | 0.20 |"
    note = "*`bench/run overheads`, 2025-01-02, commit abc, on a laptop.*"
    assert rewritten(page_with("start-up"), start_up(0.2)) == page_with("start-up", f"{table}\n\n{note}")


@pytest.mark.parametrize("name", ["start-up", "losses"])
def test_a_missed_target_and_a_failure_show(name):
    page = rewritten(page_with(name), start_up(0.5, ["`test_x` failed"]))
    assert "**0.50** (missed: at most 0.30)" in page
    assert "`test_x` failed" in page


@pytest.mark.parametrize("name", ["hours", "summary"])
def test_a_region_with_no_figures_is_left_alone(name):
    assert rewritten(page_with(name), start_up(0.2)) == page_with(name)
