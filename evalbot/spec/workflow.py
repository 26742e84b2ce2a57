"""A workflow: steps in order, by key."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from pydantic import (
    Field,
)

from evalbot.documents.document import Document, Place
from evalbot.errors import Problem
from evalbot.spec.base import Name, Spec
from evalbot.spec.checks import Check
from evalbot.spec.evals import StubsByTool
from evalbot.spec.step import Condition, Step
from evalbot.values import JsonObject

if TYPE_CHECKING:
    from evalbot.replay.context import Replay


class Example(Spec):
    """What `evalbot exec` and the nightly job run the workflow with."""

    trigger: JsonObject = Field(default_factory=dict, description="What starts the run.")
    inputs: JsonObject = Field(
        default_factory=dict, description="Values that override the workflow's `inputs`."
    )
    stubs: StubsByTool = Field(
        default_factory=dict, description="Answers for tool calls, by the tool's name."
    )


class Scorer(Check):
    """A check that gives the workflow's finished runs a score."""

    condition: Condition | None = Field(
        default=None, alias="if", description="An expression. Only runs where it holds are scored."
    )
    step: Name | None = Field(
        default=None,
        description="The step whose output and calls it reads. Without it, the last step's "
        "output, and all calls.",
    )


@dataclass(frozen=True)
class Workflow:
    """A loaded workflow.

    Its steps have `prompt`, `system` and `code` filled in from the files that they name.
    """

    name: str
    document: Document
    inputs: JsonObject
    steps: dict[str, Step]
    examples: tuple[Example, ...] = field(default=(), kw_only=True)
    scorers: tuple[Scorer, ...] = field(default=(), kw_only=True)

    is_own_format: ClassVar[bool] = True

    @property
    def how_to_record(self) -> str:
        return f"record one with `evalbot exec {self.name}` or `evalbot import FILE`"

    @property
    def file(self) -> str:
        return self.document.path

    def schedule(self, replay: "Replay") -> Iterator[str]:
        """The step that runs next. The runner asks again once that step has ended."""
        for key in replay.keys:
            if replay.has_stopped:
                return
            yield key

    def upstream_of(self, key: str) -> list[str]:
        keys = list(self.steps)
        return keys[: keys.index(key)]

    def place_of(self, key: str, text: str | None = None) -> Place:
        """Where the step stands in the file, or its `code`, `prompt` or `system`."""
        return ("steps", key, text) if text else ("steps", key)

    def parts_of(self, key: str) -> dict[str, Place]:
        """Each place that holds some of the step's definition, by a name that versions share."""
        return {"": self.place_of(key)}

    def excerpts(self, keys: Iterable[str]) -> dict[str, Place]:
        """In a file of another format, the values of these steps that a fix may rewrite."""
        return {}

    def problem(self, key: str, message: str) -> Problem:
        return self.document.problem(self.place_of(key), message)

    def renames_since(self, old: "Workflow") -> dict[str, str]:
        """From old keys to new ones, where the format itself tells of a rename."""
        return {}
