"""What a JavaScript or TypeScript file imports, from its syntax tree."""

import functools
import posixpath
from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalbot.plan.syntax_trees import constant, field_of, language_of, parts_of, text_of, tree_of

if TYPE_CHECKING:
    from tree_sitter import Node, Query

GRAMMARS = {".ts": "typescript", ".mts": "typescript", ".cts": "typescript", ".tsx": "tsx"}
_BY_NAME = {"import", "require", "require.resolve", "module.require", "import.meta.resolve"}
_BY_PATTERN = {"import.meta.glob", "require.context"}
_IMPORTS = """
    (import_statement source: (_) @source)
    (export_statement source: (_) @source)
    (call_expression function: [(import) (identifier) (member_expression)] @called)
    (new_expression) @new
"""


@functools.cache
def _query(grammar: str | None) -> "Query":
    from tree_sitter import Query

    in_typescript = "(import_require_clause source: (_) @source)" if grammar else ""
    return Query(language_of(grammar or "javascript"), _IMPORTS + in_typescript)


def parse(source: bytes, suffix: str) -> "Node | None":
    root = tree_of(GRAMMARS.get(suffix, "javascript"), source)
    return None if root.has_error else root


def members_of(node: "Node | None") -> dict[str, "Node"]:
    """The members of an object, a class, a pattern or a type, by name."""
    is_class = node is not None and node.type.startswith("class")
    found = {}
    for member in parts_of(field_of(node, "body") if is_class else node):
        key = (
            field_of(member, "key")
            or field_of(member, "name")
            or field_of(member, "left")
            or member
        )
        if name := text_of(key) if key.type.endswith(("identifier", "_pattern")) else constant(key):
            found[name] = field_of(member, "value") or member
    return {name: member for name, member in found.items() if not name.startswith("...")}


def imports_in(source: bytes, suffix: str) -> list[str | None]:
    """What a file imports. None stands for an import that shows only at run time."""
    from tree_sitter import QueryCursor

    root = parse(source, suffix)
    if root is None:
        return [None]
    found = QueryCursor(_query(GRAMMARS.get(suffix))).captures(root)
    called = (name for node in found.get("called", ()) for name in _loaded_by(node))
    beside = (name for node in found.get("new", ()) for name in _named_by_url(node))
    return [*map(constant, found.get("source", ())), *called, *beside]


def _named_by_url(node: "Node") -> Iterator[str | None]:
    """`new URL("./x.js", import.meta.url)` is how a module names a worker, or a file of its own."""
    arguments = parts_of(field_of(node, "arguments"))
    if text_of(field_of(node, "constructor")) == "URL" and len(arguments) == 2:
        name = constant(arguments[0])
        is_folder = name is not None and not posixpath.splitext(name)[1]
        if text_of(arguments[1]) == "import.meta.url" and not is_folder:
            yield name and f"./{name}"


def _loaded_by(function: "Node") -> Iterator[str | None]:
    name, call = text_of(function), function.parent
    assert call is not None
    if name in _BY_NAME:
        yield from map(constant, parts_of(call.child_by_field_name("arguments"))[:1])
    elif name in _BY_PATTERN:
        yield None
    elif name.endswith("createRequire"):
        holder = call.parent and call.parent.child_by_field_name("name")
        if text_of(holder) != "require":
            yield None
