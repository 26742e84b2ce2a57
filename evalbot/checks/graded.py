"""The kinds that a model grades."""

from evalbot.checks.finding import Finding
from evalbot.checks.kind import Graders, OnOutput, is_null, text_of
from evalbot.checks.observed import Observed
from evalbot.spec.checks import Check
from evalbot.values import Json


class Judge(OnOutput):
    key = "judge"

    async def grade(self, check: Check, value: Json, seen: Observed, graders: Graders) -> Finding:
        if value is None:
            return is_null(check)
        return await graders.ask_judge(check, check.given[self.key], text_of(value))
