"""What the JavaScript in an n8n node uses, from its syntax tree."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from evalbot.n8n.node import Node, is_expression, parameter_leaves
from evalbot.plan.javascript_reads import is_binding, normalised, syntax_nodes
from evalbot.plan.syntax_trees import field_of, parts_of, text_of
from evalbot.values import Json, KeyPath

if TYPE_CHECKING:
    from tree_sitter import Node as Syntax

EXPRESSION = re.compile(r"\{\{(.*?)\}\}", re.S)
LUXON = frozenset({"DateTime", "Duration", "Interval", "$now", "$today"})

_DATE_METHODS = {"toDateTime", "format", "beginningOf", "endOfMonth", "diffTo", "diffToNow"}
_CODE_PARAMETERS = (("jsCode",), ("functionCode",))
_BY_LINK = ("item", "itemMatching", "pairedItem")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


@dataclass
class Uses:
    # The nodes that it names, in the order of the text.
    nodes: list[str] = field(default_factory=list)
    # Those of which it wants more than the item that the current one came from.
    whole_nodes: set[str] = field(default_factory=set)
    # Whether it names a node in a way that only shows at run time.
    any_node: bool = False
    # The names that it does not declare itself: those that start with `$`, and Luxon's.
    helpers: set[str] = field(default_factory=set)
    # Each property that it reads, after the text of what it reads it from.
    members: set[tuple[str, str]] = field(default_factory=set)
    # The methods that its expressions call on values.
    methods: set[str] = field(default_factory=set)
    # Each expression that calls one, and the same with `$$on` around what it is called on.
    rewritten: set[tuple[str, str]] = field(default_factory=set)
    modules: set[str] = field(default_factory=set)
    # The arguments of each `$fromAI`, as far as they are constant texts.
    from_ai: list[list[str | None]] = field(default_factory=list)
    # The text without comments, layout and the names of nodes.
    normalised: list[str] = field(default_factory=list)

    def add(self, other: "Uses") -> None:
        self.any_node |= other.any_node
        for name, own in vars(self).items():
            if isinstance(own, list):
                own += getattr(other, name)
            elif isinstance(own, set):
                own |= getattr(other, name)


def needs_luxon(uses: Uses) -> bool:
    return bool(uses.helpers & LUXON or "luxon" in uses.modules or uses.methods & _DATE_METHODS)


def uses_in(parameters: Json) -> Uses:
    found = Uses()
    for path, value in parameter_leaves(parameters):
        if uses := uses_of(path, value):
            found.add(uses)
    return found


def family_uses(node: Node, parameters: Json) -> Uses:
    """Of a node with these parameters, and of its sub-nodes."""
    found = uses_in(parameters)
    for sub_node in node.family()[1:]:
        found.add(uses_in(sub_node.parameters))
    return found


def uses_of(path: KeyPath, value: Json) -> Uses | None:
    """None for a parameter that holds no JavaScript."""
    if path in _CODE_PARAMETERS and isinstance(value, str):
        return _of_code(value, False)
    return _of_template(value) if is_expression(value) else None


@functools.cache
def _of_template(template: str) -> Uses:
    found = Uses()
    for position, part in enumerate(EXPRESSION.split(template)):
        if position % 2 and part.strip():
            code = f"({part.strip().rstrip(';')}\n)"
            found.add(uses := _of_code(code, True))
            if uses.methods:
                found.rewritten.add((part, _with_receivers(code)))
        else:
            found.normalised.append(part)
    return found


@functools.cache
def _of_code(code: str, is_an_expression: bool) -> Uses:
    if (tree := syntax_nodes(code)) is None:
        helpers = set(re.findall(r"\$\w+", code))
        return Uses(
            any_node=bool(re.search(r"\$(\(|node|items)", code)), helpers=helpers, normalised=[code]
        )
    uses, source = Uses(), bytearray(code.encode(errors="replace"))
    names = [(text_of(node), node) for node in tree if "identifier" in node.type]
    names = [(name, node) for name, node in names if name[:1] == "$" or name in (*LUXON, "require")]
    own = {name for name, node in names if node.type != "property_identifier" and is_binding(node)}
    spans = []
    for name, node in names:
        if name in own or (node.type == "property_identifier" and name != "$node"):
            continue
        if name == "require":
            uses.modules.update(filter(None, map(_constant, _arguments(node)[:1])))
            continue
        uses.helpers.add(name)
        if name.lower() == "$fromai":
            uses.from_ai.append(list(map(_constant, _arguments(node))))
        for naming, reference in _references(name, node):
            is_word = naming is not None and naming.type == "property_identifier"
            if (
                naming is None
                or (named := text_of(naming) if is_word else _constant(naming)) is None
            ):
                uses.any_node = True
                continue
            uses.nodes.append(named)
            spans.append(naming.byte_range)
            if name != "$" or text_of(field_of(reference.parent, "property")) not in _BY_LINK:
                uses.whole_nodes.add(named)
    for member in (node for node in tree if node.type == "member_expression"):
        holder, key = field_of(member, "object"), text_of(field_of(member, "property"))
        is_short = holder is not None and holder.end_byte - holder.start_byte < 20
        uses.members.add((text_of(holder) if is_short else "", key))
        if is_an_expression and field_of(member.parent, "function") == member:
            uses.methods.add(key)
    for start, end in sorted(spans, reverse=True):
        source[start:end] = b"_"
    uses.normalised.append(normalised(source.decode()))
    return uses


def _with_receivers(code: str) -> str:
    """`a.b()` as `$$on(a, "b").b()`: n8n's methods work on null too, which has no prototype."""
    source = bytearray(code.encode(errors="replace"))
    edits = []
    for member in syntax_nodes(code) or ():
        holder, key = field_of(member, "object"), field_of(member, "property")
        is_called = field_of(member.parent, "function") == member
        if not (holder and key and is_called) or field_of(member.parent, "optional_chain"):
            continue
        chain = _chain(member)
        dot = "?." if chain else "."
        edits.append((holder.start_byte, holder.start_byte, "$$on("))
        edits.append((holder.end_byte, key.start_byte, f', "{text_of(key)}", "{chain}"){dot}'))
    for start, end, text in sorted(edits, reverse=True):
        source[start:end] = text.encode()
    return source.decode()


