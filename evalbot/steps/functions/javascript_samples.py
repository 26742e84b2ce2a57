"""A sample value for a JavaScript or TypeScript parameter, from its default or type."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeAlias

from evalbot.plan.own_code.javascript_syntax import members_of
from evalbot.plan.syntax_trees import constant, field_of, parts_of, text_of
from evalbot.steps.functions.signatures import Parameter, sample_text
from evalbot.values import Json, JsonObject

if TYPE_CHECKING:
    from tree_sitter import Node

# What a file's top level declares, by name.
Declared: TypeAlias = "dict[str, Node | None]"

_DEEPEST = 8
_SCALARS: dict[str, Json] = {"number": 1, "boolean": True, "null": None, "undefined": None}


def parameter(node: "Node", body: "Node | None", declared: Declared) -> Parameter:
    pattern = field_of(node, "pattern") or field_of(node, "left") or node
    default = field_of(node, "value") or field_of(node, "right")
    name = text_of(pattern) if pattern.type == "identifier" else "input"
    required = default is None and node.type != "optional_parameter"
    typed = _sample(field_of(node, "type"), name, declared)
    if not field_of(node, "type"):
        typed = {key: sample_text(key) for key in _keys_read(name, body)} or typed
    if pattern.type == "object_pattern":
        return Parameter(name, _destructured(pattern, typed if isinstance(typed, dict) else {}))
    is_plain, value = _literal(default)
    return Parameter(name, value if is_plain else typed, required, is_plain, positional=True)


def _sample(kind: "Node | None", name: str, declared: Declared, depth: int = 0) -> Json:
    def inner(node: "Node | None", key: str = name) -> Json:
        return _sample(node, key, declared, depth + 1)

    if depth > _DEEPEST:
        return None
    parts, word = parts_of(kind), text_of(field_of(kind, "name") or kind)
    match kind and kind.type:
        case "type_annotation" | "union_type" | "parenthesized_type" | "readonly_type":
            samples = (_sample(part, name, declared, depth) for part in parts)
            return next((sample for sample in samples if sample is not None), None)
        case "literal_type":
            return _literal(parts[0])[1]
        case "array_type":
            return [inner(parts[0])]
        case "generic_type" if word in ("Array", "ReadonlyArray"):
            return [inner(parts_of(parts[1])[0])]
        case "generic_type" if word in ("Record", "Partial"):
            return {}
        case "type_identifier" if word in declared:
            return inner(declared[word])
        case "interface_declaration":
            return inner(field_of(kind, "body"))
        case "object_type" | "interface_body":
            fields = {key: node for key, node in members_of(kind).items() if _is_required(node)}
            return {key: inner(field_of(node, "type"), key) for key, node in fields.items()}
    return _SCALARS.get(word, sample_text(name))


def _keys_read(name: str, body: "Node | None") -> Iterator[str]:
    """Where no type says so, they show that a parameter is an object."""
    pending = [body] if body else []
    while pending:
        node = pending.pop()
        pending += reversed(node.named_children)
        if text_of(field_of(node, "object")) == name and field_of(node.parent, "function") != node:
            yield from {text_of(field_of(node, "property"))} - {"", "length"}
        elif node.type == "variable_declarator" and text_of(field_of(node, "value")) == name:
            yield from members_of(field_of(node, "name"))


def _is_required(member: "Node") -> bool:
    return all(child.type != "?" for child in member.children)


def _destructured(pattern: "Node", typed: JsonObject) -> JsonObject:
    found = {}
    for key, member in members_of(pattern).items():
        default = field_of(member, "right")
        if (literal := _literal(default))[0]:
            found[key] = literal[1]
        elif default is None and (key in typed or not typed):
            found[key] = typed.get(key, sample_text(key))
    return found | {key: value for key, value in typed.items() if key not in found}


def _literal(node: "Node | None") -> tuple[bool, Json]:
    """Whether it is a value that JSON holds, and that value."""
    if (text := constant(node)) is not None:
        return True, text
    try:
        return text_of(node) not in ("NaN", "Infinity", "-Infinity"), json.loads(text_of(node))
    except ValueError:
        return False, None
