"""What the formats share in reading a request. An app may send anything at all."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from evalbot.json_text import parse_json
from evalbot.models.conversation import OfferedTool, Role, Said, ToolRequest
from evalbot.values import Json, JsonObject, to_text

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "model": "assistant",
}
# Tool calls and their answers are read apart, and reasoning is left out.
_UNSPOKEN = ("tool_use", "tool_result", "thinking", "redacted_thinking")


def objects(items: Json) -> list[JsonObject]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def mapping(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}


def parsed(value: Json) -> Json:
    if isinstance(value, str):
        with suppress(ValueError):
            return parse_json(value)
    return value


def params_in(body: JsonObject, *not_params: str) -> JsonObject:
    left_out = ("model", "stream", "stream_options", "tools", *not_params)
    return {key: value for key, value in body.items() if key not in left_out}


def words(content: Json) -> str:
    """A message's text. A part that is something else stands as its type, in brackets."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(words, content)))
    if isinstance(content, dict):
        kind = content.get("type")
        return "" if kind in _UNSPOKEN else to_text(content.get("text", f"[{kind}]"))
    return "" if content is None else to_text(content)


def said(role: Json, text: str, calls: Iterable[ToolRequest] = ()) -> Iterator[Said]:
    calls = tuple(calls)
    if str(role) in _ROLES and (text or calls):
        yield Said(_ROLES[role], text, calls)


def answer_in(content: Json) -> Json:
    """What a tool answered, from its text or its parts."""
    if isinstance(content, list) and all("text" in part for part in objects(content)):
        content = "".join(str(part["text"]) for part in objects(content))
    return parsed(content)


def called(call_id: Json, name: Json, args: Json) -> Iterator[ToolRequest]:
    if isinstance(name, str):
        yield ToolRequest(str(call_id or ""), name, {} if args in (None, "") else parsed(args))


def offered(tool: JsonObject, schema: Json) -> Iterator[OfferedTool]:
    if isinstance(tool.get("name"), str):
        yield OfferedTool(tool["name"], to_text(tool.get("description") or ""), mapping(schema))
