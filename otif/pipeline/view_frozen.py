"""Joins one camera's still stretches across spans, and decides which were freezes."""

from otif.records.intervals import Interval
from otif.records.view import Still, ViewNotes

SHORTEST_S = 2.5
"""A slow camera, recorded at a higher rate, repeats its picture for less than this."""
LIFELESS_S = 8.0
"""A camera that shows one picture from first to last, for this long, was frozen."""
_FULL_GRAIN, _SOME_GRAIN = 0.5, 0.15
"""A camera with the first never repeats itself by chance. Drawn video stays below the second."""
_EXACT_S = 1.0
_JOIN_S = 2.0


class Freezes:
    def __init__(self) -> None:
        self.settled_s: list[Interval] = []
        self._open: Still | None = None
        """The last still stretch, while the next span may prolong it or tell more about it."""
        self._grain_before: float | None = None
        self._grain: float | None = None
        self._lived = self._finished = False

    @property
    def frozen_s(self) -> list[Interval]:
        return [*self.settled_s, *self._verdict(None, self._finished)]

    def add(self, notes: ViewNotes, offset_s: float) -> None:
        for still in notes.stills:
            still = still.but(from_s=still.from_s + offset_s, until_s=still.until_s + offset_s)
            last = self._open
            if last and last.end is still.start is None and still.from_s - last.until_s < _JOIN_S:
                self._open = last.but(
                    until_s=still.until_s,
                    exact_s=last.exact_s + still.exact_s,
                    fresh_keyframes=last.fresh_keyframes or still.fresh_keyframes,
                    end=still.end,
                )
                continue
            self._settle(notes.grain)
            self._open = still
            self._grain_before = self._grain if still.start is None or notes.grain is None else notes.grain
        last = self._open
        if not (last and last.end is None and notes.stills):
            self._settle(notes.grain)
        self._lived |= bool(notes.aims) and not any(s.start is s.end is None for s in notes.stills)
        self._grain = self._grain if notes.grain is None else notes.grain

    def finish(self) -> None:
        self._finished = True

    def _settle(self, grain_after: float | None) -> None:
        self.settled_s += self._verdict(grain_after, settled=True)
        self._open = None

    def _verdict(self, grain_after: float | None, settled: bool) -> list[Interval]:
        still = self._open
        if still is None or still.until_s - still.from_s < SHORTEST_S:
            return []
        repeats = still.exact_s >= _EXACT_S
        grain = min((share for share in (self._grain_before, grain_after) if share is not None), default=0)
        lost_grain = repeats and grain >= (_SOME_GRAIN if still.end == "sudden" else _FULL_GRAIN)
        halted = still.start in ("abrupt", "jump")
        cut = still.end == "jump" or (halted and still.end is None and settled)
        lifeless = self._finished and not (self._lived or still.fresh_keyframes) and repeats
        frozen = lost_grain or cut or (lifeless and still.until_s - still.from_s >= LIFELESS_S)
        return [(still.from_s, still.until_s)] if frozen else []
