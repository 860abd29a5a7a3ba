"""Figures as Markdown. A missed target stands out wherever its figure is shown."""

from string import Formatter

from bench.results import rows_of
from bench.tables import TABLES
from bench.targets import is_missed, value_of


class _Figures(Formatter):
    def format_field(self, figure, spec):
        if is_missed(figure):
            value, limit = (self.format_field(figure[key], spec) for key in ("value", "limit"))
            return f"**{value}** (missed: {figure['bound']} {limit})"
        value = value_of(figure)
        if spec == "millions":
            return f"{value / 1e6:.2g}M"
        if spec == "duration":
            unit, unit_s = ("h", 3600) if value >= 3000 else ("min", 60) if value >= 120 else ("s", 1)
            return f"{value / unit_s:.0f} {unit}"
        return format(value, spec)


def filled(template: str, row: dict) -> str:
    """Empty if the row lacks a figure that the template names."""
    try:
        return _Figures().vformat(template, (), row)
    except KeyError:
        return ""


def grid(header, rows) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def table(name: str, result: dict) -> str:
    columns = TABLES[name].columns
    rows = [[filled(template, row) for template in columns.values()] for row in rows_of(result, name)]
    return f"{grid(list(columns), rows)}\n\n*{provenance(TABLES[name].benchmark, result)}*"


def provenance(benchmark: str, result: dict) -> str:
    options = result["options"].copy()
    notes = ["Plans were kept from another run"] * bool(options.pop("OTIF_BENCH_PLANS", None))
    command = " ".join([*(f"{name}={value}" for name, value in options.items()), "bench/run", benchmark])
    made = f"`{command}`, {result['date']}, commit {result['commit']}, on {result['machine']}"
    return ". ".join([made, *notes, *result["problems"]]) + "."
