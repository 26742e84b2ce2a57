"""A model call, in terms that every wire format shares."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject

# "paused" asks to be sent back so that the model can go on; "discarded" may not be used.
Stop = Literal["done", "cut_off", "refused", "paused", "discarded"]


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
    stop: Stop = "done"
    tool_requests: tuple[ToolRequest, ...] = ()
    # The reply in the provider's own terms, which it wants back unchanged in the next turn.
    native: Json = None
    # Whether it holds something besides text and reasoning: a tool call, an image or a sound.
    has_more: bool = False
    # The schema was given in words, so the provider did not hold the reply to it.
    unenforced: bool = False
    # The limit that cut it off, if that was evalbot's and not the user's.
    own_cap: int | None = None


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
    # Stands for another program's request, so it goes as it is, to the API that `model` names.
    exact_api: bool = False
