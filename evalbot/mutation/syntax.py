"""Syntax trees of function bodies, with one vocabulary for both languages."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evalbot.plan.syntax_trees import text_of, tree_of
from evalbot.spec.step import Language

if TYPE_CHECKING:
    from tree_sitter import Node

CALLS = ("call", "call_expression")
MEMBERS = ("attribute", "member_expression")
SUBSCRIPTS = ("subscript", "subscript_expression")
NUMBERS = ("number", "integer", "float")
STRINGS = ("string", "template_string")
LOOPS = ("for_statement", "for_in_statement", "while_statement", "do_statement")

_LOGGERS = ("console.", "logging.", "logger.", "log.", "print(")


@dataclass(frozen=True)
class CallSyntax:
    """`receiver.name(arguments)`, or `name(arguments)`."""

    receiver: "Node | None"
    name: "Node"
    arguments: list["Node"]


def behaviour(root: "Node") -> Iterator["Node"]:
    """Every node in the order of the text, but those that cannot decide a step's result."""
    pending = [root]
    while pending:
        if not _is_inert(node := pending.pop()):
            yield node
            pending += reversed(node.children)


def _is_inert(node: "Node") -> bool:
    if node.type == "expression_statement":
        return node.children[0].type in STRINGS or text_of(node).startswith(_LOGGERS)
    return node.type in ("comment", "type", "throw_statement", "raise_statement")


def call_of(node: "Node | None") -> CallSyntax | None:
    if node is None or node.type not in CALLS:
        return None
    function, given = node.child_by_field_name("function"), node.child_by_field_name("arguments")
    assert function is not None
    arguments = [n for n in given.named_children if n.type != "comment"] if given else []
    if function.type in MEMBERS:
        return CallSyntax(function.child_by_field_name("object"), function.children[-1], arguments)
    return CallSyntax(None, function, arguments)


def is_key(node: "Node") -> bool:
    """Whether a string names a field or a tool, as an identifier would."""
    parent = node.parent
    assert parent is not None
    if parent.type in SUBSCRIPTS or parent.child_by_field_name("key") == node:
        return True
    call = call_of(parent.parent)
    names_one = call and text_of(call.name) in ("get", "setdefault", "pop", "call", "score")
    return bool(call and names_one and call.arguments[:1] == [node])


def compiled(language: Language, code: str) -> str | None:
    """The code without comments and layout, or None if it does not compile. Nothing is run."""
    return _compiled_python(code) if language == "python" else _compiled_javascript(code)


def _compiled_python(code: str) -> str | None:
    module = ast.parse("def step(): pass")
    function = module.body[0]
    assert isinstance(function, ast.FunctionDef)
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(code).body
            # Some imports are allowed only outside a function, where the sandbox puts them.
            function.body += [node for node in body if not isinstance(node, ast.ImportFrom)]
            compile(module, "<step>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return None
    return ast.dump(module)


def _compiled_javascript(code: str) -> str | None:
    root = tree_of("javascript", code)
    if root.has_error:
        return None
    tokens, pending = [], [root]
    while pending:
        node = pending.pop()
        if node.type == "??" and _is_beside_logic(node):
            return None
        if not (children := node.children) and node.type != "comment":
            tokens.append(text_of(node))
        pending += children
    return "\0".join(tokens)


def _is_beside_logic(operator: "Node") -> bool:
    """JavaScript refuses `a ?? b || c`, which the grammar takes."""
    whole = operator.parent
    assert whole is not None
    neighbours = [*whole.named_children, whole.parent]
    return any(n and text_of(n.child_by_field_name("operator")) in ("&&", "||") for n in neighbours)
