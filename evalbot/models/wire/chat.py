"""OpenAI's chat completions, which most other servers speak too."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from evalbot.json_text import parse_json
from evalbot.models.call import Unfinished
from evalbot.models.conversation import (
    Asked,
    Attachment,
    Message,
    OfferedTool,
    Parts,
    PlacedToolAnswer,
    Reply,
    Request,
    Said,
    ToolRequest,
)
from evalbot.models.endpoint import is_openai_itself
from evalbot.models.reply_text import without_thinking
from evalbot.models.tokens import Tokens, count
from evalbot.models.wire import events, reading
from evalbot.models.wire.format import bearer
from evalbot.models.wire.stops import stop_in
from evalbot.models.wire.tools import Toolbox
from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject, to_text

PATHS = re.compile(
    r"/(chat/completions|(?P<other>embeddings|audio/(speech|transcriptions|translations)"
    r"|images/(generations|edits)))$"
)
HEADERS = ["openai-beta"]
FORMAT_KEYS = ["response_format"]
STREAM_TYPE = events.TEXT
# What a message may hold in place of text, besides `tool_calls`.
OTHER_OUTPUT = ("function_call", "audio", "images")
_STRICT_KEYWORDS = {
    *("type", "enum", "anyOf", "title", "description", "$defs"),
    *("properties", "required", "additionalProperties"),
    *("items", "minItems", "maxItems", "minimum", "maximum"),
}

authorise = bearer


def path(model: str) -> str:
    return "/chat/completions"


def cap_name(model: Model) -> str:
    """OpenAI's reasoning models refuse the old name, and some other servers know only that."""
    is_openais = is_openai_itself(model) or model.vendor == "azure"
    return "max_completion_tokens" if is_openais else "max_tokens"


def output_format(schema: JsonObject) -> JsonObject | None:
    native = named_schema(schema)
    return native and {"type": "json_schema", "json_schema": native}


def named_schema(schema: JsonObject) -> JsonObject | None:
    """The schema as OpenAI's output format.

    It is strict only if the schema already is: to make it so would make optional keys required.
    """
    if "properties" not in schema or schema.get("type", "object") != "object":
        return None
    schema = {"type": "object"} | schema
    return {"name": "output", "schema": schema, "strict": _is_strict(schema)}


def _is_strict(schema: Json) -> bool:
    if not isinstance(schema, dict):
        return False
    if schema.keys() == {"$ref"}:
        return True
    if not schema.keys() <= _STRICT_KEYWORDS or not schema.keys() & {"type", "anyOf"}:
        return False
    properties = schema.get("properties", {})
    parts = [*properties.values(), *schema.get("anyOf", ()), *schema.get("$defs", {}).values()]
    if "array" in types_of(schema):
        parts.append(schema.get("items"))
    if "object" in types_of(schema) and (
        schema.get("additionalProperties") is not False
        or schema.get("required") is None
        or set(schema["required"]) != properties.keys()
    ):
        return False
    return all(map(_is_strict, parts))


def types_of(schema: JsonObject) -> list[str]:
    types = schema.get("type", ["object"] if "properties" in schema else [])
    return types if isinstance(types, list) else [types]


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
    elif isinstance(message, Parts):
        yield {"role": "user", "content": list(map(_part, message.parts))}
    elif isinstance(message, Reply):
        yield message.native or {"role": "assistant", "content": message.text}
    else:
        for answer in message:
            yield {"role": "tool", "tool_call_id": answer.id, "content": answer.text}


def _part(part: str | Attachment) -> JsonObject:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.is_image:
        return {"type": "image_url", "image_url": {"url": part.url}}
    return {"type": "file", "file": {"filename": part.name, "file_data": part.url}}


def read_request(model: str, body: JsonObject) -> Asked:
    tools = reading.objects(body.get("tools"))
    params = reading.params_in(body, "messages")
    return Asked(model, params, tuple(_said_in(body)), tuple(offered_in(tools)), has_mcp(tools))


def has_mcp(tools: list[JsonObject]) -> bool:
    return any(tool.get("type") == "mcp" for tool in tools)


def offered_in(tools: Json) -> Iterator[OfferedTool]:
    """Without those that the provider runs itself."""
    for tool in reading.objects(tools):
        if tool.get("type") == "namespace":
            yield from offered_in(tool.get("tools"))
        elif tool.get("type") in (None, "function", "custom"):
            yield from reading.offered(_details(tool), _details(tool).get("parameters"))


def _details(item: JsonObject) -> JsonObject:
    """Chat completions nest what Responses holds directly."""
    return reading.objects([item.get("function"), item.get("custom"), item])[0]


