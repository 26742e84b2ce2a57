"""The kinds that look at what a replay did: its ending, its steps and what it used."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from evalbot.checks.finding import Finding, cannot_judge
from evalbot.checks.kind import Graders, Key, Kind, Mentions, Need, Text
from evalbot.checks.observed import Observed
from evalbot.checks.shapes import has_text
from evalbot.errors import CannotEvaluate
from evalbot.matching.names import names_tool
from evalbot.results import Usage
from evalbot.values import Json, JsonObject

ERROR = Key(Text, "With `status: failed` or `called`: a text that the error contains.")
Count = Annotated[int, Field(ge=0)]


class Status(Kind):
    key = "status"
    takes = Key(Literal["succeeded", "failed"], "How the step ends.")
    options: ClassVar = {"error": ERROR}
    is_about_ending = is_unquoted = True
    words = ""

    def __init__(self, given: JsonObject) -> None:
        super().__init__(given)
        self._error: str = given.get("error", "")
        if self.value == "succeeded" and self._error:
            raise ValueError("`error` goes with `status: failed`")

    @property
    def mentions(self) -> Mentions:
        return Mentions(output=bool(self._error))

    @property
    def expected(self) -> Json:
        return self._expected_with("error")

    def _is_as_strict(self, other: Self) -> bool:
        return self.value == other.value and has_text(self._error, other._error)

    async def test(self, seen: Observed, graders: Graders) -> Finding:
        status = "succeeded" if seen.failure is None else "failed"
        says_so = has_text(seen.failure or "", self._error)
        if seen.failure is not None and not says_so:
            # With `not`, any other crash would pass.
            return cannot_judge(status, seen.failure)
        return Finding(status == self.value, status, seen.failure)


class ExitOk(Kind):
    key = "exit_ok"
    takes = Key(bool, "Whether it finishes without failing, and within its turns and time.")
    is_about_ending = True
    words = ""

    async def test(self, seen: Observed, graders: Graders) -> Finding:
        finished = seen.failure is None and not seen.hit_a_limit
        return Finding(finished == self.value, finished, seen.failure)


class StepSequence(Kind):
    key = "step_sequence"
    takes = Key(
        Annotated[list[Text], Field(min_length=1)],
        "These steps are reached, in this order. Others may lie between.",
    )
    refers_to = "steps"

    async def test(self, seen: Observed, graders: Graders) -> Finding:
        wanted, steps = list(self.mentions.steps), list(seen.steps)
        for pattern in wanted:
            if not any(names_tool(pattern, key) for key in seen.known_steps):
                return cannot_judge(steps, f"`{pattern}` is no step that could have run here")
        return Finding(in_order(wanted, steps, names_tool), steps)


class UsedStep(StepSequence):
    key = "used_step"
    takes = Key(Text, "This step is reached.")
    is_unquoted = True


def in_order(wanted: list[str], happened: Iterable[str], names: Callable[[str, str], bool]) -> bool:
    rest = iter(happened)
    return all(any(names(pattern, name) for name in rest) for pattern in wanted)


class Limit(Kind):
    words = "at most"

    def _is_as_strict(self, other: Self) -> bool:
        return bool(self.value <= other.value)

    @abstractmethod
    def used(self, usage: Usage) -> float: ...

    async def test(self, seen: Observed, graders: Graders) -> Finding:
        used = self.used(seen.usage)
        return Finding(used <= self.value, used)


class MaxTurns(Limit):
    key = "max_turns"
    takes = Key(Count, "The step takes at most this many turns of a model.")

    def used(self, usage: Usage) -> float:
        return usage.turns


class MaxTokens(Limit):
    key = "max_tokens"
    takes = Key(Count, "The step uses at most this many tokens, in and out.")

    def used(self, usage: Usage) -> float:
        return usage.tokens


class MaxCost(Limit):
    key = "max_cost_usd"
    takes = Key(Annotated[float, Field(ge=0)], "The step costs at most this, in dollars.")

    def used(self, usage: Usage) -> float:
        if usage.cost_usd is None:
            raise CannotEvaluate("the model's price is unknown; set its `price` in evalbot.yaml")
        return usage.cost_usd


class MaxSeconds(Limit):
    key = "max_seconds"
    takes = Key(Annotated[float, Field(gt=0)], "The step takes at most this many seconds.")
    needs = frozenset({Need.CLOCK})

    def used(self, usage: Usage) -> float:
        return round(usage.seconds, 4)
