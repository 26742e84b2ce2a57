"""A recorded run of a workflow: what it started with, and what each step gave."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import Field, ModelWrapValidatorHandler, model_validator

from evalbot.results import Event, Result, Score, StepRun, Time, Usage, new_id
from evalbot.values import Json, JsonObject

# The time of a run that does not tell its own, in a file that was never imported.
UNDATED = datetime(1970, 1, 1, tzinfo=UTC)


class _Turn(Result):
    """One model call of an imported step, as records held it before they had a trace of it."""

    model: str | None = None
    text: str = ""
    tools: tuple[str, ...] = ()
    input_tokens: int = 0
    output_tokens: int = 0

    def as_event(self) -> Event:
        read, written = self.input_tokens, self.output_tokens
        usage = Usage(turns=1, input_tokens=read, output_tokens=written, cost_usd=None)
        return Event("reply", text=self.text, tools=self.tools, model=self.model, usage=usage)


class _Turns(Result):
    turns: list[_Turn]


class RecordedStep(StepRun):
    # `freshness.behaviour_of` the step when it ran. None for an import, which counts as current.
    fingerprint: str | None = None
    model: str | None = None
    # The names of the scores that it gave.
    scored: list[str] = Field(default_factory=list)
    # Only the fields that a later step's prompt gave away: this step itself was not seen to run.
    inferred: bool = False
    # Earlier steps as this one saw them, where the run holds them otherwise, as after a loop.
    saw: dict[str, "RecordedStep"] = Field(default_factory=dict)

    @property
    def ran(self) -> bool:
        return self.status != "skipped" and not self.inferred

    def trace_with(self, replies: Iterable[Event]) -> list[Event]:
        """A trace for an imported step, which has its replies and its calls but not their order."""
        trace, calls = [], [Event("call", call=call) for call in self.calls]
        for reply in replies:
            trace += [reply, *calls[: len(reply.tools)]]
            del calls[: len(reply.tools)]
        if self.status == "failed":
            return [*trace, *calls, Event("failure", text=self.error or "it failed")]
        return [*trace, *calls, Event("output", output=self.output)]

    @model_validator(mode="wrap")
    @classmethod
    def _with_turns_as_trace(cls, stored: Any, read: ModelWrapValidatorHandler[Self]) -> Self:
        step = read(stored)
        if isinstance(stored, dict) and stored.get("turns") and not step.trace:
            turns = _Turns.model_validate(stored).turns
            step.trace = step.trace_with(turn.as_event() for turn in turns)
        return step


class Fork(Result):
    """Where a run was forked from. Its steps before `step` are copies of that run's."""

    run: str
    step: str
    change: str


class RecordedRun(Result):
    format: Literal[1] = 1
    id: str = Field(default_factory=lambda: new_id("run"), pattern=r"^[\w-]{1,100}$")
    workflow: str
    created: Time = Field(default_factory=lambda: datetime.now(UTC))
    # "exec", "fork", or the file that it was imported from.
    source: str
    fork: Fork | None = None
    trigger: Json = Field(default_factory=dict)
    inputs: JsonObject = Field(default_factory=dict)
    steps: dict[str, RecordedStep] = Field(default_factory=dict)
    # All its calls in order, where a step holds only those of one pass of its loop.
    calls: list[Event] = Field(default_factory=list, exclude_if=lambda calls: not calls)
    scores: list[Score] = Field(default_factory=list)
    # Why evalbot could not go on, when no step is at fault.
    error: str | None = None

    @property
    def status(self) -> Literal["succeeded", "failed", "error"]:
        if any(step.status == "failed" for step in self.steps.values()):
            return "failed"
        return "error" if self.error else "succeeded"

    def variables(self, default_inputs: JsonObject) -> JsonObject:
        """The names that a step would see after those that the run holds."""
        return {
            "trigger": self.trigger,
            "inputs": default_inputs | self.inputs,
            "steps": {key: step.as_seen() for key, step in self.steps.items()},
            "artifacts": {},
        }
