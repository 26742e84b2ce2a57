"""A request that an app wrote itself, as a call like any other."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import parse_qs

from evalbot.models.call import ModelCall, NoAnswer, Unfinished
from evalbot.models.conversation import ToolRequest
from evalbot.models.tokens import Tokens, count, guess_tokens, output_cap
from evalbot.models.wire import FORMATS, read_reply, streams, traffic
from evalbot.models.wire.tools import Toolbox
from evalbot.spec.settings import Model, Provider
from evalbot.values import Json, JsonObject, dig, to_json

EMBEDDINGS = "/embeddings"
# All that an app can do with the key. Each path follows /v1.
PROVIDERS: dict[str, Provider] = {
    **{wire.PATH: provider for provider, wire in FORMATS.items()},
    EMBEDDINGS: "openai",
}
_ASSEMBLERS: dict[Provider, Callable[[str], JsonObject]] = {
    "openai": streams.chat,
    "openai-responses": streams.responses,
    "anthropic": streams.messages,
}
# The app's other headers describe its SDK, or would choose whose account pays.
_HEADERS = ("anthropic-version", "anthropic-beta", "openai-beta")
_MISSHAPEN = (LookupError, TypeError, AttributeError)


@dataclass(frozen=True)
class Forwarded:
    """A reply, as the app is to get it."""

    body: str
    content_type: str = "application/json"
    tool_requests: tuple[ToolRequest, ...] = ()


def forwarded_call(
    model: Model, path: str, query: str, headers: Mapping[str, Json], body: JsonObject
) -> ModelCall[Forwarded]:
    if path == EMBEDDINGS:
        return ModelCall(
            model, path, body, _embedded, _read_embeddings, output_cap=1, is_turn=False
        )
    options = body.get("stream_options") or {}
    # Chat completions report a stream's usage only when they are asked to.
    hides_usage = (
        model.provider == "openai"
        and bool(body.get("stream"))
        and isinstance(options, dict)
        and not options.get("include_usage")
    )
    if hides_usage:
        body = body | {"stream_options": options | {"include_usage": True}}
    reader = _Reader(model.provider, body, hides_usage)
    kept = {name: str(headers[name]) for name in _HEADERS if name in headers}
    beta = "beta=true" if parse_qs(query).get("beta") == ["true"] else ""
    return ModelCall(model, path, body, reader.tokens, reader.read, output_cap(body), kept, beta)


@dataclass(frozen=True)
class _Reader:
    provider: Provider
    sent: JsonObject
    hides_usage: bool

    def read(self, reply: Json) -> tuple[Forwarded, bool]:
        try:
            whole = self._whole(reply)
            calls = tuple(traffic.calls_in(whole or {}))
        except _MISSHAPEN:
            raise NoAnswer from None
        _, cacheable = read_reply(FORMATS[self.provider], self.sent, whole, Toolbox(()))
        if not isinstance(reply, str):
            return Forwarded(to_json(reply), tool_requests=calls), cacheable
        stream = streams.without_usage(reply) if self.hides_usage else reply
        return Forwarded(stream, "text/event-stream", calls), cacheable

    def tokens(self, reply: Json) -> Tokens:
        try:
            whole = self._whole(reply)
        except (NoAnswer, *_MISSHAPEN):
            return Tokens(0, 0)
        reported = FORMATS[self.provider].tokens(whole)
        if reported.total or whole is reply:
            return reported
        # The stream's own length is mostly framing.
        return Tokens(0, guess_tokens(whole))

    def _whole(self, reply: Json) -> Json:
        is_stream = isinstance(reply, str) and streams.is_stream(reply)
        return _ASSEMBLERS[self.provider](reply) if is_stream else reply


def _read_embeddings(reply: Json) -> tuple[Forwarded, bool]:
    if not (isinstance(reply, dict) and isinstance(reply.get("data"), list)):
        raise NoAnswer
    if not (reply["data"] and all(dig(item, "embedding") for item in reply["data"])):
        raise Unfinished("an empty reply")
    return Forwarded(to_json(reply)), True


def _embedded(reply: Json) -> Tokens:
    return Tokens(count(reply, "usage", "prompt_tokens"), 0)
