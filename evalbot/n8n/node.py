"""A node of an n8n workflow: what it is set to do, and what is wired to it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from evalbot.values import Json, JsonObject, KeyPath, children, dig

MOST_OUTPUTS = 200
CHAT_TRIGGERS = ("ai.chatTrigger", "ai.manualChatTrigger")

_PACKAGES = {"n8n-nodes-base": "", "@n8n/n8n-nodes-langchain": "ai."}
_OTHER_TRIGGERS = ("webhook", "cron", "interval", "start", "emailReadImap")
_VALUES = ("value", "leftValue", "rightValue")
# The last version of each type whose tool is named by a parameter, and not after the node.
_NAMED_UNTIL = {"ai.toolCode": 1.1, "ai.toolWorkflow": 2.1, "ai.toolVectorStore": 1}


class Wire(NamedTuple):
    source: str
    output: int
    input: int


@dataclass(frozen=True)
class NodeSettings:
    """The settings that every node has, and that show in its output."""

    disabled: bool = False
    on_error: Literal["stop", "continue", "error output"] = "stop"
    execute_once: bool = False
    always_output: bool = False
    tries: int = 1


@dataclass(eq=False)
class Node:
    name: str
    id: str | None
    type: str
    version: float
    parameters: JsonObject
    conduct: NodeSettings
    timezone: str
    # Where it stands in its file.
    place: KeyPath
    # On the canvas, which decides the order of branches.
    position: tuple[float, float] = (0, 0)
    # Those that lead into it.
    wires: list[Wire] = field(default_factory=list)
    # Those that start at it, each after the node that it leads to, in the file's order.
    targets: list[tuple["Node", Wire]] = field(default_factory=list, repr=False)
    # Its sub-nodes, by the kind of their connection, such as `ai_tool`.
    served_by: dict[str, list["Node"]] = field(default_factory=dict)
    # The names of its outputs, in order.
    outputs: tuple[str, ...] = ("output0",)
    has_credentials: bool = False
    # What stubs and checks call it, if it stands for a service or a workflow.
    tool: str = ""

    @property
    def role(self) -> str:
        """`code` or `ai.agent` for n8n's own types; a community node's type in full."""
        package, _, name = self.type.rpartition(".")
        return _PACKAGES[package] + name if package in _PACKAGES else self.type

    @property
    def is_trigger(self) -> bool:
        return self.role.lower().endswith("trigger") or self.role in _OTHER_TRIGGERS

    @property
    def input_count(self) -> int:
        """As far as wires lead to its inputs."""
        return 1 + max((wire.input for wire in self.wires), default=0)

    def get(self, *path: str | int, default: Json = None) -> Json:
        return dig(self.parameters, *path, default=default)

    def sub_node(self, kind: str) -> "Node | None":
        return next(iter(self.served_by.get(kind, ())), None)

    def family(self) -> list["Node"]:
        """Itself, its sub-nodes, and theirs."""
        found = [self]
        for node in found:
            for kind in sorted(node.served_by):
                found += [sub for sub in node.served_by[kind] if sub not in found]
        return found


def entries(value: Json, *path: str) -> list[JsonObject]:
    """The rows of a parameter that is a list of them."""
    found = dig(value, *path)
    return [row for row in found if isinstance(row, dict)] if isinstance(found, list) else []


def unquoted(value: Json) -> Json:
    """A file that n8n did not write may have a number in quotes."""
    is_quoted = isinstance(value, str) and re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", value)
    return (float(value) if "." in value else int(value)) if is_quoted else value


def whole(value: Json) -> Json:
    """An index or a count, which such a file may also spell `1.0`."""
    number = unquoted(value)
    return int(number) if isinstance(number, float) and number.is_integer() else number


def parameter_leaves(value: Json, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Json]]:
    """An empty row or value is one too. The editor writes other empty lists as it pleases."""
    is_given = path and (isinstance(path[-1], int) or path[-1] in _VALUES)
    if isinstance(value, dict | list) and (value or not is_given):
        for key, item in children(value):
            yield from parameter_leaves(item, (*path, key))
    else:
        yield path, value


def is_expression(value: Json) -> bool:
    return isinstance(value, str) and value.startswith("=") and "{{" in value


def literal(value: Json) -> Json:
    """A parameter without expressions, as the node gets it: a picked resource by its value."""
    if isinstance(value, dict):
        if "__rl" in value:
            return literal(value.get("value"))
        return {key: literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(literal, value))
    return value.removeprefix("=") if isinstance(value, str) else value


def tool_name(tool: Node) -> str:
    """What the model knows it by, and so what stubs and checks call it."""
    named = tool.get("name") if tool.version <= _NAMED_UNTIL.get(tool.role, 0) else None
    if tool.role.startswith("ai.vectorStore"):
        named = tool.get("toolName")
    name = literal(named) if named and isinstance(named, str) else tool.name
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:64]
