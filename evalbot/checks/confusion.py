"""Precision, recall and F1, from how often each class was taken for each other one."""

from collections import Counter
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

from evalbot.results import Score

# The right class, and the one that was given, if any.
Guess = tuple[str, str | None]


class Rates(NamedTuple):
    precision: float
    recall: float
    f1: float


class Confusion:
    """An answer that is no case's class counts against recall, and is no class of its own."""

    def __init__(self, guesses: Iterable[Guess]) -> None:
        self.counts = Counter(guesses)
        self.expected: Counter[str] = Counter()
        self.given: Counter[str | None] = Counter()
        for (expected, given), count in self.counts.items():
            self.expected[expected] += count
            self.given[given] += count

    def rates(self, name: str) -> Rates:
        """Each is 0 where there is nothing to divide by."""
        hits, given, expected = self.counts[name, name], self.given[name], self.expected[name]
        return Rates(
            hits / (given or 1), hits / (expected or 1), 2 * hits / (given + expected or 1)
        )

    def mean(self) -> Rates:
        """Each class counts alike, however rare it is."""
        return Rates(*map(fmean, zip(*map(self.rates, self.expected), strict=True)))


def guesses_in(scores: Iterable[Score]) -> dict[str, Guess]:
    """By the name of the score."""
    return {s.name: (s.classes.expected, s.classes.actual) for s in scores if s.classes}
