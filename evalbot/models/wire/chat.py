"""OpenAI's chat completions, which most other servers speak too."""

from collections.abc import Iterator

from evalbot.models.call import Unfinished
from evalbot.models.conversation import Message, Reply, Request
from evalbot.models.endpoint import is_openai_itself
from evalbot.models.reply_text import without_thinking
from evalbot.models.tokens import Tokens, count
from evalbot.models.wire import schemas
from evalbot.models.wire.stops import stop_in
from evalbot.models.wire.tools import Toolbox
from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject, to_text

PATH = "/chat/completions"
FORMAT_KEYS = ("response_format",)
# What a message may hold in place of text, besides `tool_calls`.
OTHER_OUTPUT = ("function_call", "audio", "images")


def cap_name(model: Model) -> str:
    """OpenAI's reasoning models refuse the old name, and some other servers know only that."""
    return "max_completion_tokens" if is_openai_itself(model) else "max_tokens"


def output_format(schema: JsonObject) -> JsonObject | None:
    native = schemas.for_openai(schema)
    return native and {"type": "json_schema", "json_schema": native}


def write(request: Request, params: JsonObject, tools: Toolbox) -> JsonObject:
    body: JsonObject = params | {"model": request.model.model}
    system = request.system
    if request.schema is not None:
        body["response_format"] = output_format(request.schema)
    if request.tools:
        offered = [{"type": "function", "function": tool} for tool in tools.described("parameters")]
        body["tools"] = [*params.get("tools", ()), *offered]
    body["messages"] = [{"role": "system", "content": system}] if system else []
    body["messages"] += [item for message in request.messages for item in _items(message)]
    return body


def _items(message: Message) -> Iterator[JsonObject]:
    if isinstance(message, str):
        yield {"role": "user", "content": message}
    elif isinstance(message, Reply):
        yield message.native or {"role": "assistant", "content": message.text}
    else:
        for answer in message:
            yield {"role": "tool", "tool_call_id": answer.id, "content": answer.text}


def read(body: Json, tools: Toolbox) -> Reply:
    if not body["choices"]:
        raise Unfinished("an empty reply")
    # An app may ask for several choices. Each has to be finished.
    stop, *_ = (stop_in(choice, "finish_reason") for choice in body["choices"])
    message = body["choices"][0]["message"] or {}
    # A request may not hold `annotations`, nor the nulls and empty lists that servers pad with.
    native = {key: value for key, value in message.items() if value and key != "annotations"}
    native["role"] = "assistant"
    requests = []
    if calls := message.get("tool_calls"):
        # Some compatible servers give their calls no id.
        native["tool_calls"] = [
            call | {"id": call.get("id") or f"call_{index}"} for index, call in enumerate(calls)
        ]
        for call in native["tool_calls"]:
            # Only an app's own request can offer a custom tool.
            function = call.get("custom") or call["function"]
            requests.append(tools.request(call["id"], function["name"], function.get("arguments")))
    native.setdefault("content", message.get("content") if calls else "")
    text = without_thinking(_text(message.get("content") or ""))
    if message.get("refusal") or stop == "refused":
        return Reply(to_text(message.get("refusal") or text), "refused", native=native)
    has_more = bool(requests) or any(map(message.get, OTHER_OUTPUT))
    return Reply(text, stop, tuple(requests), native, has_more)


def _text(content: Json) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part["type"] == "text")


def tokens(body: Json) -> Tokens:
    read_in = count(body, "usage", "prompt_tokens")
    # Some compatible servers show reasoning in the total alone.
    rest = count(body, "usage", "total_tokens") - read_in
    return Tokens(
        read_in,
        max(count(body, "usage", "completion_tokens"), rest),
        cache_read=count(body, "usage", "prompt_tokens_details", "cached_tokens"),
        cache_write=count(body, "usage", "prompt_tokens_details", "cache_write_tokens"),
    )
