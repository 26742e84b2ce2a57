"""What drafting came to."""

from pydantic import Field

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
