"""What drafting came to, as JSON and for a terminal."""

from collections.abc import Iterator

import click
from pydantic import Field

from evalbot.report.text import for_log, one_line
from evalbot.results import Result, StepRef
from evalbot.values import Json


class WrittenDraft(Result):
    id: str
    file: str
    run: str
    checks: list[Json]
    catches: list[str]
    killed: int | None
    mutants: int | None
    passes: bool


class DraftedStep(StepRef):
    drafts: list[WrittenDraft] = Field(default_factory=list)
    # Why each try of the model was sent back.
    sent_back: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    # Why there is no draft, although one was wanted.
    error: str | None = None
    # Whether that was an outage or a spent budget, so that another time may do better.
    met_outage: bool = False


class DraftReport(Result):
    steps: list[DraftedStep] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    cost_usd: float | None = 0.0

    @property
    def exit_code(self) -> int:
        has_drafts = any(step.drafts for step in self.steps)
        return 3 if not has_drafts and any(step.error for step in self.steps) else 0


def terminal(report: DraftReport) -> str:
    sections = ["\n".join(_step(step)) for step in report.steps]
    closing = [_line(f"! warning: {warning}", "yellow") for warning in report.warnings]
    if not report.steps:
        closing.append("No step is a candidate. `evalbot draft WORKFLOW:STEP` drafts for any step.")
    if any(step.drafts for step in report.steps):
        closing.append("Read each draft, then: evalbot decide EVAL accept | discard")
    if report.cost_usd:
        closing.append(f"The assistant spent ${report.cost_usd:.4f}.")
    return "\n\n".join(filter(None, [*sections, "\n".join(closing)]))


def _step(step: DraftedStep) -> Iterator[str]:
    yield click.style(_line(f"{step.workflow}:{step.step}"), bold=True)
    yield from ("  " + _line(f"· sent back: {reason}") for reason in step.sent_back)
    for draft in step.drafts:
        mark, colour = ("✓", "green") if draft.passes else ("!", "yellow")
        standing = "passes" if draft.passes else "did not pass its replay"
        yield "  " + _line(f"{mark} {draft.id} {standing} ({draft.file}, from {draft.run})", colour)
        if draft.mutants:
            yield f"    kills {draft.killed} of {draft.mutants} mutants"
        yield from ("    " + _line(f"catches {caught}") for caught in draft.catches)
    yield from ("  " + _line(f"· {note}") for note in step.notes)
    if step.error:
        yield "  " + _line(f"✗ {step.error}", "red")


def _line(text: str, colour: str | None = None) -> str:
    return click.style(for_log(one_line(text)), fg=colour)
