"""The small changes that can be made to one node of a syntax tree."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING

from evalbot.mutation import syntax
from evalbot.mutation.syntax import call_of
from evalbot.plan.syntax_trees import parts_of, text_of
from evalbot.spec.step import Language

if TYPE_CHECKING:
    from tree_sitter import Node

# A mutant takes the next of its family; a repair may take any.
_FAMILIES = [
    *("+ -", "* /", "+= -=", "*= /=", "++ --", "&& ||", "and or", "=== !==", "== !="),
    *("in not_in", "is is_not", "true false", "True False"),
    *("min max", "floor ceil", "some every", "any all", "toLowerCase toUpperCase", "lower upper"),
    *("startsWith endsWith", "startswith endswith", "trimStart trimEnd", "lstrip rstrip"),
]
_OPPOSITE = {
    one.replace("_", " "): [other.replace("_", " ")]
    for family in map(str.split, _FAMILIES)
    for one, other in (family, reversed(family))
}
# An ordering gets its boundary moved, and is negated.
_BREAKS = _OPPOSITE | {
    "<": ["<=", ">="],
    "<=": ["<", ">"],
    ">": [">=", "<="],
    ">=": [">", "<"],
    "%": ["*"],
    "//": ["/"],
    "round": ["floor"],
}
_INTERCHANGEABLE = [
    ("<", "<=", ">", ">=", "==", "!=", "===", "!=="),
    ("+", "-", "*", "/", "%", "//"),
    ("+=", "-=", "*=", "/=", "="),
    ("||", "&&", "??"),
    ("round", "floor", "ceil"),
]
_OPERATIONS = (
    *("binary_expression", "binary_operator", "boolean_operator", "comparison_operator"),
    *("augmented_assignment", "augmented_assignment_expression", "update_expression"),
)
_BRANCHES = ("if_statement", "elif_clause", "ternary_expression", "conditional_expression")
_TAKE_PREDICATES = ("filter", "find", "findIndex", "findLast", "some", "every")
_DROPPABLE_METHODS = ("trim", "strip", "sort", "toSorted", "reverse", "slice", "filter")
_DROPPABLE_FUNCTIONS = ("sorted", "reversed", "abs", "round")


@dataclass(frozen=True)
class Edit:
    """`node` becomes `after`. It is shown within `context`, where that says more."""

    node: "Node"
    after: str
    context: "Node | None" = None


@dataclass(frozen=True)
class Operators:
    language: Language
    # Also makes the changes that would undo a mutation.
    inverses: bool

    def edits(self, node: "Node") -> Iterator[Edit]:
        for operator in (self._swaps, self._literals, self._conditions, self._removals):
            yield from operator(node)

    def _swaps(self, node: "Node") -> Iterator[Edit]:
        if node.type in _OPERATIONS and not _joins_text(node):
            for sign in (child for child in node.children if not child.is_named):
                yield from (Edit(sign, other, node) for other in self._others(sign.type))
        elif call := call_of(node):
            name = text_of(call.name)
            if call.receiver or name != "round":
                yield from (Edit(call.name, o, call.name.parent) for o in self._others(name))
        elif node.type == "continue_statement":
            yield Edit(node.children[0], "break")
        elif node.type == "break_statement" and _leaves_a_loop(node):
            yield Edit(node.children[0], "continue")

    def _others(self, word: str) -> list[str]:
        kin: list[str] = []
        for group in _INTERCHANGEABLE:
            if self.inverses and word in group:
                kin += group
        # In JavaScript `//` starts a comment, and the code before it may well compile.
        kin = [other for other in kin if other != "//" or self.language == "python"]
        return _BREAKS.get(word, []) + kin

    def _literals(self, node: "Node") -> Iterator[Edit]:
        if node.type in ("true", "false"):
            yield Edit(node, _OPPOSITE[text_of(node)][0])
        elif node.type in syntax.NUMBERS and (number := number_of(node)) is not None:
            yield Edit(node, str(number + 1))
            if self.inverses:
                yield Edit(node, str(number - 1))
        elif node.type in syntax.STRINGS and node.is_named and not syntax.is_key(node):
            yield Edit(node, '""' if text_of(node).strip("\"'`") else '"x"')

    def _conditions(self, node: "Node") -> Iterator[Edit]:
        true, false = ("True", "False") if self.language == "python" else ("true", "false")
        if condition := _condition_of(node):
            yield from (Edit(condition, true), Edit(condition, false))
            if self.inverses:
                negation = "not " if self.language == "python" else "!"
                yield Edit(condition, f"{negation}({text_of(condition)})")
        elif text_of(node.child_by_field_name("operator")) in ("&&", "||", "??", "and", "or"):
            for side in ("left", "right"):
                yield Edit(node, text_of(node.child_by_field_name(side)))

    def _removals(self, node: "Node") -> Iterator[Edit]:
        if node.type in ("not_operator", "unary_operator", "unary_expression"):
            if node.children[0].type in ("not", "!", "-"):
                yield Edit(node, text_of(node.child_by_field_name("argument")))
        elif node.type == "optional_chain" and node.parent:
            yield Edit(node, "." if node.parent.type in syntax.MEMBERS else "", node.parent)
        elif node.type == "expression_statement":
            if node.children[0].type in (*syntax.CALLS, "await_expression"):
                yield Edit(node, "pass" if self.language == "python" else ";")
        elif call := call_of(node):
            if call.receiver and text_of(call.name) in _DROPPABLE_METHODS:
                if not (node.parent and node.parent.type == "expression_statement"):
                    yield Edit(node, text_of(call.receiver))
            elif call.arguments and text_of(call.name) in _DROPPABLE_FUNCTIONS:
                kept = call.arguments[0]
                is_atom = kept.type in ("identifier", *syntax.CALLS, *syntax.SUBSCRIPTS)
                yield Edit(node, text_of(kept) if is_atom else f"({text_of(kept)})")


def number_of(node: "Node") -> Decimal | None:
    try:
        return Decimal(text_of(node))
    except InvalidOperation:
        return None


def _joins_text(node: "Node") -> bool:
    """Subtracting text only ever crashes, which says nothing about an eval."""
    if text_of(node.child_by_field_name("operator")) not in ("+", "+=", "%"):
        return False
    return any(side.type in syntax.STRINGS or _joins_text(side) for side in node.named_children)


def _leaves_a_loop(node: "Node | None") -> bool:
    while node and node.type not in (*syntax.LOOPS, "switch_statement"):
        node = node.parent
    return node is not None and node.type in syntax.LOOPS


def _condition_of(node: "Node") -> "Node | None":
    """The test of a branch, of a comprehension, or of a function given to `filter` and its kin."""
    parts = parts_of(node)
    if node.type in _BRANCHES:
        test = node.child_by_field_name("condition") or parts[1]
        return test.named_children[-1] if test.type == "parenthesized_expression" else test
    if node.type == "if_clause":
        return parts[0]
    if node.type in ("arrow_function", "lambda") and node.parent:
        call, body = call_of(node.parent.parent), node.child_by_field_name("body")
        if (
            call
            and text_of(call.name) in _TAKE_PREDICATES
            and body
            and body.type != "statement_block"
        ):
            return body
    return None
