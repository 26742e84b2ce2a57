"""The tools in an app's own requests and replies: offered, asked for, and answered."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from evalbot.json_text import parse_json
from evalbot.models.conversation import ToolRequest
from evalbot.values import Json, JsonObject

_CALLS = ("function", "custom", "function_call", "custom_tool_call", "tool_use")
# For each kind of answer, the keys of its call's id and of its content.
_ANSWERS = {
    "tool": ("tool_call_id", "content"),
    "function_call_output": ("call_id", "output"),
    "custom_tool_call_output": ("call_id", "output"),
    "tool_result": ("tool_use_id", "content"),
}


@dataclass
class PlacedToolAnswer:
    """A tool's answer, in its place in a request."""

    id: Json
    # As the same request shows it. None if the provider keeps the conversation.
    call: ToolRequest | None
    _item: JsonObject
    _key: str

    @property
    def value(self) -> Json:
        content = self._item.get(self._key)
        if isinstance(content, list) and all("text" in part for part in _objects(content)):
            content = "".join(str(part["text"]) for part in _objects(content))
        return _parsed(content)

    @property
    def is_error(self) -> bool:
        """Only Anthropic's format has a way to say so."""
        return self._item.get("is_error") is True

    def replace(self, text: str, failed: bool) -> None:
        self._item[self._key] = text
        if self._item.get("type") == "tool_result":
            self._item.pop("is_error", None)
            self._item |= {"is_error": True} if failed else {}


def offered_in(request: JsonObject) -> Iterator[str]:
    """The tools that a request offers, without those that the provider runs itself."""
    for tool in _objects(request.get("tools")):
        if tool.get("type") == "namespace":
            yield from offered_in(tool)
        elif tool.get("type") in (None, "function", "custom"):
            name = _details(tool).get("name")
            yield from [name] if isinstance(name, str) else []


def reaches_out(request: JsonObject) -> bool:
    """Whether it has the provider call an MCP server, beyond anything that could hold that back."""
    hosted = any(tool.get("type") == "mcp" for tool in _objects(request.get("tools")))
    return hosted or bool(request.get("mcp_servers"))


def calls_in(reply: JsonObject) -> list[ToolRequest]:
    first = [choice.get("message") for choice in _objects(reply.get("choices"))][:1]
    items = _items(first or reply.get("output") or reply.get("content"))
    return [call for item in items if (call := _call(item))]


def answers_in(request: JsonObject) -> Iterator[PlacedToolAnswer]:
    calls: dict[str, ToolRequest] = {}
    for item in _items(request.get("messages") or request.get("input")):
        if call := _call(item):
            calls[call.id] = call
        elif keys := _ANSWERS.get(str(item.get("type"))) or _ANSWERS.get(str(item.get("role"))):
            call_id = str(item.get(keys[0]) or "")
            yield PlacedToolAnswer(call_id, calls.get(call_id), item, keys[1])


def may_get_silence(request: JsonObject) -> bool:
    """Whether the model may have nothing to add: the request ends in tool answers, or its own."""
    last = list(_objects(request.get("messages") or request.get("input")))[-1:]
    return any(
        item.get("role") in ("tool", "function", "assistant")
        or str(item.get("type")).endswith(("tool_result", "_output"))
        for item in _items(last)
    )


def _call(item: JsonObject) -> ToolRequest | None:
    details = _details(item)
    is_call = item.get("type") in _CALLS or "function" in item
    if not (is_call and isinstance(details.get("name"), str)):
        return None
    args = details.get("arguments", details.get("input"))
    call_id = str(item.get("call_id") or item.get("id") or "")
    return ToolRequest(call_id, details["name"], {} if args in (None, "") else _parsed(args))


def _details(item: JsonObject) -> JsonObject:
    """Chat completions nest what the other formats hold directly."""
    return next(_objects([item.get("function"), item.get("custom"), item]))


def _items(messages: Json) -> Iterator[JsonObject]:
    for message in _objects(messages):
        yield message
        yield from _objects(message.get("tool_calls"))
        if message.get("role") in ("user", "assistant"):
            yield from _objects(message.get("content"))


def _objects(items: Json) -> Iterator[JsonObject]:
    """An app may send anything at all."""
    return (
        (item for item in items if isinstance(item, dict)) if isinstance(items, list) else iter(())
    )


def _parsed(value: Json) -> Json:
    if isinstance(value, str):
        with suppress(ValueError):
            return parse_json(value)
    return value
