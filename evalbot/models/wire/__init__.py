"""The wire formats, one module each, and the way from a Request to a call in one of them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from evalbot.errors import CannotEvaluate
from evalbot.models.call import Call, Unreadable
from evalbot.models.conversation import Reply, Request
from evalbot.models.tokens import Tokens, output_cap
from evalbot.models.wire import chat, messages, responses
from evalbot.models.wire.tools import Toolbox
from evalbot.spec.settings import Model, Provider
from evalbot.values import Json, JsonObject


class Format(Protocol):
    PATH: str

    def cap_name(self, model: Model) -> str:
        """What `max_tokens` is called there."""

    def write(self, request: Request, params: JsonObject, tools: Toolbox) -> JsonObject: ...

    def read(self, body: Json, tools: Toolbox) -> Reply:
        """May trip over a body of the wrong shape."""

    def tokens(self, body: Json) -> Tokens:
        """Takes a body of any shape."""


FORMATS: dict[Provider, Format] = {
    "openai": chat,
    "openai-responses": responses,
    "anthropic": messages,
}


def to_call(request: Request, keep: Callable[[Reply], bool] | None = None) -> Call[Reply]:
    wire = FORMATS[request.model.provider]
    params = _params(request, wire)
    tools = Toolbox(request.tools)

    def read(body: Json) -> tuple[Reply, bool]:
        try:
            reply = wire.read(body, tools)
        except (LookupError, TypeError, AttributeError):
            raise Unreadable from None
        if reply.stop not in ("done", "paused"):
            return replace(reply, tool_requests=()), False
        return reply, keep is None or keep(reply)

    body = wire.write(request, params, tools)
    return Call(request.model, wire.PATH, body, wire.tokens, read, output_cap(params))


def _params(request: Request, wire: Format) -> JsonObject:
    """The request's parameters over the model's; null takes one away."""
    params = {}
    for name, value in (*request.model.params.items(), *request.params.items()):
        params[wire.cap_name(request.model) if name == "max_tokens" else name] = value
    if params.get("stream"):
        raise CannotEvaluate("`stream` cannot be set in `params`: replies are read whole")
    for name, kind in (("tools", list), ("text", dict), ("output_config", dict)):
        if not isinstance(params.get(name) or kind(), kind):
            shape = "a list" if kind is list else "a mapping"
            raise CannotEvaluate(f"`{name}` in `params` must be {shape}")
    return {name: value for name, value in params.items() if value is not None}
