"""The kinds that look at what a replay did: its ending, its steps and what it used."""

from abc import abstractmethod
from collections.abc import Callable, Iterable

from evalbot.checks.finding import Finding, cannot_judge
from evalbot.checks.kind import Graders, Kind
from evalbot.checks.observed import Observed
from evalbot.checks.shapes import has_text
from evalbot.errors import CannotEvaluate
from evalbot.results import Usage
from evalbot.spec.checks import Check
from evalbot.spec.tools import names_tool


class Status(Kind):
    key = "status"

    async def test(self, check: Check, seen: Observed, graders: Graders) -> Finding:
        status = "succeeded" if seen.failure is None else "failed"
        says_so = has_text(seen.failure or "", check.given.get("error", ""))
        if seen.failure is not None and not says_so:
            # With `not`, any other crash would pass.
            return cannot_judge(status, seen.failure)
        return Finding(status == check.given[self.key], status, seen.failure)


class ExitOk(Kind):
    key = "exit_ok"

    async def test(self, check: Check, seen: Observed, graders: Graders) -> Finding:
        finished = seen.failure is None and not seen.hit_a_limit
        return Finding(finished == check.given[self.key], finished, seen.failure)


class StepSequence(Kind):
    key = "step_sequence"

    def _wanted(self, check: Check) -> list[str]:
        return list(check.given[self.key])

    async def test(self, check: Check, seen: Observed, graders: Graders) -> Finding:
        wanted, steps = self._wanted(check), list(seen.steps)
        for pattern in wanted:
            if not any(names_tool(pattern, key) for key in seen.known_steps):
                return cannot_judge(steps, f"`{pattern}` is no step that could have run here")
        return Finding(in_order(wanted, steps, names_tool), steps)


class UsedStep(StepSequence):
    key = "used_step"

    def _wanted(self, check: Check) -> list[str]:
        return [check.given[self.key]]


def in_order(wanted: list[str], happened: Iterable[str], names: Callable[[str, str], bool]) -> bool:
    rest = iter(happened)
    return all(any(names(pattern, name) for name in rest) for pattern in wanted)


class Limit(Kind):
    @abstractmethod
    def used(self, usage: Usage) -> float: ...

    async def test(self, check: Check, seen: Observed, graders: Graders) -> Finding:
        used = self.used(seen.usage)
        return Finding(used <= check.given[self.key], used)


class MaxTurns(Limit):
    key = "max_turns"

    def used(self, usage: Usage) -> float:
        return usage.turns


class MaxTokens(Limit):
    key = "max_tokens"

    def used(self, usage: Usage) -> float:
        return usage.tokens


class MaxCost(Limit):
    key = "max_cost_usd"

    def used(self, usage: Usage) -> float:
        if usage.cost_usd is None:
            raise CannotEvaluate("the model's price is unknown; set its `price` in evalbot.yaml")
        return usage.cost_usd


class MaxSeconds(Limit):
    key = "max_seconds"

    def used(self, usage: Usage) -> float:
        return round(usage.seconds, 4)
