"""The command that checks this machine."""

import typer

from otif.cli.output import show_table


def doctor() -> None:
    """Show what is installed. On a GPU, compare each stage with the CPU and time it."""
    import pyarrow as pa

    from otif.api.doctor import diagnose

    findings = diagnose()
    show_table(pa.Table.from_pylist([finding._asdict() for finding in findings]))
    if any(finding.status == "failed" for finding in findings):
        raise typer.Exit(1)


COMMANDS = (doctor,)
