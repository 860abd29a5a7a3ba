"""From wall clocks, which skip an hour in spring and repeat one in autumn, to times that only run forward."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache
from itertools import groupby, pairwise
from zoneinfo import ZoneInfo, available_timezones

from otif.pipeline.recordings import Recording, by_clock
from otif.records.errors import UsageError

log = logging.getLogger(__name__)

_HOUR_S = 3600.0
# A time that was noted with a file tells the two passes of an hour apart if it is this near to one of them.
_WITNESS_S = 600.0


def fixed_in(clock: datetime, zone: tzinfo, fold: int = 0) -> datetime:
    """As the zone's clocks show it, with the offset of that moment, so that differences are true."""
    local = clock.astimezone(zone) if clock.tzinfo else clock.replace(tzinfo=zone, fold=fold)
    return local.replace(tzinfo=timezone(local.utcoffset() or timedelta()), fold=0)


def in_true_order(recordings: list[Recording], zone: tzinfo | None) -> list[Recording]:
    """One camera's recordings. Their clocks all have an offset from UTC, or none has."""
    ordered = by_clock(recordings)
    if zone is None:
        _check_clocks_do_not_change(ordered)
        return ordered
    placed: list[Recording] = []
    for repeated_on, group in groupby(ordered, lambda recording: _repeated_on(recording, zone)):
        if repeated_on:
            later = ordered[len(placed) + len(twice := list(group)) :]
            after = _at(later[0], zone) if later else None
            placed += _two_passes(placed[-1] if placed else None, twice, after, zone)
        else:
            placed += (_at(recording, zone) for recording in group)
    return by_clock(placed)


def _at(recording: Recording, zone: tzinfo, fold: int = 0) -> Recording:
    assert recording.clock is not None
    return replace(recording, clock=fixed_in(recording.clock, zone, fold))


def _repeated_on(recording: Recording, zone: tzinfo) -> object:
    """The day, if the zone's clocks showed its time twice."""
    clock = recording.clock
    assert clock is not None
    first, second = (fixed_in(clock, zone, fold) for fold in (0, 1))
    if second < first:
        raise UsageError(
            f"{recording.name} starts at {clock:%H:%M}, which clocks in {zone} skipped that night; "
            "if the recorder keeps one time all year, name a zone that does, such as UTC or Etc/GMT-1."
        )
    return clock.date() if second > first else None


def _two_passes(
    before: Recording | None, twice: list[Recording], after: Recording | None, zone: tzinfo
) -> list[Recording]:
    """Places files that start in a repeated hour. None is taken for an overlap, unless it is a copy."""
    options = [(_at(recording, zone, 0), _at(recording, zone, 1)) for recording in twice]
    if witnessed := _witnessed(before, options, after):
        return witnessed

    # A file belongs to the first pass unless that has one at its time already.
    unbroken: list[list[tuple[Recording, Recording]]] = []
    second: list[Recording] = []
    for number, (early, late) in enumerate(options):
        rivals = (other for other, _ in options[max(number - 1, 0) : number + 2] if other is not early)
        if any(_start_together(early, other) for other in rivals):
            early, late = replace(early, sure=False), replace(late, sure=False)
        last = unbroken[-1][-1][0] if unbroken else before
        if last and last.overlaps(early) and not last.is_copy_of(early):
            second.append(late)
        elif unbroken and last and (_abut(last, early) or last.is_copy_of(early)):
            unbroken[-1].append((early, late))
        else:
            unbroken.append([(early, late)])
    placed = list(second)
    for stretch in unbroken:  # One that meets a neighbour only in the second pass belongs there.
        ends = [other[-1][0] for other in unbroken if other is not stretch]
        stays = second or (before and _abut(before, stretch[0][0]))
        meets = any(_abut(end, stretch[0][1]) for end in ends) or (after and _abut(stretch[-1][1], after))
        placed += (late if meets and not stays else early for early, late in stretch)
    placed = by_clock(placed)
    chain = [recording for recording in (before, *placed, after) if recording]
    if not all(later.sure and _abut(earlier, later) for earlier, later in pairwise(chain)):
        log.warning(
            "Clocks in %s repeated an hour around %s. Each of its files counts, but some may lie an hour off.",
            zone,
            twice[0].name,
        )
    return placed


def _abut(earlier: Recording, later: Recording) -> bool:
    return abs(earlier.pause_s(later)) <= earlier.slack_s()


def _start_together(one: Recording, other: Recording) -> bool:
    return abs(one.pause_s(other) + one.clip.file_s) <= 2 * one.slack_s() and not one.is_copy_of(other)


def _witnessed(
    before: Recording | None, options: list[tuple[Recording, Recording]], after: Recording | None
) -> list[Recording] | None:
    """Places the files by their modification times, or their containers' times, if either can be trusted.

    Such a time may be that of a copy, or follow the wall clock. But if it is off by as much before the hour as
    after it, it ran evenly in between. With no file on one side, only a modification time that is right counts.
    """
    witnesses: list[tuple[Callable[[Recording], float], float]] = [(_modified_lead_s, 0.0)]
    if before and after:
        witnesses = [
            (lead_s, lead_s(before))
            for lead_s in (_modified_lead_s, _created_lead_s)
            if abs(lead_s(before) - lead_s(after)) < _WITNESS_S
        ]
    for lead_s, usual_s in witnesses:
        placed = by_clock(
            [one for pair in options for one in pair if abs(lead_s(one) - usual_s) < _WITNESS_S]
        )
        overlaps = (a.overlaps(b) and not a.is_copy_of(b) for a, b in pairwise(placed))
        if len(placed) == len(options) and not any(overlaps):
            return placed
    return None


def _modified_lead_s(recording: Recording) -> float:
    assert recording.clock is not None
    return recording.clip.video.modified_s - recording.clock.timestamp() - recording.clip.file_s


def _created_lead_s(recording: Recording) -> float:
    assert recording.clock is not None
    created = recording.clip.video.created
    return (created - recording.clock).total_seconds() if created else math.nan


def _check_clocks_do_not_change(ordered: list[Recording]) -> None:
    for earlier, later in pairwise(ordered):
        if earlier.overlaps(later) and not earlier.is_copy_of(later) and -1 in _clock_changes(earlier, later):
            raise UsageError(
                f"{earlier.name} and {later.name} overlap in a night when some clocks go back, so they may be "
                "different hours; name the recorder's zone with --timezone, or UTC if its clock never changes."
            )
        if abs(earlier.pause_s(later) - _HOUR_S) <= earlier.slack_s() and 1 in _clock_changes(earlier, later):
            log.warning(
                "The hour before %s counts as missing. If clocks went forward then, give --timezone.",
                later.name,
            )


def _clock_changes(earlier: Recording, later: Recording) -> set[int]:
    """Holds 1 if some zone's clocks go forward between the two starts, and -1 if some go back."""
    first, last = earlier.clock, later.clock
    assert first is not None
    assert last is not None
    if first.tzinfo or (6 <= first.hour <= last.hour < 22 and first.date() == last.date()):
        return set()  # No zone changes by day, and loading them all takes a while.
    true_lengths = {fixed_in(last, zone, 1) - fixed_in(first, zone, 0) for zone in _zones()}
    return {1 if length < last - first else -1 for length in true_lengths - {last - first}}


@cache
def _zones() -> list[ZoneInfo]:
    return [ZoneInfo(name) for name in sorted(available_timezones())]
