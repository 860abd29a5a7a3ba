"""The shell commands of an example, as the real command line reads them."""

import shlex
from dataclasses import dataclass
from itertools import groupby, takewhile
from pathlib import Path

import typer.main
from typer.testing import CliRunner

from otif.cli import app

OTIF = typer.main.get_command(app)


@dataclass(frozen=True)
class Command:
    environment: dict[str, str]
    program: str
    arguments: list[str]
    stdout_file: str | None

    def parse(self):
        """Raises if otif would refuse these arguments before it starts."""
        command, rest = subcommand(self.arguments)
        command.make_context("otif", rest)

    def run(self):
        assert self.program == "otif", f"{self.program} needs `<!-- not run: REASON -->` above its block"
        result = CliRunner().invoke(app, self.arguments, env=self.environment, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        if self.stdout_file:
            assert result.stdout
            Path(self.stdout_file).write_text(result.stdout, "utf-8")


def commands_in(script):
    for line in script.replace("\\\n", " ").splitlines():
        for is_joint, words in groupby(shlex.split(line, comments=True), "&&".__eq__):
            if not is_joint:
                yield _command(list(words))


def _command(words):
    settings = [word.split("=", 1) for word in takewhile(lambda word: "=" in word, words)]
    program, *arguments = words[len(settings) :]
    if arguments[-2:-1] == [">"]:
        return Command(dict(settings), Path(program).name, arguments[:-2], arguments[-1])
    return Command(dict(settings), Path(program).name, arguments, None)


def subcommand(arguments, command=OTIF):
    """The command that the first arguments name, and the other arguments."""
    if hasattr(command, "commands") and arguments and not arguments[0].startswith("-"):
        assert arguments[0] in command.commands, f"otif has no command {arguments[0]!r}"
        return subcommand(arguments[1:], command.commands[arguments[0]])
    return command, list(arguments)


def options_of(command):
    """With those of its subcommands."""
    own = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
    return own.union({"--help"}, *map(options_of, getattr(command, "commands", {}).values()))
