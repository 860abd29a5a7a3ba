"""Writes a scene over the file that it came from, and keeps the comments and layout of what did not change."""

import json
import re
from pathlib import Path
from typing import Any

import tomlkit

from otif.records.scene import Scene
from otif.store.files import replacing

LISTS = ("lines", "crosswalks", "zones", "ignored", "movements", "ground")
_TABLE = re.compile(r"""(?:^[ \t]*#.*\n)*^[ \t]*\[\[?[ \t]*["']?([A-Za-z]\w*)""", re.MULTILINE)
"""The start of a table, with the comments right above it."""


def update_scene_file(path: Path, scene: Scene, heading: str = "") -> None:
    """Sets the lists and the plain values. `heading` opens a new file."""
    old, data = (Scene.load(path), path.read_bytes()) if path.exists() else (Scene(), heading.encode())
    text = data.decode(json.detect_encoding(data))
    top, blocks = _split("\n".join(re.split(r"\r\n?|\n", text)))
    before, after = (each.model_dump(mode="json", exclude_none=True) for each in (old, scene))
    for key in Scene.model_fields:
        if before.get(key) == after.get(key):
            continue
        if key not in LISTS:
            _assign(top, {key: before.get(key)}, {key: after.get(key)})
            continue
        top.pop(key, None)  # A list that was written inline.
        blocks = _with_entries(blocks, key, before[key], after[key])
    if any(key == "movements" for key, _ in blocks) or not scene.movements:
        top.pop("arms", None)
        blocks = [block for block in blocks if block[0] != "arms"]
    parts = (part.strip("\n") for part in (top.as_string(), *(block for _, block in blocks)))
    with replacing(path) as partial:
        partial.write_text(
            "\n\n".join(filter(None, parts)) + "\n", "utf-8", newline="\r\n" if "\r\n" in text else "\n"
        )


def _split(text: str) -> tuple[tomlkit.TOMLDocument, list[tuple[str, str]]]:
    """What stands above the first table, and each table's key and text."""
    tables = list(_TABLE.finditer(text))
    edges = [*(table.start() for table in tables), len(text)]
    if tables and not edges[0]:  # Comments that open the file are about all of it.
        edges[0] = tables[0][0].rfind("\n") + 1
    blocks = [(table[1], text[edges[i] : edges[i + 1]]) for i, table in enumerate(tables)]
    return tomlkit.parse(text[: edges[0]]), blocks


def _with_entries(
    blocks: list[tuple[str, str]], key: str, old: list[dict], new: list[dict]
) -> list[tuple[str, str]]:
    places = [place for place, block in enumerate(blocks) if block[0] == key]
    unused = dict(zip(places, old, strict=False))
    written = []
    for entry in new:
        # An entry is known by its name, or, when that has changed, by all else that it says.
        likeness = {
            place: _likeness(was, entry) for place, was in unused.items() if was == entry or was not in new
        }
        place = max(likeness, key=likeness.__getitem__, default=-1)
        was, text = (unused.pop(place), blocks[place][1]) if likeness.get(place) else ({}, f"[[{key}]]\n")
        document: Any = tomlkit.parse(text.rstrip("\n") + "\n")
        _assign(document[key][0], was, entry)
        written.append((key, document.as_string()))
    at = places[0] if places else len(blocks)
    return [*blocks[:at], *written, *(block for block in blocks[at:] if block[0] != key)]


def _likeness(was: dict, entry: dict) -> int:
    same = {key for key in entry if was.get(key) == entry[key]} - {"approach", "turn"}
    return len(same) + 2 * ("name" in same)


def _assign(table: Any, was: dict, now: dict) -> None:
    for key in {**was, **now}:
        if now.get(key) is None:
            table.pop(key, None)
        elif was.get(key) != now[key]:
            table[key] = now[key]
