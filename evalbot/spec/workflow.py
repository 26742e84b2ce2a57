"""A workflow file: steps in order, by key."""

import importlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, TypeGuard

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from evalbot.documents.document import Document, Place
from evalbot.errors import Problem
from evalbot.spec.base import JsonSchema, Name, Spec
from evalbot.spec.checks import Check
from evalbot.spec.evals import StubsByTool
from evalbot.spec.step import AppEntry, Code, Condition, FingerprintPart, Prompt, Step, Text, Traits
from evalbot.spec.targets import parse_target
from evalbot.values import Json, JsonObject, to_text
from evalbot.wording import quoted_names

if TYPE_CHECKING:
    from evalbot.plan.paths import Reads
    from evalbot.replay.context import Replay
    from evalbot.spec.project import Project

# Keys whose text may stand in a file instead, named by `<key>_file`.
TEXT_KEYS = ("prompt", "system", "code")


def _variable_name(name: str) -> str:
    if "=" in name or "\0" in name:
        raise ValueError("is not the name of an environment variable")
    return name


def _as_text(value: Any) -> Any:
    return to_text(value) if isinstance(value, bool | int | float) else value


VariableName = Annotated[Name, AfterValidator(_variable_name)]
VariableValue = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]


class BaseStep(Step):
    async def run(self, replay: "Replay") -> Json:
        raise NotImplementedError

    def reads(self) -> "Reads":
        reads: Reads = importlib.import_module("evalbot.plan.reads").step_reads(self)
        return reads

    def parts(
        self, workflow: "Workflow", project: "Project", renames: Mapping[str, str]
    ) -> Iterator[FingerprintPart]:
        raise NotImplementedError

    def _require_one(self, *keys: str, optional: bool = False) -> None:
        given = [key for key in keys if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"has both `{given[0]}` and `{given[1]}`; keep one")
        if not given and not optional:
            raise ValueError("needs " + quoted_names(keys, " or "))


class ModelStep(BaseStep):
    prompt: str | None = None
    prompt_file: Name | None = None
    system: str | None = None
    system_file: Name | None = None
    model: Name | None = None
    params: JsonObject = Field(default_factory=dict)
    output_schema: JsonSchema | None = Field(default=None, alias="schema")

    @model_validator(mode="after")
    def _has_one_prompt(self) -> Self:
        self._require_one("prompt", "prompt_file")
        self._require_one("system", "system_file", optional=True)
        return self

    @property
    def traits(self) -> Traits:
        return Traits(prompt=self._prompt(), gives="reply")

    def _prompt(self) -> Prompt:
        return Prompt(self.prompt, self.system, self.model, self.params, self.output_schema)

    def texts(self) -> dict[str, Text]:
        texts = {}
        if self.system is not None or self.system_file:
            texts["system"] = Text(self.system or "", self.system_file)
        return texts | {"prompt": Text(self.prompt or "", self.prompt_file)}


class LlmStep(ModelStep):
    kind: Literal["llm"]


class AgentStep(ModelStep):
    kind: Literal["agent"]
    tools: list[Name] = Field(default_factory=list)
    max_turns: int = Field(default=10, ge=1)

    def _prompt(self) -> Prompt:
        return replace(super()._prompt(), tools=self.tools, max_turns=self.max_turns)


class AppStep(BaseStep):
    """The keys of a step that runs the repository's own code."""

    arguments: Json = Field(default=None, alias="with")
    # None stands for every file of the app.
    watch: list[Name] | None = None
    cwd: Name | None = None
    env: dict[VariableName, VariableValue] = Field(default_factory=dict)


class CodeStep(AppStep):
    kind: Literal["javascript", "python"]
    code: str | None = None
    code_file: Name | None = None
    call: Name | None = None

    @field_validator("call")
    @classmethod
    def _names_a_function(cls, call: str | None, info: ValidationInfo) -> str | None:
        if call is not None:
            parse_target(call, info.data["kind"])
        return call

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        self._require_one("code", "code_file", "call")
        extra = [key for key in ("with", "watch", "cwd", "env") if key in self.written()]
        if self.call is None and extra:
            raise ValueError(f"`{extra[0]}` goes with `call`, not with inline code")
        return self

    @property
    def traits(self) -> Traits:
        if self.call is None:
            return Traits(in_sandbox=True)
        app = AppEntry(self.kind, self.call, self.cwd, self.env, self.watch)
        return Traits(app=app, arguments=self.arguments, in_sandbox=True)

    def texts(self) -> dict[str, Text]:
        if self.call is not None:
            return {}
        return {"code": Code(self.code or "", self.code_file, language=self.kind)}


class CommandStep(AppStep):
    kind: Literal["command"]
    # A shell line. Never a template, so that no data can become a command.
    line: Name = Field(alias="run")

    @property
    def traits(self) -> Traits:
        app = AppEntry(self.kind, self.line, self.cwd, self.env, self.watch)
        return Traits(app=app, arguments=self.arguments, in_sandbox=True, gives="stdout")


class ToolStep(BaseStep):
    kind: Literal["tool"]
    tool: Name
    arguments: JsonObject = Field(default_factory=dict, alias="with")

    @property
    def traits(self) -> Traits:
        return Traits(tool=self.tool, arguments=self.arguments)


class OtherStep(BaseStep):
    """In a file of another format, a step that is of none of the kinds above."""

    kind: Literal["other"]


WrittenStep = LlmStep | AgentStep | CodeStep | CommandStep | ToolStep


def is_own_code(step: Step) -> TypeGuard[CodeStep | CommandStep]:
    """Whether it runs the repository's app, rather than code that the workflow holds."""
    return isinstance(step, CommandStep) or (isinstance(step, CodeStep) and step.call is not None)


class Example(Spec):
    trigger: JsonObject = Field(default_factory=dict)
    inputs: JsonObject = Field(default_factory=dict)
    stubs: StubsByTool = Field(default_factory=dict)


class Scorer(Check):
    """A check that gives the workflow's finished runs a score."""

    condition: Condition | None = Field(default=None, alias="if")
    # Whose output and calls it reads; else the last step's output, and all calls.
    step: Name | None = None


class WorkflowFile(Spec):
    description: str | None = None
    inputs: JsonObject = Field(default_factory=dict)
    examples: list[Example] = Field(default_factory=list)
    scorers: list[Scorer] = Field(default_factory=list)
    steps: dict[str, Annotated[WrittenStep, Field(discriminator="kind")]] = Field(min_length=1)


@dataclass(frozen=True)
class Workflow:
    """Its steps have `prompt`, `system` and `code` filled in from the files that they name."""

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
