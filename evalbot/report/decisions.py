"""Open decisions, as JSON and for a terminal."""

from typing import Literal

import click

from evalbot.report.text import for_log, one_line
from evalbot.results import Result
from evalbot.wording import plural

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


def terminal(decisions: list[Decision]) -> str:
    if not decisions:
        return "Nothing to decide."
    return "\n\n".join([*map(_paragraph, decisions), plural(len(decisions), "open decision")])


def _paragraph(decision: Decision) -> str:
    actions = " | ".join(f"{a} STEP" if a == "repoint" else a for a in decision.actions)
    title = for_log(one_line(f"{decision.id} {decision.kind} {decision.about}"))
    why = for_log(f"  {one_line(decision.why)}")
    command = click.style(f"  evalbot decide {decision.id} {actions}", dim=True)
    return f"{click.style(title, bold=True)}\n{why}\n{command}"
