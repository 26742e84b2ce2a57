"""An event stream, put together as the reply that it would have been without streaming."""

import re
from collections.abc import Iterator

from evalbot.json_text import parse_json
from evalbot.models.call import NoAnswer, Unfinished
from evalbot.models.wire.chat import OTHER_OUTPUT
from evalbot.models.wire.stops import stop_in
from evalbot.values import Json, JsonObject

_EVENT_END = re.compile(r"(?<=\n\n)|(?<=\r\n\r\n)")
_DATA = re.compile(r"^data: ?([^\r\n]*)", re.M)
_BROKEN = "a stream that broke off"


def is_stream(text: str) -> bool:
    return bool(re.search(r"^(data|event):", text, re.M))


def events(stream: str) -> Iterator[tuple[str, Json]]:
    """Each event's text, and its JSON; None for a comment or `[DONE]`."""
    for text in _EVENT_END.split(stream):
        data = "\n".join(_DATA.findall(text))
        try:
            yield text, None if data.strip() in ("", "[DONE]") else parse_json(data)
        except ValueError:
            raise Unfinished(_BROKEN) from None


def _payloads(stream: str) -> Iterator[JsonObject]:
    for _, event in events(stream):
        if event is not None:
            if event.get("error") or event.get("type") == "error":
                raise NoAnswer
            yield event


def chat(stream: str) -> JsonObject:
    """The first choice of a stream of chat completions, as one reply."""
    message: JsonObject = {"content": "", "refusal": ""}
    calls: list[JsonObject] = []
    latest: dict[Json, JsonObject] = {}
    others: JsonObject = {}
    usage = finish = None
    for chunk in _payloads(stream):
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
        raise Unfinished(_BROKEN)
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


def without_usage(stream: str) -> str:
    """A chat stream, less the chunk without choices that an app gets only if it asks."""
    return "".join(
        text
        for text, chunk in events(stream)
        if chunk is None or chunk.get("choices") or not chunk.get("usage")
    )


def responses(stream: str) -> JsonObject:
    for event in _payloads(stream):
        if event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            return dict(event["response"])
    raise Unfinished(_BROKEN)


def messages(stream: str) -> JsonObject:
    message: JsonObject = {}
    blocks: dict[int, JsonObject] = {}
    inputs: dict[int, str] = {}
    for event in _payloads(stream):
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
    raise Unfinished(_BROKEN)
