"""The outline of Python, JavaScript and TypeScript."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from evalbot.coverage.outline import HOLE, Outline, Passage, Statement, Use, length_of
from evalbot.coverage.uses import SHORTEST, takes_instructions, use_of
from evalbot.plan.syntax_trees import field_of, parts_of, text_of, tree_of

if TYPE_CHECKING:
    from tree_sitter import Node

# What is nested deeper counts as one word.
_DEEPEST = 80
_BLOCKS = {"module", "block", "program", "statement_block", "class_body", "switch_body"}
# These have no code of their own: they have run if their first statement has.
_LABELS = {"else_clause", "finally_clause", "try_statement", "catch_clause", "switch_default"}
_CLAUSES = {"elif_clause", "except_clause", "switch_case", *_LABELS}
_DEFINITIONS = {
    *("function_definition", "function_declaration", "method_definition"),
    "generator_function_declaration",
}
_FUNCTIONS = {"lambda", "arrow_function", "function_expression", *_DEFINITIONS}
_WITHOUT_EFFECT = {
    *("comment", "line_continuation", "hash_bang_line", "empty_statement", "pass_statement"),
    *("global_statement", "nonlocal_statement", "interface_declaration", "type_alias_declaration"),
    *("ambient_declaration", "function_signature", "abstract_method_signature"),
}
_LAYOUT = {",", ";", "(", ")"}
_STRINGS = {"string", "template_string"}
_VALUES = {"interpolation", "template_substitution"}
_MESSAGES = {"raise_statement", "assert_statement", "throw_statement", "comparison_operator"}
# By a node's type, the field that names what its value is given to.
_NAMED_BY = {
    **dict.fromkeys(("assignment", "augmented_assignment", "assignment_expression"), "left"),
    **dict.fromkeys(("keyword_argument", "variable_declarator", "default_parameter"), "name"),
    **dict.fromkeys(("call", "call_expression"), "function"),
    "augmented_assignment_expression": "left",
    "typed_default_parameter": "name",
    "new_expression": "constructor",
    "pair": "key",
}
_NOT_FOR_REPLAYS = re.compile(
    r"if\W+(\w+\.)?(TYPE_CHECKING|__name__ *==|require\.main *==|import\.meta\.(main|url *==))"
)
_SUBJECT = re.compile(r"(?:(?:const|let|var)\s+)?(\w+)\s*[.:=]")
_DOCUMENTED = {"function_definition", "class_definition"}
# A framework sends what a docstring says of an argument, without the argument's name.
_LABEL = re.compile(r"(?m)^[ \t]+(:param )?\w+( \(.*?\))?:(?=\s)")
_SCHEMA_KEYS = "args_schema|response_format|output_type|result_type|text_format"


@dataclass(eq=False)
class _Draft:
    """A statement or one of its arms, while its nodes are read."""

    node: "Node"
    depth: int
    is_optional: bool
    tokens: list[str] = field(default_factory=list)
    lines: set[int] = field(default_factory=set)
    inner: list["_Draft"] = field(default_factory=list)
    arms: list["_Draft"] = field(default_factory=list)
    instructions: list[str] = field(default_factory=list)

    def first_to_run(self) -> set[int]:
        is_a_label = self.node.type in _LABELS
        body = next((draft for draft in self.inner if draft.lines), None)
        return body.first_to_run() if body and is_a_label else self.lines


def outline_of_code(text: str, grammar: str, *, is_a_body: bool = False) -> Outline:
    """`is_a_body` is for a step's inline code, which has no top level."""
    # One byte for each character, so that the tree's offsets are the text's.
    root = tree_of(grammar, re.sub(r"[^\x01-\x7f]", "x", text))
    reader = _Reader(text)
    reader.read(root, None, _Draft(root, 0, is_optional=False), 0)
    statements: dict[_Draft, Statement] = {}
    for draft in reversed(reader.drafts):
        statements[draft] = _statement(draft, tuple(map(statements.__getitem__, draft.arms)))
    own = (statements[draft] for draft in reader.drafts if draft not in reader.arms)
    outline = Outline(text, [statement for statement in own if statement.lines])
    for node, holder, content in reader.texts:
        if holder is None:
            use: Use = "tool" if _describes_a_tool(node, text) else "docs"
            described = _LABEL.sub(lambda label: HOLE * len(label[0]), content)
            name = text_of(field_of(_around(node, _DOCUMENTED), "name"))
            passage = Passage(outline.pieces(node.start_byte, described), use, name)
        else:
            names = list(_names_around(node))
            use = use_of(content, names) or "phrase"
            passage = Passage(
                outline.pieces(node.start_byte, content),
                "tool" if use == "docs" and _describes_a_tool(node, text) else use,
                " ".join(names).replace("'", '"'),
                statements[holder],
                is_constant=not (is_a_body or _around(node, _FUNCTIONS)),
            )
        outline.passages.append(passage)
    return outline


