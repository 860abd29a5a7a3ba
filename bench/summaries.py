"""The parts of the docs that draw on several benchmarks. Each is empty until there is something to say."""

from bench.markdown import filled, grid
from bench.results import rows_of
from bench.tables import TABLES
from bench.targets import is_missed, value_of


def _rows(results: dict, table: str) -> list[dict]:
    result = results.get(TABLES[table].benchmark)
    return rows_of(result, table) if result else []


def _extent(rows: list[dict], key: str, spec: str) -> str:
    values = [value_of(row[key]) for row in rows]
    return " to ".join(dict.fromkeys(format(end(values), spec) for end in (min, max)))


def _without_a_plan(results: dict) -> dict | None:
    return next((row for row in _rows(results, "no-plan") if "of_hand_tuned" in row), None)


def summary(results: dict) -> str:
    """For the README."""
    if not (hours := _rows(results, "hours")):
        return ""
    lines = [
        f"- With a plan from DETR, {filled('{video_s:duration}', hours[0])} of 720p or 540p traffic takes "
        f"{_extent(hours, 'otif_s', '.0f')} s: "
        f"{_extent(hours, 'of_ffmpeg', '.2f')} of the time that ffmpeg takes just to decode it, with crossing F1 of "
        f"{_extent(hours, 'f1', '.3f')}. Tuning takes {_extent(hours, 'tuning_s', '.0f')} s, two at once. "
        f"The method was developed on these clips. The machine is {results['headline']['machine']}."
    ]
    if detectors := _rows(results, "detectors"):
        peer, default = detectors[:2]
        lines.append(
            filled(
                "- With no plan, D-FINE-S scores crossing F1 {f1:.3f} and HOTA {hota:.1f} against labels",
                default,
            )
            + filled("; YOLO11n with ByteTrack scores {f1:.3f} and {hota:.1f}, ", peer)
            + f"in {1 / default['of_peer']:.2f} of the CPU time."
        )
    if total := _without_a_plan(results):
        lines.append(
            f"- With no plan, DETR runs at {total['video_s'] / total['otif_s']:.1f} times real time, "
            f"with crossing F1 {value_of(total['otif_f1']):.3f} on six traffic clips."
        )
    if queries := _rows(results, "queries"):
        lines.append(
            f"- A query on {queries[0]['large_points'] / 1e6:.0f} million track points takes "
            f"{_extent(queries, 'large_python_s', '.1f')} s."
        )
    return "\n".join(
        [*lines, "- [Where otif loses, and the targets that it misses](docs/benchmarks.md#where-otif-loses)."]
    )


def losses(results: dict) -> str:
    lines = []
    if (total := _without_a_plan(results)) and total["of_hand_tuned"] > 1:
        lines.append(
            f"Without a plan, otif takes {total['of_hand_tuned']:.1f} times as long as a hand-tuned loop."
        )
    if slower := [
        filled("{label} ({of_ffmpeg:.1f} times)", row | {"of_ffmpeg": value_of(row["of_ffmpeg"])})
        for table in ("hours", "idle-hours", "sweep", "day")
        for row in _rows(results, table)
        if value_of(row["of_ffmpeg"]) > 1
    ]:
        lines.append(f"Extraction takes longer than ffmpeg's decoding on: {'; '.join(slower)}.")
    for name, table in TABLES.items():
        for header, template in table.columns.items():
            if missed := [
                f"{row['label']}: {filled(template, row)}"
                for row in _rows(results, name)
                if any(
                    is_missed(figure) and f"{{{key}:" in template.replace("}", ":")
                    for key, figure in row.items()
                )
            ]:
                lines.append(f"{header}, in `{table.benchmark}`. {'; '.join(missed)}.")
    lines += [
        f"In `{name}`, {problem}." for name, result in results.items() for problem in result["problems"]
    ]
    return "\n".join(f"- {line}" for line in lines) or "None of them." * bool(results)


def runs(results: dict) -> str:
    """Benchmarks that ran with the same libraries share a row."""
    alike: dict[tuple[str, str], list[str]] = {}
    for name, result in results.items():
        versions = ", ".join(f"{library} {version}" for library, version in result["versions"].items())
        alike.setdefault((result["machine"], versions), []).append(f"`{name}` ({result['minutes']:g})")
    rows = [[", ".join(names), *where] for where, names in alike.items()]
    return grid(["Benchmarks, with their minutes", "Machine", "Versions"], rows) if rows else ""


SUMMARIES = {"summary": summary, "losses": losses, "runs": runs}
