"""What `show`, `trace`, `fork` and `usage` find."""

from pydantic import Field

from evalbot.records.store.scores import GivenScore
from evalbot.records.store.trace_files import Trace
from evalbot.results import EvalResult, Event, Outcome, Result, Role
from evalbot.results.figures import Average, Comparison, Metric, Passes, RunFacts, Spread
from evalbot.results.recorded import RecordedRun, RecordedStep


class CheckRate(Result):
    eval: str
    name: str
    # A check that a failed step kept from running counts as failed.
    passes: Passes


class Overview(Result):
    run: RunFacts
    cases: int
    skipped: int = 0
    passes: Passes
    # Per sample.
    metrics: dict[Metric, Spread | None]
    scores: dict[str, Average]
    given: list[GivenScore] = Field(default_factory=list)
    # Of a run of evals, each with the worst first.
    checks: list[CheckRate] = Field(default_factory=list)
    worst: list[EvalResult] = Field(default_factory=list)
    # Of a recorded run.
    steps: dict[str, RecordedStep] = Field(default_factory=dict)
    error: str | None = None
    warnings: list[str] = Field(default_factory=list)


class RunTrace(Trace):
    run: str
    outcome: Outcome


class TraceRow(Result):
    """An event of each trace; None where only the other has one."""

    before: Event | None
    after: Event | None
    same: bool


class TraceDiff(Result):
    # Their events are in `rows`.
    before: RunTrace
    after: RunTrace
    rows: list[TraceRow]
    # Places in `rows`: of the first difference, and of the first that is not in a prompt.
    parts_at: int | None
    acts_differently_at: int | None


class StepFigures(Result):
    step: str
    replays: int = 0
    failures: int = 0
    # Per replay.
    turns: Spread | None = None
    tokens: Spread | None = None
    calls: Spread | None = None


class ToolFigures(Result):
    tool: str
    calls: int = 0
    failed: int = 0
    # With the same arguments as an earlier call of the same replay.
    repeated: int = 0


class TraceReport(Result):
    run: str
    passes: Passes
    steps: list[StepFigures]
    tools: list[ToolFigures]
    # How often steps ended with each failure.
    failures: dict[str, int]


class Forked(Result):
    run: RecordedRun
    comparison: Comparison
    warnings: list[str] = Field(default_factory=list)

    @property
    def exit_code(self) -> int:
        return {"succeeded": 0, "failed": 1, "error": 3}[self.run.status]


class Bill(Result):
    """What was spent on one thing. `name` is a model, `workflow:step` or a month in UTC."""

    name: str
    role: Role | None = None
    calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    # None if any price is unknown; `known_cost_usd` is then the least that it can be.
    cost_usd: float | None = 0.0
    known_cost_usd: float = 0.0


class Bills(Result):
    total: Bill
    by_model: list[Bill]
    by_step: list[Bill]
    by_month: list[Bill]


class UsageReport(Bills):
    """What was spent. The assistant's spending is in `assistant` alone."""

    assistant: Bills
    # Where only one month was asked for.
    month: str | None = None
    warnings: list[str] = Field(default_factory=list)
