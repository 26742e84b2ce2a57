"""A model call, in terms that every wire format shares."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject


@dataclass(frozen=True)
class OfferedTool:
    name: str
    description: str
    parameters: JsonObject


@dataclass(frozen=True)
class ToolRequest:
    id: str
    # The tool's own name; for a tool that was not offered, whatever the model wrote.
    name: str
    # The raw text, if it was not a JSON object.
    args: Json
    # What to tell the model, if the call cannot be made.
    problem: str | None = None


@dataclass(frozen=True)
class ToolAnswer:
    id: str
    text: str
    failed: bool = False


@dataclass(frozen=True)
class Reply:
    # The answer alone, without any reasoning. For a refusal, the model's words.
    text: str
    # "paused" asks to be sent back so that the model can go on; "discarded" may not be used.
    stop: Literal["done", "cut_off", "refused", "paused", "discarded"] = "done"
    tool_requests: tuple[ToolRequest, ...] = ()
    # The reply in the provider's own terms, which it wants back unchanged in the next turn.
    native: Json = None


# What the user said, what the model replied, or the answers to all of that reply's tool requests.
Message = str | Reply | tuple[ToolAnswer, ...]


@dataclass(frozen=True)
class Request:
    model: Model
    messages: Sequence[Message]
    system: str | None = None
    tools: Sequence[OfferedTool] = ()
    schema: JsonObject | None = None
    # Laid over the model's own `params`.
    params: JsonObject = field(default_factory=dict)
