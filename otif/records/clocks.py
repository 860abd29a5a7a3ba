"""Times of day, as people give them."""

from datetime import datetime

from otif.records.errors import UsageError


def as_clock(start: datetime | str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(start.strip()) if isinstance(start, str) else start
    except ValueError:
        raise UsageError(f"A start time is written like 2025-03-30T07:00:00, not {start!r}.") from None
