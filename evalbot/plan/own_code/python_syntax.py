"""What a Python file imports, from its syntax tree."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from evalbot.plan.syntax_trees import python_ast

_BY_NAME = {"import_module", "__import__"}
# These load code that no import names.
_LOADERS = {
    *("spec_from_file_location", "SourceFileLoader", "run_path", "run_module"),
    *("iter_modules", "walk_packages", "resolve_name", "import_string", "entry_points"),
}
_DYNAMIC = re.compile(rf"\b({'|'.join([*_BY_NAME, *_LOADERS, 'exec'])})\b".encode())


class Import(NamedTuple):
    """One import. `from ..a import b` is level 2 and `a.b`, although `b` may be no module."""

    level: int
    name: str


def imports_in(source: bytes) -> list[Import | None]:
    """What a file imports. None stands for an import that shows only at run time."""
    tree = python_ast(source)
    if tree is None:
        return [None]
    found: list[Import | None] = []
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            found += (Import(0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = f"{node.module}." if node.module else ""
            found += (Import(node.level, start + alias.name) for alias in node.names)
    # Walking every expression takes longer than parsing, and few files need it.
    return [*found, *_dynamic_imports(tree)] if _DYNAMIC.search(source) else found


def _statements(tree: ast.Module) -> Iterator[ast.AST]:
    pending: list[ast.AST] = [tree]
    while pending:
        yield (node := pending.pop())
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            pending += getattr(node, block, ())


def _dynamic_imports(tree: ast.Module) -> Iterator[Import | None]:
    nodes = list(ast.walk(tree))
    renamed = {node.asname: node.name for node in nodes if isinstance(node, ast.alias)}
    calls: dict[ast.AST, ast.Call] = {n.func: n for n in nodes if isinstance(n, ast.Call)}
    for node in nodes:
        if isinstance(node, ast.Name):
            name = renamed.get(node.id, node.id)
        elif isinstance(node, ast.Attribute) and node.attr != "exec":
            name = node.attr
        else:
            continue
        if name in _BY_NAME:
            yield _named_by(calls[node], name) if node in calls else None
        elif name in _LOADERS or name == "exec":
            yield None


def _named_by(call: ast.Call, function: str) -> Import | None:
    match [*call.args, *(keyword.value for keyword in call.keywords)]:
        case [ast.Constant(value=str(name))] if not name.startswith("."):
            return Import(0, name)
        case [ast.Constant(value=str(name)), package] if function == "import_module":
            rest = name.lstrip(".")
            level = len(name) - len(rest)
            if not level or (isinstance(package, ast.Name) and package.id == "__package__"):
                return Import(level, rest)
            if isinstance(package, ast.Constant) and isinstance(package.value, str):
                return Import(0, f"{package.value.rsplit('.', level - 1)[0]}.{rest}")
    return None
