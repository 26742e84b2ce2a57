"""OpenAI's Responses API, used without storing anything at OpenAI."""

import re
from collections.abc import Iterable, Iterator

from evalbot.models.call import NoAnswer, Unfinished
from evalbot.models.conversation import (
    Asked,
    Attachment,
    Message,
    Parts,
    Reply,
    Request,
    Said,
    Stop,
    ToolRequest,
)
from evalbot.models.reply_text import without_thinking
from evalbot.models.tokens import Tokens, count
from evalbot.models.wire import chat, events, reading
from evalbot.models.wire.format import bearer
from evalbot.models.wire.stops import stop_in
from evalbot.models.wire.tools import Toolbox
from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject, dig, to_json

PATHS = re.compile(r"/responses$")
HEADERS = chat.HEADERS
FORMAT_KEYS = ["text", "format"]
STREAM_TYPE = events.TEXT

authorise = bearer


def path(model: str) -> str:
    return "/responses"


def cap_name(model: Model) -> str:
    return "max_output_tokens"


def output_format(schema: JsonObject) -> JsonObject | None:
    native = chat.named_schema(schema)
    return native and {"type": "json_schema", **native}


def write(request: Request, params: JsonObject, tools: Toolbox) -> JsonObject:
    # Reasoning items carry their `encrypted_content` unasked, and the next turn needs no more.
    body = {"store": False} | params | {"model": request.model.model}
    items = [item for message in request.messages for item in _items(message)]
    if request.schema is not None:
        body["text"] = {**params.get("text", {}), "format": output_format(request.schema)}
    # JSON mode wants the word "JSON" in the input, and does not look in the instructions.
    in_json_mode = dig(body, *FORMAT_KEYS, "type") == "json_object"
    if request.system and in_json_mode and "json" not in to_json(items).lower():
        items.insert(0, {"role": "system", "content": request.system})
    elif request.system:
        body["instructions"] = request.system
    if request.tools:
        # Left to itself, this API makes a tool strict, and with that every argument required.
        offered = [
            {"type": "function", **tool, "strict": False} for tool in tools.described("parameters")
        ]
        body["tools"] = [*params.get("tools", ()), *offered]
    body["input"] = items
    return body


def _items(message: Message) -> Iterator[JsonObject]:
    if isinstance(message, str):
        yield {"role": "user", "content": message}
    elif isinstance(message, Parts):
        yield {"role": "user", "content": list(map(_part, message.parts))}
    elif isinstance(message, Reply):
        yield from message.native or [{"role": "assistant", "content": message.text}]
    else:
        for answer in message:
            yield {"type": "function_call_output", "call_id": answer.id, "output": answer.text}


def _part(part: str | Attachment) -> JsonObject:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if part.is_image:
        return {"type": "input_image", "image_url": part.url, "detail": "auto"}
    return {"type": "input_file", "filename": part.name, "file_data": part.url}


def read_request(model: str, body: JsonObject) -> Asked:
    tools = reading.objects(body.get("tools"))
    params = reading.params_in(body, "input", "instructions")
    offered = tuple(chat.offered_in(tools))
    return Asked(model, params, tuple(_said_in(body)), offered, chat.has_mcp(tools))


def _said_in(body: JsonObject) -> Iterator[Said]:
    yield from reading.said("system", reading.words(body.get("instructions")))
    if not isinstance(sent := body.get("input"), list):
        yield from reading.said("user", reading.words(sent))
    for item in reading.objects(sent):
        if item.get("type") in ("function_call_output", "custom_tool_call_output"):
            yield chat.answer_at(item, "call_id", "output")
        elif str(item.get("type")).endswith("_output"):
            yield Said("tool", f"[{item['type']}]")
        else:
            role = item.get("role", "assistant")
            text = reading.words(item.get("content")) if "role" in item else ""
            yield from reading.said(role, text, _calls([item]))


def _calls(items: Json) -> Iterator[ToolRequest]:
    for item in reading.objects(items):
        if item.get("type") in ("function_call", "custom_tool_call"):
            args = item.get("arguments", item.get("input"))
            yield from reading.called(item.get("call_id") or item.get("id"), item.get("name"), args)


def calls_in(body: JsonObject) -> Iterator[ToolRequest]:
    return _calls(body.get("output"))


def read(body: Json, tools: Toolbox) -> Reply:
    if not isinstance(output := body["output"], list):
        raise NoAnswer
    stop = _stop(body)
    said = [item for item in output if item["type"] == "message"]
    # Remarks made along the way are not part of the answer.
    said = [item for item in said if item.get("phase") != "commentary"] or said
    parts = [part for item in said for part in item["content"]]
    text = without_thinking("".join(p["text"] for p in parts if p["type"] == "output_text"))
    refusals = [part["refusal"] for part in parts if part["type"] == "refusal"]
    if refusals or stop == "refused":
        return Reply("".join(refusals) or text, "refused", native=output)
    requests = tuple(
        tools.request(item["call_id"], item["name"], item.get("arguments"))
        for item in output
        if item["type"] == "function_call"
    )
    has_more = any(item["type"] not in ("message", "reasoning") for item in output)
    return Reply(text, stop, requests, output, has_more)


def _stop(body: JsonObject) -> Stop:
    if body.get("status") != "incomplete":
        return stop_in(body, "status")
    details = body.get("incomplete_details") or {}
    return stop_in(details, "reason") if details.get("reason") else "cut_off"


def assemble(stream: Iterable[JsonObject]) -> JsonObject:
    for event in stream:
        if event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            return dict(event["response"])
    raise Unfinished(events.BROKEN)


def tokens(body: Json) -> Tokens:
    return Tokens(
        count(body, "usage", "input_tokens"),
        count(body, "usage", "output_tokens"),
        cache_read=count(body, "usage", "input_tokens_details", "cached_tokens"),
        cache_write=count(body, "usage", "input_tokens_details", "cache_write_tokens"),
    )