def _chain(member: "Syntax") -> str:
    """Where a `?.` may cut the call short: `here`, `earlier`, or nowhere."""
    link: Syntax | None = member
    while link is not None:
        if field_of(link, "optional_chain"):
            return "here" if link == member else "earlier"
        link = field_of(link, "object") or field_of(link, "function")
    return ""


def _references(name: str, node: "Syntax") -> Iterator[tuple["Syntax | None", "Syntax"]]:
    """What names a node in `$("A")`, `$items("A")` or `$node["A"]`, with the whole of that."""
    holder = node.parent if node.type == "property_identifier" else node
    assert holder is not None
    parent = holder.parent
    assert parent is not None
    if name in ("$", "$items"):
        if arguments := _arguments(node):
            yield arguments[0], parent
        elif name == "$":
            yield None, parent
    elif name == "$node":
        is_read = field_of(parent, "object") == holder
        yield (
            (field_of(parent, "index") or field_of(parent, "property")) if is_read else None,
            parent,
        )


def _arguments(function: "Syntax") -> list["Syntax"]:
    listed = field_of(function.parent, "arguments")
    if listed is None or field_of(function.parent, "function") != function:
        return []
    return parts_of(listed)


def _constant(node: "Syntax") -> str | None:
    if node.type not in ("string", "template_string"):
        return None
    if any(part.type == "template_substitution" for part in node.named_children):
        return None
    text = re.sub(r"\\(u[0-9a-fA-F]{4}|.)", _unescaped, text_of(node)[1:-1], flags=re.S)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if code[1:] else _ESCAPES.get(code, code)
