"""The values that a step's fields could plausibly have: from its runs, and from its code."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from evalbot.drafts.code.fixtures import Data, contents, field_of, name_of
from evalbot.mutation import syntax
from evalbot.mutation.operators import number_of
from evalbot.mutation.syntax import call_of
from evalbot.plan.syntax_trees import text_of, tree_of
from evalbot.spec.step import Code
from evalbot.values import Json, JsonObject, KeyPath, same, walk

if TYPE_CHECKING:
    from tree_sitter import Node

MOST_SEEN = 6

_SEARCHES = re.compile(r"includes|starts[wW]ith|ends[wW]ith|indexOf|find|has|count")
_COMPARED_IN = ("binary_expression", "comparison_operator", "switch_case", "case_pattern")
_COLLECTIONS = ("array", "list", "tuple", "set")
_TESTED_BY = ("not_operator", "if_statement", "elif_clause", "if_clause", "boolean_operator")
_GUARDS = ("!", "??", "||", "&&", "?.", "?", "null", "undefined", "none")


class Vocabulary:
    def __init__(self, code: Code, defaults: JsonObject, runs: Iterable[Data]) -> None:
        self.code = code.source
        self.words = set(re.findall(r"[\w$]+", self.code))
        self.numbers: list[float] = []
        # Texts that the code compares with or looks up, and those that it searches for.
        self.labels: list[str] = []
        self.fragments: list[str] = []
        # Fields that the code is ready to find empty or missing.
        self.optional: list[str] = []
        self._seen: dict[KeyPath, list[Json]] = {}
        self._names: set[str] = set()
        for node in syntax.behaviour(tree_of(code.language, self.code)):
            self._learn(node)
        for path, value in walk({k: v for k, v in defaults.items() if self.mentions(k)}):
            self.fragments += [value] if isinstance(value, str) else []
            self.labels += [key for key in path[1:][-1:] if isinstance(key, str)]
        for data in runs:
            for path, value in contents(data):
                self._names.add(name_of(path))
                known = self._seen.setdefault(field_of(path), [])
                if len(known) < MOST_SEEN and not any(same(value, other) for other in known):
                    known.append(value)
        self.labels = [label for label in dict.fromkeys(self.labels + self.fragments) if label]
        self.fragments = [fragment for fragment in dict.fromkeys(self.fragments) if fragment]

    def seen(self, path: KeyPath) -> list[Json]:
        return self._seen.get(field_of(path), [])

    def mentions(self, name: str) -> bool:
        return name in self.words or (not name.isidentifier() and name in self.code)

    @property
    def unseen_fields(self) -> list[str]:
        return [name for name in dict.fromkeys(self.optional) if name not in self._names]

    def _learn(self, node: "Node") -> None:
        parent = node.parent
        if parent is None or not node.is_named:
            return
        if node.type in syntax.NUMBERS and (number := number_of(node)) is not None:
            self.numbers.append(int(number) if number % 1 == 0 else float(number))
        elif parent.type == "pair" and parent.child_by_field_name("key") == node:
            if _is_a_table(parent.parent):
                self.labels.append(_content(node))
        elif node.type == "regex_pattern" or (node.type == "string" and "|" in text_of(node)):
            self.fragments += re.findall(r"(?<![\\\w\[-])[A-Za-z]{2,}", _content(node))
        elif node.type == "string":
            call = call_of(parent.parent)
            is_sought = "in" in (child.type for child in parent.children)
            if is_sought or (call and _SEARCHES.fullmatch(text_of(call.name))):
                self.fragments.append(_content(node))
            elif parent.type in _COMPARED_IN:
                self.labels.append(_content(node))
            elif parent.type in _COLLECTIONS:
                self.fragments.append(_content(node))
        elif name := _optional_field(node):
            self.optional.append(name)


def _content(node: "Node") -> str:
    parts = [c for c in node.children if c.type in ("string_fragment", "string_content")]
    return "".join(map(text_of, parts)) if node.type == "string" else text_of(node)


def _is_a_table(mapping: "Node | None") -> bool:
    """A mapping that is kept or indexed, rather than returned or passed on."""
    holder = mapping.parent.type if mapping and mapping.parent else ""
    return holder in ("assignment", "variable_declarator", *syntax.SUBSCRIPTS, *syntax.MEMBERS)


def _optional_field(node: "Node") -> str | None:
    if call := call_of(node):
        is_lookup = text_of(call.name) == "get" and call.arguments
        return _content(call.arguments[0]) if is_lookup and _is_text(call.arguments[0]) else None
    if node.type == "member_expression":
        name = text_of(node.children[-1])
    elif node.type in syntax.SUBSCRIPTS and _is_text(key := node.named_children[-1]):
        name = _content(key)
    else:
        return None
    holder = node.parent
    while holder and holder.type == "parenthesized_expression":
        holder = holder.parent
    assert holder is not None
    signs = {"?." if child.type == "optional_chain" else child.type for child in holder.children}
    return name if holder.type in _TESTED_BY or signs.intersection(_GUARDS) else None


def _is_text(node: "Node") -> bool:
    return node.type == "string"
