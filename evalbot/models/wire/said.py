"""The words in a request or a reply of any wire format, whoever wrote it."""

from collections.abc import Iterator
from typing import Literal

from evalbot.models.conversation import Reply
from evalbot.models.wire import FORMATS, chat, messages, responses, streams
from evalbot.models.wire.tools import Toolbox
from evalbot.values import Json, JsonObject, to_text

Speaker = Literal["system", "user", "assistant"]

_SPEAKERS: dict[str, Speaker] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}
_ASSEMBLERS = {
    chat.PATH: streams.chat,
    responses.PATH: streams.responses,
    messages.PATH: streams.messages,
}
# A trace has tool calls and their answers from the broker, and leaves reasoning out.
_UNSPOKEN = ("tool_use", "tool_result", "thinking", "redacted_thinking")


def said_in(body: JsonObject) -> Iterator[tuple[Speaker, str]]:
    if system := _text(body.get("system") or body.get("instructions")):
        yield "system", system
    sent = body.get("messages") or body.get("input")
    for message in sent if isinstance(sent, list) else [sent]:
        item = message if isinstance(message, dict) else {"role": "user", "content": message}
        speaker = _SPEAKERS.get(str(item.get("role")))
        if speaker and (text := _text(item.get("content"))):
            yield speaker, text


def reply_in(path: str, body: Json) -> Reply:
    """Reads a reply that the relay has accepted. A stream comes as its text."""
    wire = next(wire for wire in FORMATS.values() if path == wire.PATH)
    return wire.read(_ASSEMBLERS[path](body) if isinstance(body, str) else body, Toolbox(()))


def _text(content: Json) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    if isinstance(content, dict):
        kind = content.get("type")
        return "" if kind in _UNSPOKEN else to_text(content.get("text", f"[{kind}]"))
    return "" if content is None else to_text(content)
