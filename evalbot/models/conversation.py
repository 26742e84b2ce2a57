"""A model call, in terms that every wire format shares."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, Self

from msgspec import Struct, field
from msgspec.structs import replace

from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject, to_text

# "paused" asks to be sent back so that the model can go on; "discarded" may not be used.
Stop = Literal["done", "cut_off", "refused", "paused", "discarded"]
Role = Literal["system", "user", "assistant", "tool"]


class OfferedTool(Struct, frozen=True):
    name: str
    description: str
    parameters: JsonObject


class ToolRequest(Struct, frozen=True):
    id: str
    # The tool's own name; for a tool that was not offered, whatever the model wrote.
    name: str
    # The raw text, if it was not a JSON object.
    args: Json
    # What to tell the model, if the call cannot be made.
    problem: str | None = None


class ToolAnswer(Struct, frozen=True):
    id: str
    text: str
    failed: bool = False


class Reply(Struct, frozen=True):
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


class Attachment(Struct, frozen=True):
    """An image or a PDF."""

    name: str
    media_type: str
    base64: str

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


class Parts(Struct, frozen=True):
    """A user's message that holds more than text."""

    parts: tuple[str | Attachment, ...]


# What the user said, what the model replied, or the answers to all of that reply's tool requests.
Message = str | Parts | Reply | tuple[ToolAnswer, ...]


class Request(Struct, frozen=True):
    model: Model
    messages: Sequence[Message]
    system: str | None = None
    tools: Sequence[OfferedTool] = ()
    schema: JsonObject | None = None
    # Laid over the model's own `params`.
    params: JsonObject = field(default_factory=dict)
    # Stands for another program's request, so it goes as it is, to the API that `model` names.
    exact_api: bool = False


class PlacedToolAnswer(Struct, frozen=True):
    """A tool's answer, in its place in a request."""

    id: str
    value: Json
    is_error: bool
    # Puts another text in that place, and says whether it is an error.
    replace: Callable[[str, bool], None]
    # As the same request shows it. None if the provider keeps the conversation.
    call: ToolRequest | None = None


class Said(Struct, frozen=True):
    """One message of a request."""

    role: Role
    text: str
    calls: tuple[ToolRequest, ...] = ()
    answer: PlacedToolAnswer | None = None

    @classmethod
    def answering(cls, answer: PlacedToolAnswer) -> Self:
        return cls("tool", to_text(answer.value), answer=answer)


class Asked(Struct, frozen=True):
    """A request as it went over the wire, in whichever format and whoever wrote it."""

    model: str
    # As its format spells them.
    params: JsonObject
    # The system's too.
    messages: tuple[Said, ...]
    # Without those that the provider runs itself.
    tools: tuple[OfferedTool, ...]
    # It has the provider call an MCP server, beyond anything that could hold that back.
    reaches_out: bool = False

    @property
    def system(self) -> str:
        return "\n\n".join(said.text for said in self.messages if said.role == "system")

    @property
    def may_get_silence(self) -> bool:
        """Whether the model may have nothing to add: it ends in tool answers, or its own words."""
        return any(said.role in ("tool", "assistant") for said in self.messages[-1:])

    def tool_answers(self) -> Iterator[PlacedToolAnswer]:
        calls: dict[str, ToolRequest] = {}
        for said in self.messages:
            calls |= {call.id: call for call in said.calls}
            if answer := said.answer:
                yield replace(answer, call=answer.call or calls.get(answer.id))
