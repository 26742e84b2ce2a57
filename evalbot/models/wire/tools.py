"""Tools under names that providers accept, and the model's requests for them."""

import re
from collections.abc import Iterator, Sequence

from evalbot.json_text import parse_json
from evalbot.models.conversation import OfferedTool, ToolRequest
from evalbot.values import Json, JsonObject, to_text

LONGEST_NAME = 64
_NOT_ALLOWED = re.compile(r"[^A-Za-z0-9_-]")


class Toolbox:
    def __init__(self, tools: Sequence[OfferedTool]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        # A name that is valid as it is stays with its owner.
        self._wire_names = {name: name for name in self._tools if _valid(name) == name}
        for name in sorted(self._tools.keys() - self._wire_names.keys()):
            wire_name, number = _valid(name), 1
            while wire_name in self._wire_names.values():
                number += 1
                wire_name = _valid(name, f"_{number}")
            self._wire_names[name] = wire_name
        self._own_names = {wire_name: name for name, wire_name in self._wire_names.items()}

    def described(self, schema_key: str) -> Iterator[JsonObject]:
        for name, tool in self._tools.items():
            described: JsonObject = {"name": self._wire_names[name]}
            if tool.description:
                described["description"] = tool.description
            yield described | {schema_key: {"type": "object", "properties": {}} | tool.parameters}

    def request(self, call_id: str, name: str, arguments: Json) -> ToolRequest:
        # A prompt may well mention a tool's own name, and lead the model to use that.
        name = self._own_names.get(name, name)
        if not isinstance(name, str):
            raise TypeError("a tool's name is text")
        args = _as_object(arguments)
        problem = None
        if name not in self._tools:
            offered = ", ".join(self._own_names) or "none"
            problem = f"There is no tool named {name}. The tools are: {offered}."
        elif args is None:
            problem = "The arguments are not a JSON object."
        return ToolRequest(call_id, name, to_text(arguments) if args is None else args, problem)


def on_the_wire(name: str) -> str:
    return _NOT_ALLOWED.sub("_", name)


def _valid(name: str, suffix: str = "") -> str:
    return (on_the_wire(name) or "_")[: LONGEST_NAME - len(suffix)] + suffix


def _as_object(arguments: Json) -> JsonObject | None:
    """From text, even if it came as an object: the caller's copy is its own to change."""
    try:
        args = parse_json("{}" if arguments is None else to_text(arguments).strip() or "{}")
    except ValueError:
        return None
    return args if isinstance(args, dict) else None
