"""A recorded run of a workflow: what it started with, and what each step gave."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from evalbot.results import Call, Result, Score, Usage, new_id
from evalbot.values import Json, JsonObject


class RecordedStep(Result):
    output: Json = None
    status: Literal["succeeded", "failed", "skipped"] = "succeeded"
    error: str | None = None
    calls: list[Call] = Field(default_factory=list)
    # The step's fingerprint when it ran. None for an import, which counts as current.
    fingerprint: str | None = None
    usage: Usage = Field(default_factory=Usage)


class RecordedRun(Result):
    format: Literal[1] = 1
    id: str = Field(default_factory=lambda: new_id("run"))
    workflow: str
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    # "exec", or the file that it was imported from.
    source: str
    trigger: Json = Field(default_factory=dict)
    inputs: JsonObject = Field(default_factory=dict)
    steps: dict[str, RecordedStep] = Field(default_factory=dict)
    scores: list[Score] = Field(default_factory=list)
