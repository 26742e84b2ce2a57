"""Metrics: one number for all the cases of a dataset, on one side."""

import re
import statistics
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from evalbot.checks.classification import class_of
from evalbot.checks.confusion import Confusion, Guess, Rates, guesses_in
from evalbot.results import Outcome, Score, Usage
from evalbot.results.metrics import PASS_RATE, Limits, Stat, Unit


class Measured(Protocol):
    """One sample of one case, just taken or read from a report."""

    @property
    def outcome(self) -> Outcome: ...
    @property
    def usage(self) -> Usage: ...
    @property
    def scores(self) -> Sequence[Score]: ...


class Metric(ABC):
    unit: Unit = "score"
    higher_is_better = True
    # Whether it varies between replays even where no model has a hand in them.
    is_timed = False

    def __init__(self, name: str, limits: Limits) -> None:
        self.name, self.limits = name, limits

    @classmethod
    @abstractmethod
    def is_named(cls, name: str, samples: Sequence[Measured]) -> bool:
        """Whether this is the class for a key of `metrics`, given the head's samples."""

    @abstractmethod
    def observe(self, sample: Measured) -> Any | None:
        """What one sample adds, such as a number or a pair of labels. None if it has nothing."""

    @abstractmethod
    def value(self, observed: Sequence[Any]) -> float:
        """The metric over what some samples added; there is at least one."""

    def suits_a_slice(self, samples: Sequence[Measured]) -> bool:
        return True

    @property
    def is_a_mean(self) -> bool:
        """A mean of numbers has an exact variance. Any other value is resampled for one."""
        return False


def _p95(values: Sequence[float]) -> float:
    if len(values) == 1:
        return values[0]
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


_STATS: dict[Stat, Callable[[Sequence[float]], float]] = {
    "mean": statistics.fmean,
    "median": statistics.median,
    "p95": _p95,
}


class NumberMetric(Metric):
    """Each sample gives a number, and `stat` sums them up."""

    def value(self, observed: Sequence[float]) -> float:
        return _STATS[self.limits.stat](observed)

    @property
    def is_a_mean(self) -> bool:
        return self.limits.stat == "mean"


class PassRate(NumberMetric):
    unit = "share"

    @classmethod
    def is_named(cls, name: str, samples: Sequence[Measured]) -> bool:
        return name == PASS_RATE

    def observe(self, sample: Measured) -> float:
        return float(sample.outcome == "passed")


_USAGE: dict[str, Unit] = {
    "cost_usd": "usd",
    "tokens": "count",
    "turns": "count",
    "seconds": "seconds",
}


class UsageMetric(NumberMetric):
    """What one replay takes, without its judges, and as if no reply had been cached."""

    higher_is_better = False

    def __init__(self, name: str, limits: Limits) -> None:
        super().__init__(name, limits)
        self.unit, self.is_timed = _USAGE[name], name == "seconds"

    @classmethod
    def is_named(cls, name: str, samples: Sequence[Measured]) -> bool:
        return name in _USAGE

    def observe(self, sample: Measured) -> float | None:
        amount: float | None = getattr(sample.usage, self.name)
        return amount


class ClassMetric(Metric):
    """Of a `classified_as` check: `f1`, or `CHECK.f1`; and for one class, `f1:CLASS`."""

    unit = "share"
    _NAME = re.compile(rf"(?:(.+?)\.)?({'|'.join(Rates._fields)})(?::(.+))?")

    def __init__(self, name: str, limits: Limits) -> None:
        super().__init__(name, limits)
        parts = self._NAME.fullmatch(name)
        assert parts is not None
        self._check, self._rate, self._class = parts[1], parts[2], parts[3] and class_of(parts[3])

    @classmethod
    def is_named(cls, name: str, samples: Sequence[Measured]) -> bool:
        if not cls._NAME.fullmatch(name) or any(s.name == name for x in samples for s in x.scores):
            return False
        metric = cls(name, Limits())
        guesses = filter(None, map(metric.observe, samples))
        return any(metric._class in (None, expected) for expected, _ in guesses)

    def observe(self, sample: Measured) -> Guess | None:
        guesses = guesses_in(sample.scores)
        return guesses.get(self._check) if self._check else next(iter(guesses.values()), None)

    def suits_a_slice(self, samples: Sequence[Measured]) -> bool:
        """Among the cases of one class, nothing can be taken for it wrongly."""
        classes = {expected for expected, _ in filter(None, map(self.observe, samples))}
        return len(classes) > 1 and self._class in (None, *classes)

    def value(self, observed: Sequence[Guess]) -> float:
        confusion = Confusion(observed)
        rates = confusion.rates(self._class) if self._class else confusion.mean()
        return float(getattr(rates, self._rate))


class ScoreMetric(NumberMetric):
    """A named check, a judge's score, or one that the step gave itself."""

    def __init__(self, name: str, limits: Limits) -> None:
        super().__init__(name, limits)
        self.higher_is_better = not limits.wants_less
        # The scores that count as this one.
        self.names = {name}

    @classmethod
    def is_named(cls, name: str, samples: Sequence[Measured]) -> bool:
        return True

    def observe(self, sample: Measured) -> float | None:
        own = (score.value for score in sample.scores if score.name in self.names)
        numbers = [float(value) for value in own if not isinstance(value, str)]
        return statistics.fmean(numbers) if numbers else None


BUILT_IN = (PASS_RATE, *_USAGE)
# The first that knows a name has it.
METRICS: tuple[type[Metric], ...] = (PassRate, UsageMetric, ClassMetric, ScoreMetric)


def metric_named(name: str, limits: Limits, samples: Sequence[Measured] = ()) -> Metric:
    return next(kind for kind in METRICS if kind.is_named(name, samples))(name, limits)
