"""A dataset as a whole: what its eval asks of it, and what was measured."""

from typing import Literal

from pydantic import Field

from evalbot.results.base import Result

PASS_RATE = "pass_rate"
# Any longer prompt takes more tokens, so only this share of the base's is worth a word.
LEAST_CHANGE_IN_USAGE = 0.1

Stat = Literal["mean", "median", "p95"]
MetricVerdict = Literal["better", "worse", "noise", "same", "unknown"]
Unit = Literal["share", "score", "usd", "count", "seconds"]


class Limits(Result):
    min: float | None = None
    max: float | None = None
    # An amount, or a share of the base's value such as "20%".
    max_drop: float | str | None = None
    max_rise: float | str | None = None
    stat: Stat = "mean"

    @property
    def blocks_when_worse(self) -> bool:
        """Without a limit, any change for the worse blocks that is more than noise."""
        return (self.min, self.max, self.max_drop, self.max_rise) == (None,) * 4

    @property
    def wants_less(self) -> bool:
        caps, floors = (self.max, self.max_rise), (self.min, self.max_drop)
        return caps != (None, None) and floors == (None, None)


def allowance(limit: float | str, base: float) -> float:
    """How far a `max_drop` or `max_rise` lets a value move from the base's."""
    return abs(base) * float(limit.removesuffix("%")) / 100 if isinstance(limit, str) else limit


class DatasetResult(Result):
    """An eval with `cases`. Their results are the report's `evals` with this id."""

    id: str
    file: str
    line: int = 1
    # How many were selected, in all shards together.
    cases: int
    # Empty where each case is gated alone: without `metrics`, or when only some were selected.
    metrics: dict[str, Limits] = Field(default_factory=dict)
    by: str | None = None


class MetricResult(Result):
    # An eval's id, or `workflow:step` for the evals of a step together.
    eval: str
    name: str
    base: float | None = None
    head: float | None = None
    # Of the head's value less the base's.
    interval: tuple[float, float] | None = None
    verdict: MetricVerdict = "unknown"
    blocks: bool = False
    # The limit that it breaks, or why it is in doubt.
    why: str | None = None
    # Whether `metrics` names it. Any other row is there because it changed.
    asked: bool = True
    stat: Stat = "mean"
    unit: Unit = "score"
    # The value of the `by` column; None for all cases.
    slice: str | None = None
    cases: int = 0
    # Of those: how many have no value on the head, and how many have one on both sides.
    unmeasured: int = 0
    paired: int = 0
    # For `pass_rate`, the cases that flipped.
    gained: list[str] = Field(default_factory=list)
    lost: list[str] = Field(default_factory=list)

    @property
    def is_slight(self) -> bool:
        if self.unit in ("share", "score") or self.base is None or self.head is None:
            return False
        return abs(self.head - self.base) < LEAST_CHANGE_IN_USAGE * self.base

    @property
    def is_a_concern(self) -> bool:
        return bool(self.why) or (self.verdict == "worse" and not self.is_slight)
