"""The outcome of matching what was found with what is true."""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Tally:
    """Add tallies to pool them: `sum(tallies, Tally())`. With nothing to get wrong, each ratio is 1."""

    matched: float = 0
    extra: float = 0
    missed: float = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(self.matched + other.matched, self.extra + other.extra, self.missed + other.missed)

    @property
    def precision(self) -> float:
        return self._matched_against(self.extra)

    @property
    def recall(self) -> float:
        return self._matched_against(self.missed)

    @property
    def f1(self) -> float:
        return self._matched_against((self.extra + self.missed) / 2)

    @property
    def weight(self) -> float:
        """What F1 is a share of."""
        return self.matched + (self.extra + self.missed) / 2

    def _matched_against(self, wrong: float) -> float:
        return self.matched / (self.matched + wrong) if wrong else 1.0
