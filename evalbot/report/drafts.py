"""Drafts, for a terminal."""

from collections.abc import Iterator

import click

from evalbot.report.text import for_log, one_line, paragraphs
from evalbot.results.drafts import DraftedStep, DraftReport


def terminal(report: DraftReport) -> str:
    closing = [_line(f"! warning: {warning}", "yellow") for warning in report.warnings]
    if not report.steps:
        closing.append("No step is a candidate. `evalbot draft WORKFLOW:STEP` drafts for any step.")
    if any(step.drafts for step in report.steps):
        closing.append("Read each draft, then: evalbot decide EVAL accept | discard")
    if report.cost_usd:
        closing.append(f"The assistant spent ${report.cost_usd:.4f}.")
    return paragraphs(*map(_step, report.steps), closing)


def _step(step: DraftedStep) -> Iterator[str]:
    yield click.style(_line(f"{step.workflow}:{step.step}"), bold=True)
    yield from ("  " + _line(f"· sent back: {reason}") for reason in step.sent_back)
    for draft in step.drafts:
        mark, colour = ("✓", "green") if draft.passes else ("!", "yellow")
        standing = "passes" if draft.passes else "did not pass its replay"
        told = f"{standing} ({draft.file}, from {draft.run})"
        if not draft.run:
            told = f"is a skeleton, for want of a run ({draft.file})"
        yield "  " + _line(f"{mark} {draft.id} {told}", colour)
        if draft.mutants:
            yield f"    kills {draft.killed} of {draft.mutants} mutants"
        yield from ("    " + _line(f"catches {caught}") for caught in draft.catches)
    yield from ("  " + _line(f"· {note}") for note in step.notes)
    if step.error:
        yield "  " + _line(f"✗ {step.error}", "red")


def _line(text: str, colour: str | None = None) -> str:
    return click.style(for_log(one_line(text)), fg=colour)
