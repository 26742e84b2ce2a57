"""An eval's `scenario`: a person, played by a model, who talks to the step."""

import posixpath
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from evalbot.spec.base import Name, Seconds, Spec
from evalbot.spec.settings import Tool
from evalbot.values import JsonObject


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


class Scenario(Spec):
    prompt: Name = Field(
        description="Who the person is, and what they want. The step never sees it."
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
