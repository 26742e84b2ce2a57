"""A JavaScript or TypeScript export's parameters, with a sample value for each."""

import posixpath
from collections.abc import Callable
from typing import TYPE_CHECKING

from evalbot.plan.own_code.javascript_syntax import members_of, parse
from evalbot.plan.syntax_trees import constant, field_of, parts_of, text_of
from evalbot.steps.functions.javascript_samples import Declared, parameter
from evalbot.steps.functions.signatures import NotFound, Signature
from evalbot.wording import quoted_names, suggestion

if TYPE_CHECKING:
    from tree_sitter import Node

# Given a specifier in a file: the path and source of the module that it names.
Importer = Callable[[str, str], tuple[str, bytes] | None]

_DEEPEST = 8


def signature(
    path: str, source: bytes, name: str, importer: Importer, depth: int = 0
) -> Signature | None:
    """An export's signature.

    None if the name may be there, but only running the file would tell what it is.
    """
    root = parse(source, posixpath.splitext(path)[1])
    if root is None or depth > _DEEPEST:
        return None
    module = _Module(root)
    first, *attributes = name.split(".")
    if first in module.forwarded:
        specifier, original = module.forwarded[first]
        found = importer(specifier, path)
        rest = ".".join([original, *attributes])
        return signature(*found, rest, importer, depth + 1) if found else None
    if first not in module.exports and not module.is_open:
        listed = quoted_names(module.names()[:10]) or "nothing"
        hint = suggestion(first, module.names()) or f"; it exports {listed}"
        what = "default export" if first == "default" else f"export `{first}`"
        raise NotFound(f"`{path}` has no {what}{hint}")
    node = module.value_of(module.exports.get(first))
    for attribute in attributes:
        node = module.value_of(members_of(node).get(attribute))
    return module.signature_of(node)


def definitions(path: str, source: bytes) -> tuple[dict[str, str], dict[str, str]]:
    """The source of each function that a file exports, and of all that it declares."""
    if not (root := parse(source, posixpath.splitext(path)[1])):
        return {}, {}
    module = _Module(root)
    values = {name: module.value_of(node) for name, node in module.exports.items()}
    functions = {name: text_of(node) for name, node in values.items() if module.signature_of(node)}
    return functions, {name: text_of(node) for name, node in module.declared.items()}


class _Module:
    def __init__(self, root: "Node") -> None:
        self.declared: Declared = {}
        self.exports: dict[str, Node | None] = {}
        # `export {original as name} from specifier`
        self.forwarded: dict[str, tuple[str, str]] = {}
        # Whether it may export more than can be seen.
        self.is_open = False
        for statement in parts_of(root):
            if statement.type == "export_statement":
                self._note_export(statement)
            elif not self._note_assignment(statement):
                self.declared |= _declared_by(statement)
                words = text_of(statement).replace(".", " ").replace("(", " ").replace(",", " ")
                self.is_open |= "exports" in words.split()

    def names(self) -> list[str]:
        return [*self.exports, *self.forwarded]

    def value_of(self, node: "Node | None") -> "Node | None":
        for _ in range(_DEEPEST):
            if node and node.type.endswith("identifier"):
                node = self.declared.get(text_of(node))
        return node

    def signature_of(self, function: "Node | None") -> Signature | None:
        listed, lone = field_of(function, "parameters"), field_of(function, "parameter")
        if not (listed or lone):
            return None
        nodes = [lone] if lone else parts_of(listed)
        parameters = [
            parameter(n, field_of(function, "body"), self.declared)
            for n in nodes
            if not text_of(n).startswith(("...", "this:"))
        ]
        return Signature(parameters)

    def _note_export(self, statement: "Node") -> None:
        declaration, source = field_of(statement, "declaration"), field_of(statement, "source")
        declared = _declared_by(declaration) if declaration else {}
        self.declared |= declared
        clauses = [part for part in parts_of(statement) if part.type == "export_clause"]
        if any(child.type == "default" for child in statement.children):
            self.exports["default"] = declaration or field_of(statement, "value")
        else:
            self.exports |= declared
            self.is_open |= not clauses and (not declared or any(n[0] in "{[" for n in declared))
        for item in (item for clause in clauses for item in parts_of(clause)):
            local = field_of(item, "name")
            name = text_of(field_of(item, "alias") or local)
            if source:
                self.forwarded[name] = constant(source) or "", text_of(local)
            else:
                self.exports[name] = local

    def _note_assignment(self, statement: "Node") -> bool:
        """Whether it is one of CommonJS's exports."""
        assignment = next(iter(parts_of(statement)), None)
        left, right = text_of(field_of(assignment, "left")), field_of(assignment, "right")
        if left == "module.exports":
            value = self.value_of(right)
            self.exports |= {"default": right, **members_of(value)}
            self.is_open |= value is None or value.type != "object" or "..." in text_of(value)
        elif left.removeprefix("module.").startswith("exports."):
            self.exports[left.rpartition(".")[2]] = right
        else:
            return False
        return True


def _declared_by(statement: "Node") -> Declared:
    parts = [part for part in parts_of(statement) if part.type == "variable_declarator"]
    named = (node for node in parts or [statement] if field_of(node, "name"))
    return {text_of(field_of(node, "name")): field_of(node, "value") or node for node in named}
