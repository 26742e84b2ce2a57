"""What a JavaScript function body reads, from its syntax tree."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalbot.plan.paths import ANYTHING, CODE_NAMES, Reads
from evalbot.plan.syntax_trees import constant, text_of, tree_of
from evalbot.values import KeyPath

if TYPE_CHECKING:
    from tree_sitter import Node

_REFLECTION = {"eval", "Function", "globalThis"}
_NAMES = ("identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern")
_PATTERNS = ("formal_parameters", "array_pattern", "object_pattern", "rest_pattern", "pair_pattern")


@functools.cache
def syntax_nodes(code: str) -> list["Node"] | None:
    """Every node but comments, in the order of the text. None if the code does not parse."""
    root = tree_of("javascript", code)
    found, pending = [], [root]
    while pending:
        if (node := pending.pop()).type != "comment":
            found.append(node)
            pending += reversed(node.children)
    return None if root.has_error else found


def normalised(code: str) -> str:
    """The code without its comments, layout and choice of quotes."""
    if (nodes := syntax_nodes(code)) is None:
        return code
    shape = []
    for node in nodes:
        if node.child_count:
            shape.append(f"{node.type}/{sum(child.type != 'comment' for child in node.children)}")
        else:
            shape.append('"' if node.type == "'" else text_of(node))
    return "\0".join(shape)


def is_readable(code: str) -> bool:
    return syntax_nodes(code) is not None


@functools.cache
def reads(code: str) -> Reads:
    if (nodes := syntax_nodes(code)) is None:
        return ANYTHING
    names = [(text_of(node), node) for node in nodes if node.type in _NAMES]
    if any(name in _REFLECTION for name, _ in names):
        return ANYTHING
    ours = [(name, node) for name, node in names if name in CODE_NAMES]
    rebound = {name for name, node in ours if is_binding(node)}
    paths: set[KeyPath] = set()
    for name, node in ours:
        keys = [None] if name in rebound else _keys_read(node)
        paths.update((name,) if key is None else (name, key) for key in keys)
    return Reads(frozenset(paths))


def is_binding(node: "Node") -> bool:
    parent = node.parent
    assert parent is not None
    if parent.type == "binary_expression":
        return False
    fields = (parent.child_by_field_name(field) for field in ("name", "left", "parameter"))
    return parent.type in _PATTERNS or node in fields


def _keys_read(node: "Node") -> Iterator[str | None]:
    """None stands for a key that only shows at run time."""
    parent = node.parent
    assert parent is not None
    field = parent.child_by_field_name
    if parent.type == "subscript_expression" and field("object") == node:
        yield _constant(field("index"))
    elif parent.type == "member_expression":
        call, key = parent.parent, text_of(field("property"))
        if call is None or call.child_by_field_name("function") != parent:
            yield key
        else:
            arguments = call.child_by_field_name("arguments")
            first = arguments.named_children[:1] if arguments and key == "call" else []
            yield _constant(first[0]) if first else None
    elif (pattern := field("name")) and pattern.type == "object_pattern":
        yield from (_pattern_key(p) for p in pattern.named_children if p.type != "comment")
    else:
        yield None


def _pattern_key(part: "Node") -> str | None:
    key = part.child_by_field_name("key") or part.child_by_field_name("left") or part
    return text_of(key) if "identifier" in key.type else _constant(key)


def _constant(node: "Node | None") -> str | None:
    """An empty string counts as unknown."""
    return constant(node) or None
