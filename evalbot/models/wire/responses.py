"""OpenAI's Responses API, used without storing anything at OpenAI."""

from collections.abc import Iterator

from evalbot.models.call import Unreadable
from evalbot.models.conversation import Message, Reply, Request
from evalbot.models.reply_text import without_thinking
from evalbot.models.tokens import Tokens, count
from evalbot.models.wire import schemas
from evalbot.models.wire.tools import Toolbox
from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject

PATH = "/responses"


def cap_name(model: Model) -> str:
    return "max_output_tokens"


def write(request: Request, params: JsonObject, tools: Toolbox) -> JsonObject:
    # Reasoning items carry their `encrypted_content` unasked, and the next turn needs no more.
    body = {"store": False} | params | {"model": request.model.model}
    system = request.system
    if request.schema is not None:
        if native := schemas.for_openai(request.schema):
            body["text"] = {**params.get("text", {}), "format": {"type": "json_schema", **native}}
        else:
            system = schemas.in_words(system, request.schema)
    if system:
        body["instructions"] = system
    if request.tools:
        # Left to itself, this API makes a tool strict, and with that every argument required.
        offered = [
            {"type": "function", **tool, "strict": False} for tool in tools.described("parameters")
        ]
        body["tools"] = [*params.get("tools", ()), *offered]
    body["input"] = [item for message in request.messages for item in _items(message)]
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
    output, status = body["output"], body.get("status") or "completed"
    if status not in ("completed", "incomplete") or not isinstance(output, list):
        raise Unreadable
    said = [item for item in output if item["type"] == "message"]
    # Remarks made along the way are not part of the answer.
    said = [item for item in said if item.get("phase") != "commentary"] or said
    parts = [part for item in said for part in item["content"]]
    text = without_thinking("".join(p["text"] for p in parts if p["type"] == "output_text"))
    refusals = [part["refusal"] for part in parts if part["type"] == "refusal"]
    if refusals or (body.get("incomplete_details") or {}).get("reason") == "content_filter":
        return Reply("".join(refusals) or text, "refused", native=output)
    requests = tuple(
        tools.request(item["call_id"], item["name"], item.get("arguments"))
        for item in output
        if item["type"] == "function_call"
    )
    return Reply(text, "cut_off" if status == "incomplete" else "done", requests, output)


def tokens(body: Json) -> Tokens:
    return Tokens(
        count(body, "usage", "input_tokens"),
        count(body, "usage", "output_tokens"),
        cache_read=count(body, "usage", "input_tokens_details", "cached_tokens"),
        cache_write=count(body, "usage", "input_tokens_details", "cache_write_tokens"),
    )
