"""Adds the harness's hooks to a function body."""

import functools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalbot.mutation import syntax
from evalbot.plan.syntax_trees import tree_of
from evalbot.spec.step import Language

if TYPE_CHECKING:
    from tree_sitter import Node

_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=", "===", "!==")
_NO_CONDITION = re.compile(r"(\bfor\s*\([^;()]*;)\s*;")


@functools.lru_cache(maxsize=1024)
def instrumented(language: Language, code: str, traced: bool = False) -> str:
    """Each loop burns fuel. If `traced`, each comparison tells how far its sides were apart."""
    code = _NO_CONDITION.sub(r"\1 true;", code) if language == "javascript" else code
    root, source = tree_of(language, code), code.encode(errors="replace")
    insertions = []
    for order, (node, opening) in enumerate(_hooks(root, traced)):
        insertions += [(node.start_byte, order, f" {opening}("), (node.end_byte, -1, "))")]
    for position, _, addition in sorted(insertions, reverse=True):
        # A space would be an indent where it starts a line of Python.
        follows_a_word = source[position - 1 : position].isalnum()
        spaced = addition if follows_a_word else addition.lstrip()
        source = source[:position] + spaced.encode() + source[position:]
    return source.decode()


def _hooks(root: "Node", traced: bool) -> Iterator[tuple["Node", str]]:
    site = 0
    for node in syntax.behaviour(root):
        if node.type in syntax.LOOPS and (test := node.child_by_field_name("condition")):
            if test.type == "parenthesized_expression":
                yield test.named_children[-1], "_evalbot_tick("
            elif test.type != "empty_statement":
                yield test, "_evalbot_tick("
        elif traced and _compares(node):
            # The sides of one comparison get numbers in a row, with a hole before the next.
            site += 1
            for side in node.named_children:
                if side.type not in ("comment", "line_continuation"):
                    yield side, f"_evalbot_see({(site := site + 1)}, "


def _compares(node: "Node") -> bool:
    is_operation = node.type in ("binary_expression", "comparison_operator")
    return is_operation and any(child.type in _COMPARISONS for child in node.children)
