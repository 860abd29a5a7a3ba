"""Reads the JSON at the head of a stored format."""

import json

from otif.records.errors import OtifError
from otif.records.record import Record


def parse_stored[Stored: Record](kind: type[Stored], text: bytes, path: object) -> Stored:
    """Raises ValueError if the text is not of this kind, which has the fields `format` and `version`."""
    stored = json.loads(text)
    name, version = kind.model_fields["format"].default, kind.model_fields["version"].default
    if not isinstance(stored, dict) or stored.get("format") != name:
        raise ValueError("it is of another format")
    if isinstance(stored.get("version"), int) and stored["version"] > version:
        raise OtifError(
            f"{path} was written by a newer otif (format version {stored['version']}); upgrade to read it."
        )
    return kind.model_validate(stored)
