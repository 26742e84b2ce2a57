"""A request that an app wrote itself, as a call like any other."""

import base64
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from evalbot.errors import CannotEvaluate
from evalbot.json_text import parse_json
from evalbot.models.call import Fallback, ModelCall, NoAnswer, Rejected, Unfinished
from evalbot.models.conversation import Asked, ToolRequest
from evalbot.models.tokens import Tokens, encode, guess_tokens, output_cap
from evalbot.models.wire import MISSHAPEN, chat, events, format_named, read_reply, whole
from evalbot.models.wire.format import Format
from evalbot.models.wire.tools import Toolbox
from evalbot.spec.providers import ALWAYS_OFFERED, PROVIDERS
from evalbot.spec.settings import Model, Settings
from evalbot.values import Json, JsonObject, dig

# The rest of an app's query is left behind: it may hold a key.
_QUERY = ("beta", "alt", "api-version")


@dataclass(frozen=True)
class Forwarded:
    """A reply, as the app is to get it."""

    body: bytes
    content_type: str = "application/json"
    tool_requests: tuple[ToolRequest, ...] = ()


@dataclass(frozen=True)
class AppRequest:
    """An app's request to a model. `body` may be edited until `call` is made of it."""

    model: Model
    wire: Format
    path: str
    body: JsonObject
    query: str = ""
    headers: Mapping[str, str] | None = None
    # Embeddings, pictures and speech are no turn of a conversation.
    is_turn: bool = True
    # A form's type and bytes. `body` then holds its fields, with digests for its files.
    upload: tuple[str, bytes] | None = None

    @property
    def asked(self) -> Asked:
        return self.wire.read_request(self.model.model, self.body if self.is_turn else {})

    def to(self, model: Model) -> "AppRequest":
        """The same request for another model, whose provider has to speak the app's format."""
        service, end = model.service, self.wire.PATHS.search(self.path)
        assert end
        if self.wire not in map(format_named, service.formats):
            raise CannotEvaluate(
                f"the app writes its requests for `{self.model.vendor}`, in a format that "
                f"`{model.vendor}` does not take; ask for `{model.model}` through a server that "
                "does, such as OpenRouter or LiteLLM"
            )
        path, body = end[0], self.body
        if named := end.groupdict().get("model"):
            other = quote(model.model.removeprefix("models/"), safe="")
            path = path.replace(f"/{named}:", f"/{other}:").replace(f"/{named}/", f"/{other}/")
        else:
            body = body | {"model": model.model}
        is_guest = model.vendor == "gemini" and self.wire is chat
        path = (service.app_mounts if is_guest else service.mount) + path
        query = urlencode([pair for pair in parse_qsl(self.query) if pair[0] != "api-version"])
        return replace(self, model=model, path=path, body=body, query=query)

    def call(self) -> ModelCall[Forwarded]:
        if not self.is_turn:
            is_embedding = "embed" in self.path.rpartition("/")[2].rpartition(":")[2].lower()
            return ModelCall(
                *(self.model, self.wire, self.path, self.body, self.wire.tokens),
                read=_read_embeddings if is_embedding else _read_media,
                output_cap=1 if is_embedding else None,
                query=self.query,
                is_turn=False,
                upload=self.upload,
            )
        plain = self._turn(self.body, hides_usage=False)
        if not (self.wire is chat and (counted := chat.with_usage(self.body))):
            return plain
        call = self._turn(counted, hides_usage=True)
        if self.model.vendor != "openai":
            call.fallbacks = [Fallback(re.compile("stream_options"), plain)]
        return call

    def _turn(self, body: JsonObject, *, hides_usage: bool) -> ModelCall[Forwarded]:
        asked = self.asked
        reader = _Reader(self.wire, asked, hides_usage)
        return ModelCall(
            *(self.model, self.wire, self.path, body, reader.tokens, reader.read),
            output_cap=output_cap(asked.params),
            headers=self.headers or {},
            query=self.query,
        )


class _Route(NamedTuple):
    vendor: str
    wire: Format
    path: str
    # As the path names it, if it does.
    model: str | None
    is_turn: bool


def recognise(
    settings: Settings, method: str, host: str, path: str, headers: Mapping[str, Json], data: bytes
) -> AppRequest | None:
    """The model call that a request is, if it is one. `host` is empty for the gateway's own.

    The host says only whose models are meant. Where the call and its key go, the settings say.
    """
    path, _, query = path.partition("?")
    host = _plain(host)
    entries = _entries_at(settings, host)
    vendors = [entry.vendor for entry in entries] + _vendors_at(host, path)
    routes = (route for vendor in vendors for route in _routes(vendor, path))
    if method != "POST" or not (route := next(routes, None)):
        return None
    content_type = str(headers.get("content-type", ""))
    is_form = not route.is_turn and content_type.startswith("multipart/form-data")
    body = _fields(content_type, data) if is_form else _json(data)
    name = route.model or dig(body, "model")
    if not (isinstance(body, dict) and isinstance(name, str) and name.strip()):
        raise Rejected(f"a request to `{path}` is a JSON object with a `model`", 400)
    if any(entry.vendor == route.vendor for entry in entries):
        settings = settings.model_copy(update={"models": dict(enumerate(entries))})
    request = AppRequest(
        settings.served_by(route.vendor, name),
        route.wire,
        route.path,
        body,
        urlencode([pair for pair in parse_qsl(query) if pair[0] in _QUERY]),
        {name: str(headers[name]) for name in route.wire.HEADERS if name in headers},
        route.is_turn,
    )
    if request.asked.reaches_out:
        raise CannotEvaluate(
            "the app has its provider call an MCP server, whose effects cannot be held back"
        )
    return replace(request, upload=(content_type, data)) if is_form else request


