"""What an eval's `metrics` ask of its cases as a whole."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from evalbot.checks.metrics import BUILT_IN
from evalbot.results.metrics import PASS_RATE, Limits, Stat
from evalbot.spec.base import Name, Spec
from evalbot.spec.checks import Check, score_names
from evalbot.values import is_number

_RATE = re.compile(r"(?:.+?\.)?(?:precision|recall|f1|mrr|ndcg)(?:[:@].+)?")


def _change(value: Any) -> float | str:
    if is_number(value) and value >= 0:
        return float(value)
    if isinstance(value, str) and re.fullmatch(r"[0-9]+(\.[0-9]+)?\s?%", value):
        return value
    raise ValueError("must be an amount such as 0.05, or a share of the base's value such as 20%")


def _level(value: Any) -> Any:
    if isinstance(value, str) and value.endswith("%"):
        raise ValueError("must be a number: write 0.9 for 90%")
    return value


Change = Annotated[float | str, PlainValidator(_change, json_schema_input_type=float | str)]
Level = Annotated[float, BeforeValidator(_level)]


class MetricLimits(Spec):
    min: Level | None = Field(default=None, description="The least value that the head may have.")
    max: Level | None = Field(default=None, description="The most that it may have.")
    max_drop: Change | None = Field(
        default=None,
        description="How far it may fall below the base's: an amount, or a share such as `5%`.",
    )
    max_rise: Change | None = Field(
        default=None, description="How far it may rise above the base's, written the same way."
    )
    stat: Stat = Field(default="mean", description="How the cases' values are summed up.")

    @model_validator(mode="before")
    @classmethod
    def _is_a_mapping(cls, data: Any) -> Any:
        if is_number(data):
            raise ValueError(f"must say what the number is, as in `{{min: {data}}}`")
        return {} if data is None else data

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        return self


def _has_no_column(metrics: Any) -> Any:
    if isinstance(metrics, dict):
        own = (limits for limits in metrics.values() if isinstance(limits, dict))
        if isinstance(metrics.get("by"), str) or any("by" in limits for limits in own):
            raise ValueError("`by` goes beside `metrics`, and is not indented")
    return metrics


def _beyond_a_share(name: str, limits: MetricLimits) -> Iterator[str]:
    for key, value in limits.written().items():
        if is_number(value) and not 0 <= value <= 1:
            yield f"`{name}` is from 0 to 1, so its `{key}` cannot be {value:g}"


def out_of_range(metrics: dict[str, MetricLimits], checks: Sequence[Check]) -> Iterator[str]:
    """A `max_drop` of 5, meant as 5%, could never block. A step's own scores have any range."""
    has_rates = any(check.kind in ("classified_as", "retrieves") for check in checks)
    scores = set(score_names(checks)).difference(BUILT_IN)
    for name, limits in metrics.items():
        if name in scores or (has_rates and _RATE.fullmatch(name)):
            yield from _beyond_a_share(name, limits)


def _rate_is_a_share(metrics: dict[str, MetricLimits]) -> dict[str, MetricLimits]:
    rate = metrics.get(PASS_RATE, MetricLimits())
    if mistake := next(_beyond_a_share(PASS_RATE, rate), None):
        raise ValueError(mistake)
    if rate.min is None and rate.max_drop is None and (rate.max, rate.max_rise) != (None, None):
        raise ValueError(f"a lower `{PASS_RATE}` could never block: write `min` or `max_drop`")
    if rate.stat != "mean":
        raise ValueError(f"`{PASS_RATE}` is a share of the cases, and takes no `stat`")
    return metrics


Metrics = Annotated[
    dict[Name, MetricLimits], BeforeValidator(_has_no_column), AfterValidator(_rate_is_a_share)
]


def limits_of(metrics: dict[str, MetricLimits] | None) -> dict[str, Limits]:
    """The pass rate is always among them, so that a limit on cost does not end the gate."""
    if metrics is None:
        return {}
    return {PASS_RATE: Limits()} | {name: Limits(**dict(own)) for name, own in metrics.items()}
