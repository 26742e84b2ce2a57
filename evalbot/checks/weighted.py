"""The kind that weighs several checks into one."""

import math
from typing import Annotated, ClassVar, Self

from msgspec.structs import replace
from pydantic import Field

from evalbot.checks.finding import Finding
from evalbot.checks.kind import THRESHOLD, Graders, Key, Kind, Mentions, Need
from evalbot.checks.observed import Observed
from evalbot.results import Score
from evalbot.values import Json, JsonObject, is_number, same
from evalbot.wording import plural


class _Weighing(Finding, frozen=True):
    parts: tuple[Finding, ...] = ()


class Weighted(Kind):
    key = "weighted"
    takes = Key(
        Annotated[list[JsonObject], Field(min_length=1)],
        "Checks, each with a `weight` (1). The mean of their scores reaches `threshold`; without "
        "one, all pass whose weight is not 0.",
    )
    options: ClassVar = {"threshold": THRESHOLD}
    # A result does not record its parts, so it counts as having asked a judge.
    needs = frozenset({Need.MODEL})

    def __init__(self, given: JsonObject) -> None:
        from evalbot.checks import kind_of

        super().__init__(given)
        self._weights = [part.get("weight", 1) for part in self.value]
        if not all(is_number(weight) and weight >= 0 for weight in self._weights):
            raise ValueError("a `weight` is a number, from 0 up")
        if not any(self._weights):
            raise ValueError("every `weight` is 0, so it could never fail")
        self._parts = [kind_of(part)(part) for part in self.value]
        self.needs = frozenset().union(*(part.needs for part in self._parts))

    async def test(self, seen: Observed, graders: Graders) -> Finding:
        if seen.failure is not None:
            return Finding(None, message="the step failed")
        findings = [await part.test(seen, graders) for part in self._parts]
        rows = list(zip(self._parts, findings, self._weights, strict=True))
        score = sum(part.credit(found) * weight for part, found, weight in rows)
        score /= math.fsum(self._weights)
        failed = [
            ": ".join(filter(None, [part.label, found.message]))
            for part, found, weight in rows
            if weight and not found.passes(part.negated)
        ]
        holds = score >= self.threshold if self.threshold else not failed
        message = "; ".join([f"scored {score:.4g}", *(f"failed {label}" for label in failed)])
        actual = next((found.actual for found in findings if found.actual is not None), None)
        if self.negated and not holds and any(f.holds is None for _, f, weight in rows if weight):
            return _Weighing(None, actual, message, None, tuple(findings))
        return _Weighing(holds, actual, message, score, tuple(findings))

    def scores(self, name: str, finding: Finding) -> list[Score]:
        return super().scores(name, finding) + self._scores_of_parts(finding)

    def _scores_of_parts(self, finding: Finding) -> list[Score]:
        findings = finding.parts if isinstance(finding, _Weighing) else [finding] * len(self._parts)
        scores = []
        for part, found in zip(self._parts, findings, strict=True):
            if "name" in part.given:
                scores += part.scores(part.given["name"], found)
            elif isinstance(part, Weighted):
                scores += part._scores_of_parts(found)
        return scores

    @property
    def mentions(self) -> Mentions:
        each = [part.mentions for part in self._parts]
        code = [mentions.code for mentions in each if mentions.code]
        return replace(
            super().mentions,
            steps=tuple(step for mentions in each for step in mentions.steps),
            tools=tuple(tool for mentions in each for tool in mentions.tools),
            templates={
                f"{self.key}[{index}].{key}": text
                for index, mentions in enumerate(each)
                for key, text in mentions.templates.items()
            },
            code=(code[0][0], "\n".join(body for _, body in code)) if code else None,
            output=any(mentions.output for mentions in each),
            every_call=any(mentions.every_call for mentions in each),
        )

    def _is_as_strict(self, other: Self) -> bool:
        return same(self.value, other.value) and self._asks_as_much(other)

    def _claim(self) -> str:
        return f"weighted score of {plural(len(self._parts), 'check')}"

    @property
    def expected(self) -> Json:
        return self.threshold

    @classmethod
    def worded(cls, expected: Json) -> str:
        return f"a score of at least {expected}" if expected else "each weighted check to pass"