def _said_in(body: JsonObject) -> Iterator[Said]:
    for message in reading.objects(body.get("messages")):
        role, text = message.get("role"), reading.words(message.get("content"))
        if role == "tool":
            yield answer_at(message, "tool_call_id", "content")
        elif role == "function":
            yield Said("tool", text)
        else:
            yield from reading.said(role, text, _calls(message))


def answer_at(item: JsonObject, id_key: str, key: str) -> Said:
    call_id, value = str(item.get(id_key) or ""), reading.answer_in(item.get(key))
    return Said.answering(PlacedToolAnswer(call_id, value, False, partial(_put_answer, item, key)))


def _put_answer(item: JsonObject, key: str, text: str, failed: bool) -> None:
    item[key] = text


def _calls(message: JsonObject) -> Iterator[ToolRequest]:
    for call in reading.objects(message.get("tool_calls")):
        details = _details(call)
        args = details.get("arguments", details.get("input"))
        yield from reading.called(call.get("id"), details.get("name"), args)


def calls_in(body: JsonObject) -> Iterator[ToolRequest]:
    for choice in reading.objects(body.get("choices"))[:1]:
        yield from _calls(reading.mapping(choice.get("message")))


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


def assemble(stream: Iterable[JsonObject]) -> JsonObject:
    """The first choice of a stream of chat completions, as one reply."""
    message: JsonObject = {"content": "", "refusal": ""}
    calls: list[JsonObject] = []
    latest: dict[Json, JsonObject] = {}
    others: JsonObject = {}
    usage = finish = None
    for chunk in stream:
        usage = chunk.get("usage") or usage
        for choice in chunk.get("choices") or ():
            if choice.get("finish_reason"):
                stop_in(choice, "finish_reason")  # Of several choices, each has to be finished.
            if choice.get("index"):
                continue
            finish, delta = choice.get("finish_reason") or finish, choice.get("delta") or {}
            for key in message:
                message[key] += _text_of(delta.get(key))
            others |= {key: delta[key] for key in OTHER_OUTPUT if delta.get(key)}
            for piece in delta.get("tool_calls") or ():
                part, call = piece.get("function") or {}, latest.get(piece.get("index"))
                if call is None or _starts_another(call, piece.get("id"), part):
                    call = latest[piece.get("index")] = {"function": {"name": "", "arguments": ""}}
                    calls.append(call)
                call["id"] = call.get("id") or piece.get("id")
                function = call["function"]
                function["name"] = part.get("name") or function["name"]
                function["arguments"] += part.get("arguments") or ""
    if finish is None:
        raise Unfinished(events.BROKEN)
    message |= others | {"tool_calls": calls}
    return {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}


def _text_of(piece: Json) -> str:
    """Mistral's reasoning models send a list of parts."""
    if isinstance(piece, list):
        return "".join(part["text"] for part in piece if part["type"] == "text")
    return piece if isinstance(piece, str) else ""


def _starts_another(call: JsonObject, call_id: Json, part: JsonObject) -> bool:
    """Some compatible servers give every call the same index or none, and even no id."""
    if not (part.get("name") and call["function"]["name"]):
        return False
    return call_id != call["id"] if call_id else not call["id"] and _is_whole(call)


def _is_whole(call: JsonObject) -> bool:
    try:
        return isinstance(parse_json(call["function"]["arguments"]), dict)
    except ValueError:
        return False


def with_usage(body: JsonObject) -> JsonObject | None:
    """The request made to ask for a stream's usage, if it is a stream and does not ask."""
    options = body.get("stream_options") or {}
    if body.get("stream") and isinstance(options, dict) and not options.get("include_usage"):
        return body | {"stream_options": options | {"include_usage": True}}
    return None


def without_usage(stream: str) -> str:
    """A chat stream, less the chunk without choices that an app gets only if it asks."""
    return "".join(
        text
        for text, chunk in events.events(stream)
        if chunk is None or chunk.get("choices") or not chunk.get("usage")
    )


def tokens(body: Json) -> Tokens:
    # Replies with pictures or transcripts use the second name.
    read_in = count(body, "usage", "prompt_tokens") or count(body, "usage", "input_tokens")
    # Some compatible servers show reasoning in the total alone.
    rest = count(body, "usage", "total_tokens") - read_in
    return Tokens(
        read_in,
        max(count(body, "usage", "completion_tokens"), rest),
        cache_read=count(body, "usage", "prompt_tokens_details", "cached_tokens"),
        cache_write=count(body, "usage", "prompt_tokens_details", "cache_write_tokens"),
    )
