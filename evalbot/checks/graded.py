"""The kinds that a model grades."""

from dataclasses import replace
from typing import Annotated, ClassVar, Self

from pydantic import Field

from evalbot.checks.finding import Finding
from evalbot.checks.kind import Graders, Key, Mentions, Need, OnOutput, Text, text_of
from evalbot.checks.observed import Observed
from evalbot.values import Json


class Judge(OnOutput):
    key = "judge"
    takes = Key(Text, "A model says that the value meets this rubric, which is a template.")
    options: ClassVar = {
        "threshold": Key(
            Annotated[float, Field(gt=0, le=1)], "With `judge`: the score that it has to reach."
        )
    }
    needs = frozenset({Need.MODEL})
    refers_to = "template"
    is_unquoted = True
    words = "meets"

    @property
    def mentions(self) -> Mentions:
        return replace(super().mentions, every_call=True)

    def _is_as_strict(self, other: Self) -> bool:
        ours, theirs = self.given.get("threshold"), other.given.get("threshold")
        return self.value == other.value and (ours >= theirs if ours and theirs else ours == theirs)

    async def grade(self, value: Json, seen: Observed, graders: Graders) -> Finding:
        if value is None:
            return self._on_null()
        return await graders.ask_judge(
            self, self.value, text_of(value), self.given.get("threshold")
        )