@dataclass
class _Reader:
    text: str
    drafts: list[_Draft] = field(default_factory=list)
    arms: set[_Draft] = field(default_factory=set)
    # Each with its statement, which a docstring lacks, and its content.
    texts: list[tuple["Node", _Draft | None, str]] = field(default_factory=list)

    def read(self, node: "Node", parent: "Node | None", draft: _Draft, depth: int) -> None:
        kind = node.type
        if kind in _WITHOUT_EFFECT or kind in _LAYOUT or _is_only_a_type(node):
            return
        if parent and node.is_named and kind not in _BLOCKS:
            draft = self._draft_of(node, parent, draft)
        if kind == "keyword_argument" or (kind == "pair" and _is_an_argument(parent)):
            draft.instructions += _instructions_in(node)
        children, strings = node.children, _strings_in(node)
        if strings and _is_a_docstring(node):
            self.texts.append((node, None, _content(node, strings, self.text)))
            return
        if strings:
            content = _content(node, strings, self.text)
            if length_of(content) >= SHORTEST:
                self.texts.append((node, draft, content))
            else:
                draft.tokens.append(repr(re.sub(f"[{HOLE}\n]", "", content)))
            draft.lines.update(range(node.start_point.row + 1, node.end_point.row + 2))
            children = list(_values_in(node))
        elif kind in _BLOCKS:
            children = node.named_children
        elif not children or depth > _DEEPEST:
            draft.tokens.append(self.text[node.start_byte : node.end_byte])
            draft.lines.add(node.start_point.row + 1)
            return
        if is_grouped := not strings and _is_a_group(node):
            draft.tokens.append("(")
        for child in children:
            self.read(child, node, draft, depth + 1)
        if is_grouped:
            draft.tokens.append(")")

    def _draft_of(self, node: "Node", parent: "Node", around: _Draft) -> _Draft:
        if parent.type in _BLOCKS or node.type in _CLAUSES or node.type.endswith("_statement"):
            is_guarded = node.type not in _CLAUSES and _is_not_for_replays(around.node)
            draft = _Draft(node, around.depth + 1, around.is_optional or is_guarded)
            around.inner.append(draft)
        elif _is_an_arm(node, parent) and node.start_point.row > around.node.start_point.row:
            draft = _Draft(node, around.depth, around.is_optional, around.tokens)
            around.arms.append(draft)
            self.arms.add(draft)
        else:
            return around
        self.drafts.append(draft)
        return draft


def _statement(draft: _Draft, arms: tuple[Statement, ...]) -> Statement:
    node = field_of(draft.node, "definition") or field_of(draft.node, "declaration") or draft.node
    function = node if node.type in _DEFINITIONS else _around(node, _DEFINITIONS)
    body = [inner for inner in draft.inner if inner.lines and not _is_a_stub(inner.node)]
    # A signature is tried by a call.
    shown_by = (body[0] if function == node and body else draft).first_to_run()
    subject = None if function else _SUBJECT.match(text_of(node))
    return Statement(
        f"{draft.depth} {' '.join(draft.tokens)}",
        tuple(sorted(draft.lines)),
        tuple(sorted(shown_by)),
        text_of(field_of(function, "name")) or None,
        is_signature=function == node,
        is_optional=draft.is_optional or _is_a_stub(draft.node),
        arms=arms,
        instructions=tuple(draft.instructions),
        subject=subject[1] if subject else None,
    )


def _is_an_argument(node: "Node | None") -> bool:
    """In JavaScript, where an object stands for keywords."""
    return bool(node and node.parent and node.parent.type == "arguments")


def _instructions_in(node: "Node") -> Iterator[str]:
    """A value that is computed gives its code, which is the name of no text."""
    keyword, value = field_of(node, _NAMED_BY[node.type]), field_of(node, "value")
    if not (value and takes_instructions(text_of(keyword))):
        return
    while value.type == "parenthesized_expression" and parts_of(value):
        value = parts_of(value)[0]
    name = text_of(field_of(value, "attribute") or field_of(value, "property") or value)
    if _strings_in(value):
        yield ""
    elif name.isupper() or not _around(node, _FUNCTIONS):
        yield name
    else:
        # A variable may have the name of a function elsewhere.
        yield text_of(node)


def _is_a_group(node: "Node") -> bool:
    """Whether it holds its parts together, as parentheses do. Those themselves are layout."""
    if node.type == "tuple_pattern":
        return any(child.type == "," for child in node.children)
    return node.type not in ("parenthesized_expression", "expression_statement", *_BLOCKS)


def _is_an_arm(node: "Node", parent: "Node") -> bool:
    """A part of an expression that may be left out, and that has lines to itself."""
    if parent.type in ("lambda", "arrow_function"):
        return node == field_of(parent, "body") and node.start_point.row > parent.start_point.row
    if parent.type not in ("conditional_expression", "ternary_expression"):
        return False
    condition = field_of(parent, "condition") or parts_of(parent)[1]
    is_before = node.end_point.row < condition.start_point.row
    return is_before or node.start_point.row > condition.end_point.row


