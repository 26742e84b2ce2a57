"""What `show` and `diff` say of runs. Many small values are dataclasses, which are lighter."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Literal, get_args

from pydantic import Field

from evalbot.results import Outcome, Result, Score, Time, Totals, Usage

Metric = Literal[
    "turns",
    "input_tokens",
    "cached_tokens",
    "cache_write_tokens",
    "output_tokens",
    "cost_usd",
    "seconds",
]
METRICS: tuple[Metric, ...] = get_args(Metric)


@dataclass(frozen=True, slots=True)
class Passes:
    passed: int
    failed: int
    error: int
    # Of all three, so that an error never raises it. None without samples.
    rate: float | None

    @property
    def taken(self) -> int:
        return self.passed + self.failed + self.error


@dataclass(frozen=True, slots=True)
class Spread:
    median: float
    min: float
    max: float


@dataclass(frozen=True, slots=True)
class Average:
    """The average of one score. `true` counts as 1; categories are counted instead."""

    count: int
    mean: float | None
    categories: dict[str, int]
    sources: list[str]


@dataclass(frozen=True, slots=True)
class MetricChange:
    """Per sample. A side is None where it is unknown, as a model's price may be."""

    before: Spread | None
    after: Spread | None
    # Of the medians.
    delta: float | None
    # Only in the total.
    p_value: float | None = None


@dataclass(frozen=True, slots=True)
class ScoreChange:
    before: Average | None
    after: Average | None
    delta: float | None
    p_value: float | None = None


class Changes(Result):
    before: Passes
    after: Passes
    # Of the pass rates.
    delta: float
    # The chance of such a difference in passes, if the runs were alike.
    p_value: float
    scores: dict[str, ScoreChange]
    metrics: dict[Metric, MetricChange]


class CaseChanges(Changes):
    # An eval's key; for recorded runs, their workflow.
    key: str
    # The command that shows a pair of samples that ended differently.
    trace_diff: str | None = None


class RunFacts(Result):
    id: str
    kind: Literal["recorded", "report"]
    created: Time
    # The command that made it, or the file that it came from.
    source: str
    label: str | None = None
    commit: str | None = None
    # A report's gate, or how a recorded run ended.
    status: str | None = None
    models: list[str] = Field(default_factory=list)
    # Of a report, with what it paid.
    totals: Totals | None = None


class Comparison(Result):
    before: RunFacts
    after: RunFacts
    # Of `after`, by its passes. `unknown`: no case was judged in both runs.
    verdict: Literal["better", "worse", "noise", "same", "unknown"]
    # False where no model had a hand in either run, so that any difference is real.
    noisy: bool
    # Over the cases that both runs replayed, which `cases` lists with the most changed first.
    total: Changes
    cases: list[CaseChanges]
    only_before: list[str]
    only_after: list[str]
    notes: list[str]


def passes_of(outcomes: Iterable[Outcome]) -> Passes:
    counts = Counter(outcomes)
    passed, failed, error = counts["passed"], counts["failed"], counts["error"]
    return Passes(
        passed, failed, error, passed / taken if (taken := passed + failed + error) else None
    )


def values_of(metric: Metric, usages: Iterable[Usage]) -> list[float]:
    """The metric of each usage. Empty if any is unknown."""
    values = [getattr(usage, metric) for usage in usages]
    return [] if None in values else values


def spread_of(values: Sequence[float]) -> Spread | None:
    return Spread(median(values), min(values), max(values)) if values else None


def by_name(scores: Iterable[Score]) -> dict[str, list[Score]]:
    named: dict[str, list[Score]] = {}
    for score in scores:
        named.setdefault(score.name, []).append(score)
    return named


def numbers_in(scores: Iterable[Score]) -> list[float]:
    return [float(score.value) for score in scores if not isinstance(score.value, str)]


def average_of(scores: Sequence[Score]) -> Average:
    numbers = numbers_in(scores)
    categories = Counter(score.value for score in scores if isinstance(score.value, str))
    sources = sorted({score.source for score in scores})
    mean = round(fmean(numbers), 12) if numbers else None
    return Average(len(scores), mean, dict(categories.most_common()), list(sources))


def averages(scores: Iterable[Score]) -> dict[str, Average]:
    return {name: average_of(named) for name, named in by_name(scores).items()}
