"""`score`: a person's score for a run, and finding runs by their scores."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass

from evalbot.errors import CannotEvaluate, UsageError
from evalbot.records.analysis.history import History, case_named
from evalbot.records.store.scores import GivenScore, give
from evalbot.results.figures import Average


@dataclass(frozen=True)
class ScoreFilter:
    """Runs that have the score; with bounds, those whose average of it is within them."""

    name: str
    min: float | None = None
    max: float | None = None

    def __post_init__(self) -> None:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise UsageError("--min is above --max")

    def admits(self, averages: dict[str, Average]) -> bool:
        average = averages.get(self.name)
        if average is None or self.min is self.max is None:
            return average is not None
        low, high = (-math.inf if self.min is None else self.min), self.max
        return average.mean is not None and low <= average.mean <= (
            math.inf if high is None else high
        )


def read_value(text: str) -> bool | float | str:
    """A score as it is typed: `true` or `false`, a number, or else a category."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"-?\d+,\d+", text):
        raise UsageError(f"`{text}` could be read two ways; write numbers like 1234.5")
    with suppress(ValueError):
        return float(text)
    return text


def score(
    history: History,
    address: str,
    name: str,
    value: bool | float | str,
    comment: str | None = None,
    key: str | None = None,
) -> GivenScore:
    if not name.strip() or not str(value).strip():
        raise UsageError("a score needs a name and a value")
    if isinstance(value, float) and not math.isfinite(value):
        raise UsageError(f"a score cannot be {value}")
    run = history.find(address)
    others = [other.value for other in run.given if other.name == name]
    if others and isinstance(value, str) != isinstance(others[0], str):
        kind = "a category" if isinstance(others[0], str) else "a number, true or false"
        raise UsageError(f"in this run `{name}` is {kind}, so `{value}` cannot be averaged with it")
    given = GivenScore(
        run=run.record.id,
        eval=key and case_named(key, run),
        name=name,
        value=value,
        comment=comment,
        source="human",
    )
    try:
        give(history.root, given)
    except OSError as error:
        raise CannotEvaluate(f"the score cannot be stored: {error}") from None
    return given
