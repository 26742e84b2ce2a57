"""One replay of one eval, judged."""

from dataclasses import dataclass, field

from evalbot.checks import needs_of
from evalbot.checks.kind import Need
from evalbot.plan.fit import Fitting
from evalbot.results import CheckResult, Event, Outcome, Score, ToolCall, Usage
from evalbot.values import Json, JsonObject

# A check's place in `expect`; None is the rule that the step has to succeed.
CheckKey = int | None


@dataclass(frozen=True)
class Sample:
    outcome: Outcome
    reason: str | None = None
    fitting: Fitting = field(default_factory=Fitting)
    checks: list[CheckResult] = field(default_factory=list)
    output: Json = None
    calls: list[ToolCall] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    logs: str = ""
    steps_run: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    asked_a_model: bool = False
    # An error that says nothing about the files, such as a server that is down.
    met_outage: bool = False
    too_slow: bool = False
    # The step's alone, at its full price whatever the cache held.
    own_usage: Usage = field(default_factory=Usage)
    trace: list[Event] = field(default_factory=list)
    # Of each step that ran to its end.
    outputs: JsonObject = field(default_factory=dict)
    # The step that threw or ran out of time, and its error.
    thrown: tuple[str, str] | None = None
    # Why a model call failed, if the step went on and no model answered it afterwards.
    unanswered: str | None = None
    # The outputs of n8n nodes that items left by, in a whole workflow.
    outlets_used: frozenset[tuple[str, int]] = frozenset()

    @property
    def failures(self) -> set[CheckKey]:
        return {check.index for check in self.checks if check.outcome == "failed"}

    @property
    def certain_failures(self) -> set[CheckKey]:
        """Those in which no model had a hand, so that another sample would tell nothing new."""
        judged = {check.index for check in self.checks if Need.MODEL in needs_of(check.kind)}
        return set() if self.asked_a_model else self.failures - judged

    @property
    def passes(self) -> set[CheckKey]:
        passed = {check.index for check in self.checks if check.outcome == "passed"}
        return passed if None in self.failures or not self.checks else passed | {None}
