"""An eval's `scenario`: a person who talks to the step, by a script or played by a model."""

import posixpath
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_serializer, model_validator

from evalbot.spec.base import Name, Seconds, Spec
from evalbot.spec.settings import Tool
from evalbot.values import Json, JsonObject, is_number, to_text


def _by_file_name(files: Any) -> Any:
    is_paths = isinstance(files, list) and all(isinstance(path, str) for path in files)
    return {posixpath.basename(path): path for path in files} if is_paths else files


def _by_tool_name(tools: Any) -> Any:
    is_names = isinstance(tools, list) and all(isinstance(name, str) for name in tools)
    return dict.fromkeys(tools) if is_names else tools


Files = Annotated[
    dict[str, Name],
    BeforeValidator(_by_file_name, json_schema_input_type=list[str] | dict[str, str]),
]
Actions = Annotated[
    dict[str, Tool | None],
    BeforeValidator(_by_tool_name, json_schema_input_type=list[str] | dict[str, Tool | None]),
]


def _as_text(said: Any) -> Any:
    return to_text(said) if is_number(said) else said


class Turn(Spec):
    say: Annotated[Name, BeforeValidator(_as_text, json_schema_input_type=str | float)] = Field(
        description="What the person writes."
    )
    # Validated once any `$from` in them is filled in, and then kept with the eval's other checks.
    expect: list[Json] = Field(
        default_factory=list,
        exclude=True,
        description="Checks of the answer to this message, and of the calls made for it.",
    )


WrittenTurn = Annotated[
    Turn,
    BeforeValidator(
        lambda turn: turn if isinstance(turn, dict) else {"say": turn},
        json_schema_input_type=str | float | Turn,
    ),
]
_FOR_A_MODEL = ("prompt", "max_turns", "files", "tools", "reveal")


class Scenario(Spec):
    prompt: Name | None = Field(
        default=None,
        description="Who the person is, and what they want, for a model to play them. The step "
        "never sees it.",
    )
    turns: list[WrittenTurn] = Field(
        default_factory=list,
        max_length=200,
        description="In place of `prompt`: the person's messages, each a text or `{say, expect}`.",
    )
    max_turns: int = Field(
        default=10, ge=1, le=200, description="The conversation ends after this many answers."
    )
    max_seconds: Seconds = Field(
        default=300, description="The conversation ends after this many seconds."
    )
    files: Files = Field(
        default_factory=dict,
        description="Text files that the person can send: paths, or paths by the names that the "
        "person knows.",
    )
    tools: Actions = Field(
        default_factory=dict,
        description="What the person can do besides writing: names of tools in evalbot.yaml, or "
        "their definitions.",
    )
    reveal: list[Name] = Field(
        default_factory=list,
        description="The step's tools whose arguments and answers the person sees.",
    )
    state: JsonObject = Field(
        default_factory=dict, description="Data that the conversation starts with."
    )
    summary_prompt: Name | None = Field(
        default=None,
        description="A prompt that summarises the transcript. Judges then read the summary.",
    )

    @model_validator(mode="after")
    def _has_one_person(self) -> Self:
        if not (self.prompt or self.turns):
            raise ValueError("needs `turns`, or a `prompt` for a model to play the person")
        for key in _FOR_A_MODEL if self.turns else ():
            if key in self.model_fields_set:
                raise ValueError(f"`{key}` is for a person played by a model, not for `turns`")
        return self

    @model_serializer(mode="wrap")
    def _without_unset_turns(self, dump: Any) -> JsonObject:
        """They would change the digests that stored answers are tied to."""
        return {key: value for key, value in dump(self).items() if value or key != "turns"}

    @property
    def most_answers(self) -> int:
        return len(self.turns) or self.max_turns