def _plain(host: str) -> str:
    return re.sub(r"\.?(:443|:80)?$", "", host.lower(), count=1)


def _entries_at(settings: Settings, host: str) -> list[Model]:
    models = sorted(settings.models.items(), key=lambda item: item[0] != "default")
    return [m for _, m in models if m.base_url and _plain(urlsplit(m.base_url).netloc) == host]


def _vendors_at(host: str, path: str) -> list[str]:
    if host:
        return [name for name, service in PROVIDERS.items() if service.is_at(host)][:1]
    first = path.removeprefix("/").partition("/")[0]
    if first in PROVIDERS:
        return [first]
    # A client that expects /v1 in the base URL, or does not, gets there all the same.
    is_direct = re.fullmatch(r"(/v1)*(/chat|/audio|/images)?/\w+", path)
    return list(ALWAYS_OFFERED) if is_direct else []


def _routes(vendor: str, path: str) -> Iterator[_Route]:
    """Only what the patterns match is sent on, so an app can do nothing else with the key."""
    service = PROVIDERS[vendor]
    for wire in map(format_named, service.formats):
        if end := wire.PATHS.search(path):
            mount = re.search(f"({service.app_mounts})?$", path[: end.start()])
            assert mount
            named = mount.groupdict() | end.groupdict()
            model = named.get("model") and unquote(named["model"])
            yield _Route(vendor, wire, mount[0] + end[0], model, not named.get("other"))


def _json(data: bytes) -> Json:
    with suppress(ValueError):
        return parse_json(data.decode(errors="replace"))
    return None


def _fields(content_type: str, data: bytes) -> JsonObject:
    """A form without its boundary, which differs each time. A repeated field is a list."""
    from email import message_from_bytes

    found: dict[str, list[str]] = {}
    for part in message_from_bytes(f"content-type: {content_type}\r\n\r\n".encode() + data).walk():
        if isinstance(content := part.get_payload(decode=True), bytes):
            is_file = part.get_filename() is not None
            value = sha256(content).hexdigest() if is_file else content.decode(errors="replace")
            name = part.get_param("name", header="content-disposition")
            found.setdefault(str(name), []).append(value)
    return {name: values if values[1:] else values[0] for name, values in found.items()}


@dataclass(frozen=True)
class _Reader:
    wire: Format
    asked: Asked
    hides_usage: bool

    def read(self, reply: Json) -> tuple[Forwarded, bool]:
        try:
            body = whole(self.wire, reply)
            calls = tuple(self.wire.calls_in(body or {}))
        except MISSHAPEN:
            raise NoAnswer from None
        _, cacheable = read_reply(self.wire, lambda: self.asked, body, Toolbox(()))
        if not isinstance(reply, str):
            return Forwarded(encode(reply), tool_requests=calls), cacheable
        stream = chat.without_usage(reply) if self.hides_usage else reply
        is_binary = self.wire.STREAM_TYPE == events.BINARY
        data = events.to_binary(stream) if is_binary else stream.encode(errors="replace")
        return Forwarded(data, self.wire.STREAM_TYPE, calls), cacheable

    def tokens(self, reply: Json) -> Tokens:
        try:
            body = whole(self.wire, reply)
        except (NoAnswer, *MISSHAPEN):
            return Tokens(0, 0)
        reported = self.wire.tokens(body)
        if reported.total or body is reply:
            return reported
        # The stream's own length is mostly framing.
        return Tokens(0, guess_tokens(body))


def _read_embeddings(reply: Json) -> tuple[Forwarded, bool]:
    match reply:
        case {"data": list(items)} | {"embeddings": list(items)}:
            pass
        case {"embedding": item}:
            items = [item]
        case _:
            raise NoAnswer
    if not (items and all(dig(item, "embedding") or dig(item, "values") for item in items)):
        raise Unfinished("an empty reply")
    return Forwarded(encode(reply)), True


def _read_media(reply: Json) -> tuple[Forwarded, bool]:
    match reply:
        case {"content_type": str(kind), "data": str(data)}:
            return Forwarded(base64.b64decode(data), kind), True
        case str():
            kind = events.TEXT if events.is_stream(reply) else "text/plain; charset=utf-8"
            return Forwarded(reply.encode(errors="replace"), kind), not events.is_stream(reply)
        case {"error": dict()}:
            raise NoAnswer
    return Forwarded(encode(reply)), True
