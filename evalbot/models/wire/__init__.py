"""The wire formats, one module each, and the way from a Request to a call in one of them."""

import functools
import re
from collections.abc import Callable
from importlib import import_module
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from evalbot.errors import CannotEvaluate
from evalbot.models.call import Fallback, ModelCall, NoAnswer, Unfinished
from evalbot.models.conversation import Asked, Reply, Request
from evalbot.models.endpoint import is_openai_itself
from evalbot.models.tokens import output_cap
from evalbot.models.wire import chat, chat_params, events, messages, responses
from evalbot.models.wire.format import Format
from evalbot.models.wire.tools import Toolbox
from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject, dig, to_json

_ABOUT_THE_SCHEMA = re.compile(
    r"schema|grammar|response_format|output_config|text\.format|structured.output|union types"
    r"|outputConfig|mime type",
    re.I,
)
# What a format's reader raises when it trips over a reply of the wrong shape.
MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError)
_ABOUT_THE_CAP = re.compile(r"max_\w*tokens|context (length|limit|window)", re.I)


@functools.cache
def format_named(module: str) -> Format:
    return cast(Format, import_module(f"{__name__}.{module}"))


def format_of(model: Model) -> Format:
    return format_named(model.service.formats[0])


def whole(wire: Format, reply: Json) -> Json:
    """A reply, put together if it is a stream."""
    return wire.assemble(events.payloads(reply)) if events.is_stream(reply) else reply


def read_reply(
    wire: Format, asked: Callable[[], Asked], body: Json, tools: Toolbox
) -> tuple[Reply, bool]:
    """The reply, and whether it may be cached. Raises Unreadable."""
    if not body:
        raise Unfinished("an empty reply")
    try:
        reply = wire.read(body, tools)
    except MISSHAPEN:
        raise NoAnswer from None
    if reply.stop not in ("done", "paused"):
        return replace(reply, tool_requests=()), False
    if reply.text.strip() or reply.has_more or reply.stop == "paused":
        return reply, True
    # A model that ends its turn without a word still writes a token or two. An outage writes none.
    if asked().may_get_silence and wire.tokens(body).output:
        return reply, False
    raise Unfinished("an empty reply")


def to_call(request: Request, keep: Callable[[Reply], bool] | None = None) -> ModelCall[Reply]:
    wire = format_of(request.model)
    params = _params(request, wire)
    # OpenAI's newer models take function tools only through Responses.
    may_move = wire is chat and is_openai_itself(request.model) and not request.exact_api
    if may_move and (moved := chat_params.for_responses(params)) is not None:
        wire, params = responses, moved
    caps = messages.own_caps(params) if wire is messages else []
    draft = _Draft(wire, request, params, caps, keep)
    if request.schema is not None and (
        dig(params, *wire.FORMAT_KEYS) or not wire.output_format(request.schema)
    ):
        draft = draft.with_schema_in_words(request.schema)
    return draft.call()


class _Draft(Struct, frozen=True):
    """One way to put a request."""

    wire: Format
    request: Request
    params: JsonObject
    # evalbot's own limits on output, where the API needs one. The first is sent.
    caps: list[int]
    keep: Callable[[Reply], bool] | None
    unenforced: bool = False

    def with_schema_in_words(self, schema: JsonObject) -> "_Draft":
        wanted = f"Reply with JSON alone. It must fit this JSON Schema: {to_json(schema)}"
        system = "\n\n".join(filter(None, [self.request.system, wanted]))
        request = replace(self.request, system=system, schema=None)
        return replace(self, request=request, unenforced=True)

    def call(self) -> ModelCall[Reply]:
        wire, request, tools = self.wire, self.request, Toolbox(self.request.tools)
        model = request.model
        own_cap = {"max_tokens": self.caps[0]} if self.caps else {}
        body = wire.write(request, own_cap | self.params, tools)

        def read(received: Json) -> tuple[Reply, bool]:
            reply, cacheable = read_reply(
                wire, lambda: wire.read_request(model.model, body), received, tools
            )
            reply = replace(reply, unenforced=self.unenforced)
            if self.caps and dig(received, "stop_reason") == "max_tokens":
                reply = replace(reply, own_cap=self.caps[0])
            return reply, cacheable and (self.keep is None or self.keep(reply))

        fallbacks = []
        if request.schema is not None and not request.exact_api:
            in_words = self.with_schema_in_words(request.schema)
            fallbacks.append(Fallback(_ABOUT_THE_SCHEMA, in_words.call()))
        if lower := self.caps[1:]:
            fallbacks.append(Fallback(_ABOUT_THE_CAP, replace(self, caps=lower).call()))
        cap = output_cap(self.params)
        path = model.service.mount + wire.path(model.model)
        return ModelCall(model, wire, path, body, wire.tokens, read, cap, fallbacks=fallbacks)


def _params(request: Request, wire: Format) -> JsonObject:
    """The request's parameters over the model's; null takes one away."""
    params = {}
    for name, value in (*request.model.params.items(), *request.params.items()):
        params[wire.cap_name(request.model) if name == "max_tokens" else name] = value
    if not params:
        return params
    if params.get("stream"):
        raise CannotEvaluate("`stream` cannot be set in `params`: replies are read whole")
    params = {name: value for name, value in params.items() if value is not None}
    shapes = {"tools": list, "text": dict, "output_config": dict}
    if "reasoning_effort" in params:
        shapes["reasoning"] = dict
    for name, kind in shapes.items():
        if not isinstance(params.get(name, kind()), kind):
            shape = "a list" if kind is list else "a mapping"
            raise CannotEvaluate(f"`{name}` in `params` must be {shape}")
    return params
