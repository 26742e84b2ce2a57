"""A change to a node, in pieces that a fix can undo apart."""

from collections.abc import Iterator

from evalbot.documents.hunks import ValueHunk, value_hunks
from evalbot.n8n.node import Node
from evalbot.values import Json, JsonObject, dig

# Of a node. Wires and expressions go by its name, and the others change nothing in a replay.
_LABELS = ("name", "id", "position", "credentials", "notes")


def node_hunks(old: Node, before: Json, new: Node, after: Json, path: str) -> Iterator[ValueHunk]:
    """`before` and `after` are the contents of the file. Sub-nodes are paired by their names."""
    earlier = {sub_node.name: sub_node for sub_node in old.family()[1:]}
    for node in new.family():
        if was := old if node is new else earlier.get(node.name):
            yield from value_hunks(_undoable(before, was), _undoable(after, node), path, node.place)


def _undoable(content: Json, node: Node) -> JsonObject:
    return {key: value for key, value in dig(content, *node.place).items() if key not in _LABELS}
