"""What counts of passes say about two sides. `benchmarks/noise.py` measures these rules."""

import functools
from math import comb
from typing import Literal, NamedTuple

# Looking after every pair of samples needs a stricter level than the one last look.
_SHARE_OF_AN_EARLY_LOOK = 0.25
# Where sampling is cut short, the other answer is an error, so this level makes nothing red.
CUT_SHORT_LEVEL = 0.02

# Sampling stops once the counts are twice as likely from noise as from a drop worth catching.
# These only save samples: what blocks is decided by the levels.
_DROPS = ((0.99, 0.3), (0.9, 0.1), (0.7, 0.02), (0.5, 0.02))
_STEADY_RATES = (0.95, 0.9, 0.8, 0.7, 0.5, 0.02)
_ODDS_TO_GO_ON = 0.5
# Few evals can afford to look for smaller drops, and for longer.
_DROPS_OF_FEW = ((0.99, 0.5), (0.9, 0.3), (0.7, 0.02))
_ODDS_TO_GO_ON_FOR_FEW = 0.15

# Without a base: how far failures or passes must lead to call the majority early.
_FAILURES_LEAD, _PASSES_LEAD = 4, 2

Weight = Literal["worse", "open", "no worse"]


class Effort(NamedTuple):
    """How hard one eval is looked at."""

    # The chance of a false alarm that it may take, alone and in the pool of its step.
    level: float = 0.002
    pooled_level: float = 0.005
    # How many samples of the head have to pass before it has passed.
    first_samples: int = 1


USUAL = Effort()


@functools.cache
def fisher(head_passed: int, base_passed: int, taken: int) -> float:
    """One-sided: the chance of so few passes on the head, if the sides were alike."""
    passed = head_passed + base_passed
    ways = sum(comb(taken, k) * comb(taken, passed - k) for k in range(head_passed + 1))
    return ways / comb(2 * taken, passed)


@functools.cache
def weigh(
    head_passed: int, base_passed: int, taken: int, most: int, effort: Effort = USUAL
) -> Weight:
    # However many evals share the level, always against never has to block.
    last = max(effort.level, fisher(0, most, most))
    level = last if taken >= most else last * _SHARE_OF_AN_EARLY_LOOK
    if fisher(head_passed, base_passed, taken) <= level:
        return "worse"
    if taken >= most or fisher(head_passed, base_passed + most - taken, most) > last:
        return "no worse"

    def likelihood(base_rate: float, head_rate: float) -> float:
        on_base = base_rate**base_passed * (1 - base_rate) ** (taken - base_passed)
        return on_base * head_rate**head_passed * (1 - head_rate) ** (taken - head_passed)

    drops = _DROPS_OF_FEW if effort.first_samples > 1 else _DROPS
    odds = _ODDS_TO_GO_ON_FOR_FEW if effort.first_samples > 1 else _ODDS_TO_GO_ON
    drop = sum(likelihood(*rates) for rates in drops) / len(drops)
    noise = sum(likelihood(rate, rate) for rate in _STEADY_RATES) / len(_STEADY_RATES)
    return "open" if drop >= odds * noise else "no worse"


def is_clear_so_far(head_passed: int, base_passed: int, taken: int) -> bool:
    """Whether the head is worse, where no more samples can be had."""
    return fisher(head_passed, base_passed, taken) <= CUT_SHORT_LEVEL


def mostly_fails(passed: int, taken: int, most: int) -> bool | None:
    """Whether these samples mostly fail. None while more samples are needed."""
    lead = taken - 2 * passed
    if taken >= most or not -_PASSES_LEAD < lead < _FAILURES_LEAD:
        return lead > 0
    return None
