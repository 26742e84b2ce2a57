"""What every kind of check is."""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal, Protocol

from evalbot.checks.finding import Finding, cannot_judge
from evalbot.checks.observed import Observed, Reply
from evalbot.checks.paths import NOTHING, Misfit, follow
from evalbot.spec.checks import Check
from evalbot.values import Json, JsonObject


class Graders(Protocol):
    """What a check cannot do by itself. Each raises `CannotEvaluate` where it gets no answer."""

    async def ask_judge(self, check: Check, rubric: str, value: Json) -> Finding: ...

    async def run_code(
        self, language: Literal["python", "javascript"], code: str, variables: JsonObject
    ) -> Json: ...


class Kind(ABC):
    key: ClassVar[str]

    @abstractmethod
    async def test(self, check: Check, seen: Observed, graders: Graders) -> Finding: ...


class OnOutput(Kind):
    """Looks at the value at `path`; without one at the output, or at the `Reply` that it wraps."""

    async def test(self, check: Check, seen: Observed, graders: Graders) -> Finding:
        try:
            value = follow(check.path, seen) if check.path else seen.reply or seen.output
        except Misfit as misfit:
            return cannot_judge(None, str(misfit))
        if value is NOTHING:
            return self.on_nothing(check)
        return await self.grade(check, value, seen, graders)

    def on_nothing(self, check: Check) -> Finding:
        return cannot_judge(None, f"`{check.path}` finds nothing")

    @abstractmethod
    async def grade(
        self, check: Check, value: Json, seen: Observed, graders: Graders
    ) -> Finding: ...


def text_of(value: Json) -> Json:
    return value.text if isinstance(value, Reply) else value


def is_null(check: Check) -> Finding:
    return cannot_judge(None, f"`{check.path or 'output'}` is null")
