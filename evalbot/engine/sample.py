"""One replay of one eval, judged."""

from collections.abc import Sequence

from msgspec import field

from evalbot.checks import needs_of
from evalbot.checks.kind import Need
from evalbot.checks.observed import Observed
from evalbot.errors import CannotEvaluate, MissingKey, Unavailable
from evalbot.models.tape import Tape
from evalbot.plan.fit import FitResult
from evalbot.results import CheckResult, Outcome, Score, ToolCall, Usage
from evalbot.values import JsonObject

# A check's place in `expect`; None is the rule that the step has to succeed.
CheckKey = int | None


class Sample(Observed, frozen=True, kw_only=True):
    outcome: Outcome
    reason: str | None = None
    fit: FitResult = field(default_factory=FitResult)
    checks: list[CheckResult] = field(default_factory=list)
    # The steps' own, and those of the checks.
    scores: list[Score] = field(default_factory=list)
    # What was paid, for judges and a simulated user too.
    spent: Usage = field(default_factory=Usage)
    # What kept the replay or its checks from a result.
    errors: Sequence[CannotEvaluate] = ()
    too_slow: bool = False
    # Why a model call failed, if the step went on and no model answered it afterwards.
    unanswered: str | None = None
    # The outputs of n8n nodes that items left by, in a whole workflow.
    outlets_used: frozenset[tuple[str, int]] = frozenset()
    # The helpers that were used, such as a model that only mends a reply.
    helpers_used: frozenset[str] = frozenset()
    # What its templates were rendered with.
    variables: JsonObject = field(default_factory=dict)
    # Its model calls, where it is to be compared with the other side.
    tape: Tape | None = None

    @property
    def is_judged(self) -> bool:
        return self.outcome in ("passed", "failed")

    @property
    def met_outage(self) -> bool:
        """An error that says nothing about the files, such as a server that is down."""
        return any(isinstance(error, Unavailable) for error in self.errors)

    @property
    def lacks_key(self) -> bool:
        return any(isinstance(error, MissingKey) for error in self.errors)

    @property
    def is_left_to_chance(self) -> bool:
        return self.asked_a_model or any(Need.MODEL in needs_of(c.kind) for c in self.checks)

    @property
    def live_calls(self) -> list[ToolCall]:
        """Those to real servers, whose answers may differ from one moment to the next."""
        return [c for c in self.calls if c.source == "live" and not c.tool.startswith("builtin.")]

    @property
    def failures(self) -> set[CheckKey]:
        return {check.index for check in self.checks if check.outcome == "failed"}

    @property
    def certain_failures(self) -> set[CheckKey]:
        """Those in which no model or server had a hand, so that another sample tells no more."""
        judged = {check.index for check in self.checks if Need.MODEL in needs_of(check.kind)}
        return set() if self.asked_a_model or self.live_calls else self.failures - judged

    @property
    def passes(self) -> set[CheckKey]:
        passed = {check.index for check in self.checks if check.outcome == "passed"}
        return passed if None in self.failures or not self.checks else passed | {None}