def _is_only_a_type(node: "Node") -> bool:
    if node.type == "export_statement" and (declared := field_of(node, "declaration")):
        return declared.type in _WITHOUT_EFFECT
    if node.type in ("import_statement", "export_statement"):
        return any(child.type == "type" for child in node.children)
    is_bare = node.type == "assignment" and field_of(node, "right") is None
    owner = _around(node, {"class_definition", *_FUNCTIONS}) if is_bare else None
    return owner is not None and owner.type in _FUNCTIONS


def _is_a_stub(node: "Node") -> bool:
    return node.type in ("expression_statement", "raise_statement") and bool(
        re.match(r"\.\.\.$|raise NotImplementedError", text_of(node))
    )


def _is_not_for_replays(node: "Node") -> bool:
    condition = field_of(node, "condition") if node.type == "if_statement" else None
    return bool(condition and _NOT_FOR_REPLAYS.match(f"if {text_of(condition)}"))


def _operands(node: "Node") -> list["Node"]:
    """What a sum is made of. Anything else is its own only operand."""
    found, pending = [], [node]
    while pending:
        part = pending.pop()
        is_sum = part.type.startswith("binary_") and text_of(field_of(part, "operator")) == "+"
        if is_sum or part.type == "concatenated_string":
            pending += reversed(parts_of(part))
        else:
            found.append(part)
    return found


def _strings_in(node: "Node") -> list["Node"]:
    """The string that it is, or the strings that it joins."""
    if node.type not in ("binary_operator", "binary_expression", "concatenated_string", *_STRINGS):
        return []
    return [part for part in _operands(node) if part.type in _STRINGS and part.is_named]


def _values_in(node: "Node") -> Iterator["Node"]:
    for part in _operands(node):
        if part.type in _STRINGS:
            yield from (child for child in part.children if child.type in _VALUES)
        else:
            yield part


def _content(node: "Node", strings: list["Node"], text: str) -> str:
    start = node.start_byte
    kept = ["\n" if character == "\n" else HOLE for character in text[start : node.end_byte]]
    for string in strings:
        for part in string.children[1:-1]:
            if part.type not in _VALUES:
                inside = text[part.start_byte : part.end_byte]
                kept[part.start_byte - start : part.end_byte - start] = inside
    return "".join(kept)


def _is_a_docstring(node: "Node") -> bool:
    """Any string that stands alone."""
    parent = node.parent
    stands_alone = parent is not None and parent.type in ("expression_statement", *_BLOCKS)
    return stands_alone and node.type in ("string", "concatenated_string")


def _around(node: "Node", types: set[str]) -> "Node | None":
    parent = node.parent
    while parent and parent.type not in types:
        parent = parent.parent
    return parent


def _names_around(node: "Node") -> Iterator[str]:
    """What a string is given to, nearest first."""
    inner = node
    while (outer := inner.parent) and outer.type not in _BLOCKS:
        if outer.type in _MESSAGES:
            yield "error"
        elif outer.type == "return_statement" and (function := _around(outer, _DEFINITIONS)):
            yield text_of(field_of(function, "name"))
        elif outer.type in ("subscript", "generic_type"):
            yield text_of(outer.children[0])[:100]
        elif outer.type in ("dictionary", "object", "tuple", "array"):
            # A message of a conversation, by the role that stands beside its text.
            first = "".join(text_of(part)[:40] for part in parts_of(outer) if part != inner)
            if re.search(r"""["'](system|developer|user|human)["']""", first) and (
                outer.type in ("tuple", "array") or "role" in first
            ):
                yield "prompt"
        elif (name := field_of(outer, _NAMED_BY.get(outer.type, "none"))) and name != inner:
            yield text_of(name)[-60:]
        inner = outer


def _describes_a_tool(node: "Node", text: str) -> bool:
    """Whether the function or class around it is given to a model, as far as its file tells."""
    owner = _around(node, _DOCUMENTED)
    if owner is None or owner.parent is None:
        return False
    decorators = (part for part in owner.parent.children if part.type == "decorator")
    marks = [*map(text_of, decorators), text_of(field_of(owner, "superclasses"))]
    if _is_a_docstring(node) and any(re.search(r"description\w* *=", mark) for mark in marks):
        return False
    name = re.escape(text_of(field_of(owner, "name")))
    is_handed_over = re.search(
        rf"(?i:tools?\w*\W{{0,6}}[\[(]|from_function\(|structured_output\(|(?:{_SCHEMA_KEYS}) *=)"
        rf"(?:[\w\s,.=]*[\s,.=])?{name}\s*[,)\]]",
        text,
    )
    return bool(is_handed_over) or any("tool" in mark.partition("(")[0].lower() for mark in marks)
