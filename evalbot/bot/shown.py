"""What the comment shows, hidden in its last line for the jobs that come later."""

import base64
import re

from pydantic import Field

from evalbot.results import LineEdit, Result
from evalbot.values import digest

# Of the comment's 65,536 characters.
LONGEST = 24_000

_LAST_LINE = re.compile(r"\n<!-- evalbot shown ([A-Za-z0-9+/=]+) -->\s*\Z")


class ShownFix(Result):
    # Against the head, although the fix was proven on the merge commit.
    edits: list[LineEdit]
    # The keys of the failures that it does not mend.
    leaves: list[str]


class Shown(Result):
    head: str
    base: str | None = None
    # The branch that the pull request was to merge into.
    into: str | None = None
    passed: bool = False
    # Whether it only passes on what a fork's own job said.
    advisory: bool = False
    fix: ShownFix | None = None
    # The keys of the evals that a later check has to clear.
    blocked: list[str] = Field(default_factory=list)

    @property
    def line(self) -> str:
        packed = base64.b64encode(self.model_dump_json().encode()).decode()
        return f"\n<!-- evalbot shown {packed} -->"

    @property
    def seal(self) -> str | None:
        """Goes into the status, by which `/eval apply` knows that the fix is evalbot's."""
        return digest(self.line) if self.fix else None


def shown_in(body: str) -> Shown | None:
    try:
        found = _LAST_LINE.search(body)
        return Shown.model_validate_json(base64.b64decode(found[1])) if found else None
    except ValueError:
        return None
