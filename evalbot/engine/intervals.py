"""How far a metric moved between two sides, and how far noise alone would move it.

Each case is compared with itself, so that an easy case is never weighed against a hard one.
"""

import math
import random
from collections.abc import Sequence
from statistics import NormalDist, fmean, pstdev
from typing import Any, NamedTuple

from evalbot.checks.metrics import Metric

# Two-sided, for one metric.
LEVEL = 0.01
_RESAMPLES = 200
# Sums of floats differ in their last digits.
_ROUNDING = 1e-9


class Pair(NamedTuple):
    """What the samples of one case gave. Neither side is empty."""

    base: Sequence[Any]
    head: Sequence[Any]
    # Luck had no part in any difference.
    is_exact: bool = False


class Shift(NamedTuple):
    base: float
    head: float
    # The standard error of the change.
    error: float
    # Half of what one sample can add to the change, since few samples make no smooth curve.
    grain: float = 0

    @property
    def change(self) -> float:
        return self.head - self.base if is_above(*sorted(self[:2], reverse=True)) else 0

    def interval(self, level: float = LEVEL) -> tuple[float, float]:
        reach = NormalDist().inv_cdf(1 - level / 2) * self.error + self.grain
        return self.change - reach, self.change + reach


def is_above(value: float, limit: float) -> bool:
    return value > limit and not math.isclose(value, limit, rel_tol=_ROUNDING, abs_tol=1e-12)


def value_of(metric: Metric, cases: Sequence[Sequence[Any]]) -> float:
    """In a mean, a case with more samples counts no more than another."""
    if metric.is_a_mean:
        return fmean(sum(case) / len(case) for case in cases)
    return metric.value([observed for case in cases for observed in case])


def shift_of(metric: Metric, pairs: Sequence[Pair]) -> Shift:
    base = value_of(metric, [pair.base for pair in pairs])
    head = value_of(metric, [pair.head for pair in pairs])
    noisy = [pair for pair in pairs if metric.is_timed or not pair.is_exact]
    if not noisy:
        return Shift(base, head, 0)
    if not metric.is_a_mean:
        return Shift(base, head, _resampled_error(metric, pairs, head - base))
    variance = grain = 0.0
    for pair in noisy:
        # Of the case's difference, if its samples were dealt to the two sides at random.
        values, weight = [*pair.base, *pair.head], 1 / len(pair.base) + 1 / len(pair.head)
        if spread := max(values) - min(values):
            mean = sum(values) / len(values)
            variance += weight * sum((value - mean) ** 2 for value in values) / (len(values) - 1)
            grain = max(grain, weight * spread / 2)
    return Shift(base, head, math.sqrt(variance) / len(pairs), grain / len(pairs))


def _resampled_error(metric: Metric, pairs: Sequence[Pair], change: float) -> float:
    """By a paired bootstrap. That is too sure of few samples, so a sign test sets the least."""
    samples = [both for pair in pairs for both in zip(pair.base, pair.head, strict=False)]
    chance, changes = random.Random(0), []
    for _ in range(_RESAMPLES):
        base, head = zip(*chance.choices(samples, k=len(samples)), strict=True)
        changes.append(metric.value(head) - metric.value(base))
    differing = sum(base != head for base, head in samples)
    return max(pstdev(changes), abs(change) / math.sqrt(differing or 1))
