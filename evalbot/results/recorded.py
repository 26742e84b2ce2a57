"""A recorded run of a workflow: what it started with, and what each step gave."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from evalbot.results import Result, Score, StepRun, Time, new_id
from evalbot.values import Json, JsonObject

# The time of a run that does not tell its own, in a file that was never imported.
UNDATED = datetime(1970, 1, 1, tzinfo=UTC)


class Turn(Result):
    """One model call, as a trace shows it."""

    model: str | None = None
    text: str = ""
    # The names of the tools that it asked for; the step's `calls` hold the rest.
    tools: list[str] = Field(default_factory=list)
    input_tokens: int = 0
    output_tokens: int = 0


class RecordedStep(StepRun):
    # `freshness.behaviour_of` the step when it ran. None for an import, which counts as current.
    fingerprint: str | None = None
    model: str | None = None
    turns: list[Turn] = Field(default_factory=list)
    # The names of the scores that it gave.
    scored: list[str] = Field(default_factory=list)
    # Only the fields that a later step's prompt gave away: this step itself was not seen to run.
    inferred: bool = False
    # Earlier steps as this one saw them, where the run holds them otherwise, as after a loop.
    saw: dict[str, "RecordedStep"] = Field(default_factory=dict)

    @property
    def ran(self) -> bool:
        return self.status != "skipped" and not self.inferred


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
