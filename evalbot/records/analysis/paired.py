"""Whether two runs of the same cases differ by more than chance.

A permutation test within each case, so that an easy case is never weighed against a hard one. With
one sample a side it is McNemar's exact test; with one case, Fisher's.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

LEVEL = 0.05
# From here the exact sum is slow, and the normal curve is as good.
_NORMAL_VARIANCE = 100
_NEGLIGIBLE = 1e-18

Pair = tuple[Sequence[float], Sequence[float]]


class Shift(NamedTuple):
    # Above zero where the second run's values are the higher ones.
    lead: float
    # Two-sided.
    p_value: float


class _Table(NamedTuple):
    """Of one case: its samples on both sides, the high ones, the second run's, and those both."""

    samples: int
    high: int
    second: int
    high_in_second: int


def shift(cases: Iterable[Pair]) -> Shift:
    """Tests whether the values have moved between two runs.

    Each case is its values in the first run and in the second. A pass is 1, a failure 0.
    """
    tables = [table for pair in cases if (table := _table(*pair))]
    expected = sum(t.high * t.second / t.samples for t in tables)
    lead = sum(t.high_in_second for t in tables) - expected
    variance = sum(map(_variance, tables))
    if variance > _NORMAL_VARIANCE:
        return Shift(lead, math.erfc(max(abs(lead) - 0.5, 0) / math.sqrt(2 * variance)))
    chances = {0: 1.0}
    for table in tables:
        chances = _with_case(chances, table)
    as_far = (p for total, p in chances.items() if abs(total - expected) >= abs(lead) - 1e-9)
    return Shift(lead, min(1.0, sum(as_far)))


def _table(first: Sequence[float], second: Sequence[float]) -> _Table | None:
    """Splits at the case's median. None where the case cannot tell the runs apart."""
    values = [*first, *second]
    if not (first and second) or min(values) == max(values):
        return None
    middle = median(values)
    lowest_high = min((value for value in values if value > middle), default=middle)
    high = [value >= lowest_high for value in values]
    return _Table(len(values), sum(high), len(second), sum(high[len(first) :]))


def _variance(t: _Table) -> float:
    ways = t.high * (t.samples - t.high) * t.second * (t.samples - t.second)
    return ways / (t.samples**2 * (t.samples - 1))


def _with_case(chances: dict[int, float], t: _Table) -> dict[int, float]:
    """The chance of each total of high samples in the second run, with one more case."""
    summed: dict[int, float] = defaultdict(float)
    ways, low = math.comb(t.samples, t.second), t.samples - t.high
    for high in range(max(0, t.second - low), min(t.high, t.second) + 1):
        chance = math.comb(t.high, high) * math.comb(low, t.second - high) / ways
        for total, so_far in chances.items():
            summed[total + high] += so_far * chance
    return {total: chance for total, chance in summed.items() if chance > _NEGLIGIBLE}
