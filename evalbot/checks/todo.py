"""The kind that stands for a check which is still to be written."""

from evalbot.checks.finding import Finding
from evalbot.checks.kind import Graders, Key, Kind, Text
from evalbot.checks.observed import Observed
from evalbot.errors import CannotEvaluate


class Todo(Kind):
    key = "todo"
    takes = Key(Text, "What is still to be checked. Until it is replaced, the eval is an `error`.")
    is_unquoted = True

    async def test(self, seen: Observed, graders: Graders) -> Finding:
        raise CannotEvaluate(f"a check is still to be written: {self.value}")
