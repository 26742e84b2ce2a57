"""OpenAI's Responses API, used without storing anything at OpenAI."""

from collections.abc import Iterator

from evalbot.models.call import NoAnswer
from evalbot.models.conversation import Message, Reply, Request, Stop
from evalbot.models.reply_text import without_thinking
from evalbot.models.tokens import Tokens, count
from evalbot.models.wire import schemas
from evalbot.models.wire.stops import stop_in
from evalbot.models.wire.tools import Toolbox
from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject, dig, to_json

PATH = "/responses"
FORMAT_KEYS = ("text", "format")


def cap_name(model: Model) -> str:
    return "max_output_tokens"


def output_format(schema: JsonObject) -> JsonObject | None:
    native = schemas.for_openai(schema)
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
    elif isinstance(message, Reply):
        yield from message.native or [{"role": "assistant", "content": message.text}]
    else:
        for answer in message:
            yield {"type": "function_call_output", "call_id": answer.id, "output": answer.text}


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


def tokens(body: Json) -> Tokens:
    return Tokens(
        count(body, "usage", "input_tokens"),
        count(body, "usage", "output_tokens"),
        cache_read=count(body, "usage", "input_tokens_details", "cached_tokens"),
        cache_write=count(body, "usage", "input_tokens_details", "cache_write_tokens"),
    )
