"""Anthropic's Messages API."""

from collections.abc import Iterator

from evalbot.models.call import Unreadable
from evalbot.models.conversation import Message, Reply, Request
from evalbot.models.reply_text import without_thinking
from evalbot.models.tokens import Tokens, count
from evalbot.models.wire import schemas
from evalbot.models.wire.tools import Toolbox
from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject, to_text

PATH = "/messages"
# The API requires a cap. This is the highest that Anthropic's SDK allows every model unstreamed.
DEFAULT_MAX_TOKENS = 8192


def cap_name(model: Model) -> str:
    return "max_tokens"


def write(request: Request, params: JsonObject, tools: Toolbox) -> JsonObject:
    cap = DEFAULT_MAX_TOKENS + count(params, "thinking", "budget_tokens")
    body = {"max_tokens": cap} | params | {"model": request.model.model}
    system = request.system
    if request.schema is not None:
        if native := schemas.for_anthropic(request.schema):
            wanted = {"type": "json_schema", "schema": native}
            body["output_config"] = {**params.get("output_config", {}), "format": wanted}
        else:
            system = schemas.in_words(system, request.schema)
    if system:
        body["system"] = system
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
        raise Unreadable
    text = without_thinking("".join(block["text"] for block in content if block["type"] == "text"))
    requests = tuple(
        tools.request(block["id"], block["name"], block.get("input"))
        for block in content
        if block["type"] == "tool_use"
    )
    match body.get("stop_reason"):
        case "max_tokens" | "model_context_window_exceeded":
            return Reply(text, "cut_off", native=content)
        case "refusal":
            explanation = (body.get("stop_details") or {}).get("explanation")
            return Reply(text or to_text(explanation or ""), "refused", native=content)
        case "schema_enforcement_failed":
            return Reply(text, "discarded", native=content)
        case "pause_turn":
            return Reply(text, "paused", requests, content)
    return Reply(text, "done", requests, content)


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
