"""Anthropic's Messages API."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from evalbot.models.call import NoAnswer, Unfinished
from evalbot.models.conversation import (
    Asked,
    Attachment,
    Message,
    Parts,
    PlacedToolAnswer,
    Reply,
    Request,
    Said,
    ToolRequest,
)
from evalbot.models.reply_text import without_thinking
from evalbot.models.tokens import Tokens, count
from evalbot.models.wire import events, reading
from evalbot.models.wire.chat import types_of
from evalbot.models.wire.format import Outgoing
from evalbot.models.wire.stops import stop_in
from evalbot.models.wire.tools import Toolbox
from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject, to_json, to_text

PATHS = re.compile(r"/messages$")
HEADERS = ["anthropic-version", "anthropic-beta"]
FORMAT_KEYS = ["output_config", "format"]
STREAM_TYPE = events.TEXT
VERSION = "2023-06-01"
# The most that Anthropic's SDK allows without streaming, and what it allows every model.
HIGH_CAP = 21_333
LOW_CAP = 8192
_TEXT_OR_THOUGHT = ("text", "thinking", "redacted_thinking")
_DEFINITIONS = ("$defs", "definitions")
_STRING_FORMATS = (
    *("date-time", "time", "date", "duration"),
    *("email", "hostname", "uri", "ipv4", "ipv6", "uuid"),
)


class _Inexpressible(Exception):
    pass


def path(model: str) -> str:
    return "/messages"


def authorise(request: Outgoing) -> dict[str, str]:
    return {"anthropic-version": VERSION} | ({"x-api-key": request.key} if request.key else {})


def cap_name(model: Model) -> str:
    return "max_tokens"


def own_caps(params: JsonObject) -> list[int]:
    """The API requires a cap. Where the user sets none, these are tried, the highest first."""
    if "max_tokens" in params:
        return []
    low = LOW_CAP + count(params, "thinking", "budget_tokens")
    return [HIGH_CAP, low] if low < HIGH_CAP else [low]


def output_format(schema: JsonObject) -> JsonObject | None:
    """Closes every object, and moves the keywords that Anthropic refuses into descriptions."""
    try:
        return {"type": "json_schema", "schema": _closed(schema)}
    except _Inexpressible:
        return None


def _closed(schema: Json) -> JsonObject:
    if not isinstance(schema, dict):
        raise _Inexpressible
    rest = {key: value for key, value in schema.items() if key not in ("$schema", "$id")}
    closed: JsonObject = {
        key: {name: _closed(part) for name, part in rest.pop(key).items()}
        for key in _DEFINITIONS
        if key in rest
    }
    if "$ref" in rest:
        return closed | {"$ref": rest["$ref"]}
    closed |= _take_shape(rest)
    closed |= {key: rest.pop(key) for key in ("title", "description") if key in rest}
    if rest:
        closed["description"] = f"{closed.get('description', '')}\n\n{to_json(rest)}".lstrip()
    return closed


def _take_shape(rest: JsonObject) -> JsonObject:
    """Removes from `rest` what says which values are allowed, as far as Anthropic enforces it."""
    for key in ("enum", "const"):
        if key in rest:
            values = rest[key] if key == "enum" else [rest[key]]
            if any(isinstance(value, dict | list) for value in values):
                raise _Inexpressible
            rest.pop("type", None)
            return {key: rest.pop(key)}
    if "properties" not in rest:
        for key in ("anyOf", "oneOf"):
            if key in rest:
                rest.pop("type", None)
                return {"anyOf": [_closed(part) for part in rest.pop(key)]}
    if "allOf" in rest or not (types := types_of(rest)):
        raise _Inexpressible
    shape: JsonObject = {"type": rest.pop("type", types[0])}
    if "object" in types:
        properties, required = rest.pop("properties", {}), rest.pop("required", [])
        others = rest.pop("additionalProperties", None)
        # Closed, an object with keys of the model's choosing could only ever be empty.
        free_keys = others or "patternProperties" in rest or (others is None and not properties)
        if free_keys or not set(required) <= properties.keys():
            raise _Inexpressible
        shape["properties"] = {name: _closed(part) for name, part in properties.items()}
        shape["additionalProperties"] = False
        if required:
            shape["required"] = required
    if "array" in types:
        shape["items"] = _closed(rest.pop("items", None))
        if rest.get("minItems") in (0, 1):
            shape["minItems"] = rest.pop("minItems")
    if "string" in types and rest.get("format") in _STRING_FORMATS:
        shape["format"] = rest.pop("format")
    return shape


def write(request: Request, params: JsonObject, tools: Toolbox) -> JsonObject:
    body = {"max_tokens": params["max_tokens"]} | params | {"model": request.model.model}
    if request.schema is not None:
        wanted = output_format(request.schema)
        body["output_config"] = {**params.get("output_config", {}), "format": wanted}
    if request.system:
        body["system"] = request.system
    if request.tools:
        body["tools"] = [*params.get("tools", ()), *tools.described("input_schema")]
    body["messages"] = [item for message in request.messages for item in _items(message)]
    return body


def _items(message: Message) -> Iterator[JsonObject]:
    if isinstance(message, str):
        yield {"role": "user", "content": message}
    elif isinstance(message, Parts):
        yield {"role": "user", "content": list(map(_block, message.parts))}
    elif isinstance(message, Reply):
        # The model may end its turn without a word, but the API refuses an empty message.
        if content := message.native or message.text:
            yield {"role": "assistant", "content": content}
    else:
        results = [
            {"type": "tool_result", "tool_use_id": answer.id, "content": answer.text}
            | ({"is_error": True} if answer.failed else {})
            for answer in message
        ]
        yield {"role": "user", "content": results}


def _block(part: str | Attachment) -> JsonObject:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "base64", "media_type": part.media_type, "data": part.base64}
    return {"type": "image" if part.is_image else "document", "source": source}


def read_request(model: str, body: JsonObject) -> Asked:
    own = [t for t in reading.objects(body.get("tools")) if t.get("type") in (None, "custom")]
    tools = [found for tool in own for found in reading.offered(tool, tool.get("input_schema"))]
    params = reading.params_in(body, "messages", "system")
    return Asked(model, params, tuple(_said_in(body)), tuple(tools), bool(body.get("mcp_servers")))


def _said_in(body: JsonObject) -> Iterator[Said]:
    yield from reading.said("system", reading.words(body.get("system")))
    for message in reading.objects(body.get("messages")):
        text = reading.words(message.get("content"))
        yield from reading.said(message.get("role"), text, calls_in(message))
        for block in reading.objects(message.get("content")):
            if block.get("type") == "tool_result":
                call_id, failed = str(block.get("tool_use_id") or ""), block.get("is_error") is True
                value, put = reading.answer_in(block.get("content")), partial(_put_answer, block)
                yield Said.answering(PlacedToolAnswer(call_id, value, failed, put))


def _put_answer(block: JsonObject, text: str, failed: bool) -> None:
    block["content"] = text
    block.pop("is_error", None)
    block |= {"is_error": True} if failed else {}


def calls_in(body: JsonObject) -> Iterator[ToolRequest]:
    for block in reading.objects(body.get("content")):
        if block.get("type") == "tool_use":
            yield from reading.called(block.get("id"), block.get("name"), block.get("input"))


def read(body: Json, tools: Toolbox) -> Reply:
    content = body["content"]
    if not isinstance(content, list):
        raise NoAnswer
    text = without_thinking("".join(block["text"] for block in content if block["type"] == "text"))
    requests = tuple(
        tools.request(block["id"], block["name"], block.get("input"))
        for block in content
        if block["type"] == "tool_use"
    )
    stop = stop_in(body, "stop_reason")
    if stop == "refused":
        text = text or to_text((body.get("stop_details") or {}).get("explanation") or "")
    has_more = any(block["type"] not in _TEXT_OR_THOUGHT for block in content)
    return Reply(text, stop, requests, content, has_more)


def assemble(stream: Iterable[JsonObject]) -> JsonObject:
    message: JsonObject = {}
    blocks: dict[int, JsonObject] = {}
    inputs: dict[int, str] = {}
    for event in stream:
        match event:
            case {"type": "message_start"}:
                message = event["message"]
            case {"type": "content_block_start", "index": index}:
                blocks[index] = event["content_block"]
            case {"type": "content_block_delta", "index": index, "delta": {"text": text}}:
                blocks[index]["text"] += text
            case {"type": "content_block_delta", "index": index, "delta": {"partial_json": piece}}:
                inputs[index] = inputs.get(index, "") + piece
            case {"type": "message_delta"}:
                counted = {k: v for k, v in (event.get("usage") or {}).items() if v is not None}
                message |= event["delta"] | {"usage": (message.get("usage") or {}) | counted}
            case {"type": "message_stop"}:
                for index, text in inputs.items():
                    blocks[index]["input"] = text or {}
                return message | {"content": list(blocks.values())}
    raise Unfinished(events.BROKEN)


def tokens(body: Json) -> Tokens:
    """Anthropic's `input_tokens` leaves out what its prompt cache read or wrote."""
    read_back = count(body, "usage", "cache_read_input_tokens")
    written = count(body, "usage", "cache_creation_input_tokens")
    for_an_hour = min(written, count(body, "usage", "cache_creation", "ephemeral_1h_input_tokens"))
    return Tokens(
        count(body, "usage", "input_tokens") + read_back + written,
        count(body, "usage", "output_tokens"),
        cache_read=read_back,
        cache_write=written - for_an_hour,
        cache_write_1h=for_an_hour,
    )
