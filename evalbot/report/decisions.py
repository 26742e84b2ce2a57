"""Open decisions, for a terminal."""

import click

from evalbot.report.text import for_log, one_line
from evalbot.results.decisions import Decision
from evalbot.wording import plural


def terminal(decisions: list[Decision], most: int | None = None) -> str:
    if not decisions:
        return "Nothing to decide."
    shown, closing = decisions[:most], plural(len(decisions), "open decision")
    if len(shown) < len(decisions):
        closing += f"; these {len(shown)} matter most, and `--all` lists the rest"
    return "\n\n".join([*map(_paragraph, shown), closing])


def _paragraph(decision: Decision) -> str:
    actions = " | ".join(f"{a} STEP" if a == "repoint" else a for a in decision.actions)
    title = for_log(one_line(f"{decision.id} {decision.kind} {decision.about}"))
    why = for_log(f"  {one_line(decision.why)}")
    command = click.style(f"  evalbot decide {decision.id} {actions}", dim=True)
    return f"{click.style(title, bold=True)}\n{why}\n{command}"
