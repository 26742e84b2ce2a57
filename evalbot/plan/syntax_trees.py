"""Parses users' code. Each grammar is imported when it is first needed."""

import ast
import functools
import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Parser


def python_ast(source: str | bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@functools.cache
def language_of(grammar: str) -> "Language":
    """`python`, `javascript`, `typescript` or `tsx`."""
    from tree_sitter import Language

    if grammar == "python":
        import tree_sitter_python

        return Language(tree_sitter_python.language())
    if grammar == "javascript":
        import tree_sitter_javascript

        return Language(tree_sitter_javascript.language())
    import tree_sitter_typescript

    return Language(getattr(tree_sitter_typescript, f"language_{grammar}")())


@functools.cache
def _parser(grammar: str) -> "Parser":
    from tree_sitter import Parser

    return Parser(language_of(grammar))


def tree_of(grammar: str, source: str | bytes) -> "Node":
    """Parses code. Code that does not parse has a tree too, whose root `has_error`."""
    data = source.encode(errors="replace") if isinstance(source, str) else source
    return _parser(grammar).parse(data).root_node


def parts_of(node: "Node | None") -> list["Node"]:
    """Its named children, without comments."""
    return [child for child in node.named_children if child.type != "comment"] if node else []


def field_of(node: "Node | None", name: str) -> "Node | None":
    return node.child_by_field_name(name) if node else None


def constant(node: "Node | None") -> str | None:
    """The value of a JavaScript string that has no escapes or substitutions."""
    if node is None or node.type not in ("string", "template_string"):
        return None
    is_plain = all(part.type == "string_fragment" for part in node.named_children)
    return text_of(node)[1:-1] if is_plain else None


def text_of(node: "Node | None") -> str:
    return node.text.decode(errors="replace") if node and node.text else ""
