"""Reads a record that a person wrote as TOML, or says what is wrong and on which line."""

import json
import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from otif.records.errors import UsageError
from otif.records.record import Record, cause_of

Place = tuple[str | int, ...]


class FaultAt(ValueError):
    """Lets a check of a whole record point at one of its parts."""

    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(cause)
        self.place = place


def suggestion(word: str, choices: list[str]) -> str:
    by_lower = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), by_lower, 1)
    return f"; did you mean {by_lower[close[0]]!r}" if close else ""


def read_toml[Written: Record](kind: type[Written], path: Path, max_bytes: int) -> Written:
    def refusal(cause: str, line: int | None = None) -> UsageError:
        return UsageError(f"{path}{f', line {line}' if line else ''}: {cause.rstrip('.')}.")

    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise refusal(cause_of(error)) from None
    if len(data) > max_bytes:
        raise refusal(f"it is larger than the limit of {max_bytes // 1024} KiB")
    try:
        text = "\n".join(re.split(r"\r\n?|\n", data.decode(json.detect_encoding(data))))
        return kind.model_validate(tomllib.loads(text))
    except UnicodeDecodeError as error:
        raise refusal(
            "this is not UTF-8 text; save it as UTF-8", data.count(b"\n", 0, error.start) + 1
        ) from None
    except tomllib.TOMLDecodeError as error:
        raise refusal(*_syntax_fault(str(error), text)) from None
    except ValidationError as error:
        raise refusal(*_content_fault(kind, error, text)) from None
    except (RecursionError, ValueError):
        raise refusal("a value is too long or too deeply nested") from None


def _syntax_fault(message: str, text: str) -> tuple[str, int]:
    lines = text.rstrip().split("\n")
    found = re.search(r"at line (\d+)", message)
    number = min(int(found[1]), len(lines)) if found else len(lines)
    cause, line = message.partition(" (at ")[0], lines[number - 1].strip()
    hint = "; use straight quotes" if re.search("[\u2018-\u201e]", line) else ""
    hint += "; use plain spaces" * ("\xa0" in line)
    return f"not valid TOML ({cause[0].lower()}{cause[1:]}) in {line[:60]!r}{hint}", number


def _content_fault(kind: type[Record], error: ValidationError, text: str) -> tuple[str, int | None]:
    # A misspelt key also leaves one missing, and the spelling is what to mend.
    unknown = ("extra_forbidden", "unexpected_keyword_argument")
    fault: Any = min(error.errors(), key=lambda fault: fault["type"] not in unknown)
    place = fault["loc"] + getattr(fault.get("ctx", {}).get("error"), "place", ())
    key = next((part for part in reversed(place) if isinstance(part, str)), "")
    if fault["type"] in unknown:
        schema = kind.model_json_schema()
        tables = [schema] if len(place) == 1 else schema["$defs"].values()
        keys = sorted({name for table in tables for name in table.get("properties", ())})
        cause = f"unknown key {key!r}{suggestion(key, keys)}"
    elif fault["type"] == "value_error":
        cause = fault["msg"].removeprefix("Value error, ")
    elif fault["type"] == "missing":
        cause = f"{key!r} is missing" if key == place[-1] else f"{key!r} needs two numbers, as in [100, 120]"
    elif fault["type"] == "tuple_type" and len(place) == 1 and isinstance(fault["input"], dict):
        cause = f"write [[{key}]], with double brackets, above each entry"
    else:
        cause = f"{key}: {fault['msg'].replace('Tuple', 'List').replace('tuple', 'list')}"
    return cause, _line_of(place, text)


def _line_of(place: Place, text: str) -> int | None:
    """The line of the key at `place`, or else of its table. TOML parsers do not keep positions."""
    best, best_depth = None, 0
    table: Place = ()
    here: Place
    entries: dict[str, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if header := re.match(r"""\s*(\[\[?)\s*["']?([A-Za-z][^]"'.]*?)["']?\s*[].]""", line):
            entries[header[2]] = entries.get(header[2], -1) + 1
            here = table = (header[2], entries[header[2]]) if header[1] == "[[" else (header[2],)
        elif key := re.match(r"""\s*["']?([^#="']+?)["']?\s*=""", line):
            here = (*table, key[1])
        else:
            continue
        depth = min(len(here), len(place))
        if depth > best_depth and here[:depth] == place[:depth]:
            best, best_depth = number, depth
    return best
