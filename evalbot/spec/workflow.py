"""A workflow file: steps in order, by key."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from evalbot.spec.base import JsonSchema, Name, Seconds, Spec
from evalbot.spec.document import Document
from evalbot.values import JsonObject, to_json

# Keys whose text may stand in a file instead, named by `<key>_file`.
TEXT_KEYS = ("prompt", "system", "code")


def _bare_expression(condition: Any) -> Any:
    if isinstance(condition, bool):
        return to_json(condition)
    if isinstance(condition, str) and condition.count("{{") == 1:
        return condition.strip().removeprefix("{{").removesuffix("}}").strip()
    return condition


Condition = Annotated[Name, BeforeValidator(_bare_expression, json_schema_input_type=str | bool)]


class BaseStep(Spec):
    description: str | None = None
    condition: Condition | None = Field(default=None, alias="if")
    timeout: Seconds | None = None

    def _require_one(self, *keys: str, optional: bool = False) -> None:
        given = [key for key in keys if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"has both `{given[0]}` and `{given[1]}`; keep one")
        if not given and not optional:
            raise ValueError("needs " + " or ".join(f"`{key}`" for key in keys))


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


class LlmStep(ModelStep):
    kind: Literal["llm"]


class AgentStep(ModelStep):
    kind: Literal["agent"]
    tools: list[Name] = Field(default_factory=list)
    max_turns: int = Field(default=10, ge=1)


class CodeStep(BaseStep):
    kind: Literal["javascript", "python"]
    code: str | None = None
    code_file: Name | None = None

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        self._require_one("code", "code_file")
        return self


class ToolStep(BaseStep):
    kind: Literal["tool"]
    tool: Name
    arguments: JsonObject = Field(default_factory=dict, alias="with")


Step = Annotated[LlmStep | AgentStep | CodeStep | ToolStep, Field(discriminator="kind")]


class Example(Spec):
    trigger: JsonObject = Field(default_factory=dict)
    inputs: JsonObject = Field(default_factory=dict)


class WorkflowFile(Spec):
    description: str | None = None
    inputs: JsonObject = Field(default_factory=dict)
    examples: list[Example] = Field(default_factory=list)
    steps: dict[str, Step] = Field(min_length=1)


@dataclass(frozen=True)
class Workflow:
    """Its steps have `prompt`, `system` and `code` filled in from the files that they name."""

    name: str
    document: Document
    inputs: JsonObject
    steps: dict[str, Step]

    @property
    def file(self) -> str:
        return self.document.path

    def upstream_of(self, key: str) -> list[str]:
        keys = list(self.steps)
        return keys[: keys.index(key)]
