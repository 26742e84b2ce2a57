"""Open decisions, and the answers that each kind takes."""

from typing import Literal

from evalbot.results import Result

Kind = Literal["failure", "orphaned", "stale", "draft", "candidate"]

# The most pressing kind comes first.
ACTIONS: dict[Kind, tuple[str, ...]] = {
    "failure": ("fix", "wrong", "ignore"),
    "orphaned": ("repoint", "retire"),
    "stale": ("recapture", "retire"),
    "draft": ("accept", "discard"),
    "candidate": ("draft", "dismiss", "never"),
}


class Decision(Result):
    id: str
    kind: Kind
    workflow: str
    step: str | None
    eval: str | None
    why: str
    actions: list[str]

    @property
    def about(self) -> str:
        return self.eval or f"{self.workflow}:{self.step}"
