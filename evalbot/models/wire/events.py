"""Event streams. They are kept as server-sent events, whichever way they were framed."""

import re
import struct
import zlib
from collections.abc import Iterator

from evalbot.json_text import parse_json
from evalbot.models.call import NoAnswer, Unfinished
from evalbot.models.tokens import encode
from evalbot.values import Json, JsonObject, to_json

TEXT = "text/event-stream"
BINARY = "application/vnd.amazon.eventstream"
BROKEN = "a stream that broke off"
_EVENT_END = re.compile(r"(?<=\n\n)|(?<=\r\n\r\n)")
_DATA = re.compile(r"^data: ?([^\r\n]*)", re.M)


def is_stream(reply: Json) -> bool:
    """Gemini streams a JSON list, unless it is asked for events."""
    if isinstance(reply, str):
        return bool(re.search(r"^(data|event):", reply, re.M))
    return isinstance(reply, list) and bool(reply)


def events(stream: str | list[Json]) -> Iterator[tuple[str, Json]]:
    """Each event's text, and its JSON; None for a comment or `[DONE]`."""
    if isinstance(stream, list):
        yield from (("", event) for event in stream)
        return
    for text in _EVENT_END.split(stream):
        data = "\n".join(_DATA.findall(text))
        try:
            yield text, None if data.strip() in ("", "[DONE]") else parse_json(data)
        except ValueError:
            raise Unfinished(BROKEN) from None


def payloads(stream: str | list[Json]) -> Iterator[JsonObject]:
    for _, event in events(stream):
        if event is not None:
            if event.get("error") or event.get("type") == "error":
                raise NoAnswer
            yield event


def from_binary(data: bytes) -> str:
    """AWS's frames as events of the form `{type: content}`. Raises ValueError."""
    from botocore.eventstream import EventStreamBuffer, ParserError

    frames, found = EventStreamBuffer(), []
    frames.add_data(data)
    try:
        for frame in frames:
            content = parse_json(frame.payload.decode() or "{}")
            if kind := frame.headers.get(":event-type"):
                found.append({kind: content})
            else:
                found.append({"error": {"type": frame.headers.get(":exception-type"), **content}})
    except (ParserError, struct.error, LookupError, TypeError) as error:
        raise ValueError(error) from None
    return "".join(f"data: {to_json(event)}\n\n" for event in found)


def to_binary(stream: str) -> bytes:
    return b"".join(_frame(*item) for event in payloads(stream) for item in event.items())


def _frame(kind: str, content: Json) -> bytes:
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    # 7 says that the value is text.
    headers = b"".join(
        struct.pack(f"!B{len(name)}sBH", len(name), name.encode(), 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    payload = encode(content)
    prelude = struct.pack("!II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + zlib.crc32(prelude).to_bytes(4) + headers + payload
    return frame + zlib.crc32(frame).to_bytes(4)
