"""Anthropic's Messages API."""

from collections.abc import Iterator

from evalbot.models.call import NoAnswer
from evalbot.models.conversation import Message, Reply, Request
from evalbot.models.reply_text import without_thinking
from evalbot.models.tokens import Tokens, count
from evalbot.models.wire import schemas
from evalbot.models.wire.stops import stop_in
from evalbot.models.wire.tools import Toolbox
from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject, to_text

PATH = "/messages"
FORMAT_KEYS = ("output_config", "format")
# The most that Anthropic's SDK allows without streaming, and what it allows every model.
HIGH_CAP = 21_333
LOW_CAP = 8192
_TEXT_OR_THOUGHT = ("text", "thinking", "redacted_thinking")


def cap_name(model: Model) -> str:
    return "max_tokens"


def own_caps(params: JsonObject) -> list[int]:
    """The API requires a cap. Where the user sets none, these are tried, the highest first."""
    if "max_tokens" in params:
        return []
    low = LOW_CAP + count(params, "thinking", "budget_tokens")
    return [HIGH_CAP, low] if low < HIGH_CAP else [low]


def output_format(schema: JsonObject) -> JsonObject | None:
    native = schemas.for_anthropic(schema)
    return native and {"type": "json_schema", "schema": native}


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
