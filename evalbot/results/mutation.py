"""What `mutate --json` prints."""

from typing import Literal

from pydantic import Field

from evalbot.results import Estimate, Result, StepRef, Totals


class Survivor(Result):
    # Of the step's code or prompt, or of the app's file, from 1.
    line: int
    before: str
    after: str
    needs: Literal["needs_check", "needs_fixture"]
    # For `needs_check`, an eval on which the mutant behaves differently.
    eval: str | None = None
    # Why a replay could not tell, if one could not.
    error: str | None = None
    file: str = ""
    file_line: int = 1
    source: str = ""


class LeftOut(Result):
    eval: str
    why: str


class MutatedStep(StepRef):
    file: str
    killed: int = 0
    total: int = 0
    # Of the killed.
    timed_out: int = 0
    survivors: list[Survivor] = Field(default_factory=list)
    # The rules of a prompt for which the budget ran out, or a replay could not be judged.
    untested: list[Survivor] = Field(default_factory=list)
    evals: list[str] = Field(default_factory=list)
    left_out: list[LeftOut] = Field(default_factory=list)


class PromptCost(Estimate):
    """What `--prompts` expects to take."""

    mutants: int
    budget_usd: float


class MutationReport(Result):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    steps: list[MutatedStep] = Field(default_factory=list)
    # The percentage of its mutants that each step's evals have to kill.
    min_score: float | None = None
    sandbox: Literal["docker", "local"] | None = None
    warnings: list[str] = Field(default_factory=list)
    # With `--prompts`.
    estimate: PromptCost | None = None
    cost_usd: float | None = 0.0
    dry_run: bool = False
    totals: Totals = Field(default_factory=Totals, exclude=True)

    @property
    def too_weak(self) -> list[MutatedStep]:
        least = self.min_score or 0
        judged = [step for step in self.steps if step.evals or not step.left_out]
        return [step for step in judged if 100 * step.killed < least * step.total]

    @property
    def exit_code(self) -> int:
        if self.dry_run:
            return 0
        if self.too_weak:
            return 1
        is_stuck = any(step.untested or (step.left_out and not step.evals) for step in self.steps)
        return 3 if is_stuck or not any(step.evals and step.total for step in self.steps) else 0
