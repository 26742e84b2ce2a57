"""What a Python function body reads, from its syntax tree."""

import ast
import functools

from evalbot.plan.paths import ANYTHING, CODE_NAMES, Reads
from evalbot.plan.syntax_trees import python_ast
from evalbot.values import KeyPath

_REFLECTION = {"eval", "exec", "globals", "locals", "vars"}
_parse = functools.cache(python_ast)


def normalised(code: str) -> str:
    """The code without its comments and layout."""
    tree = _parse(code)
    try:
        return _spelt(tree) if tree else code
    except RecursionError:  # Some hundred `elif` or `+` in a row.
        return code


def _spelt(node: object) -> str:
    """Like `ast.dump`, but the same in each version of Python, since fingerprints are stored."""
    if isinstance(node, ast.AST):
        fields = (f"{k}={_spelt(v)}" for k, v in ast.iter_fields(node) if v not in (None, []))
        return f"{type(node).__name__}({', '.join(fields)})"
    return f"[{', '.join(map(_spelt, node))}]" if isinstance(node, list) else ascii(node)


def is_readable(code: str) -> bool:
    return _parse(code) is not None


@functools.cache
def reads(code: str) -> Reads:
    tree = _parse(code)
    if tree is None:
        return ANYTHING
    everything = list(ast.walk(tree))
    names = [node for node in everything if isinstance(node, ast.Name)]
    if any(name.id in _REFLECTION for name in names):
        return ANYTHING
    rebound = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
    rebound |= {node.arg for node in everything if isinstance(node, ast.arg)}
    parents = {child: node for node in everything for child in ast.iter_child_nodes(node)}
    return Reads(
        frozenset(
            (name.id,) if name.id in rebound else _path_from(name, parents)
            for name in names
            if name.id in CODE_NAMES
        )
    )


def _path_from(name: ast.Name, parents: dict[ast.AST, ast.AST]) -> KeyPath:
    parent = parents[name]
    match parent, parents.get(parent):
        case ast.Subscript(slice=ast.Constant(value=str(key)), ctx=ast.Load()), _:
            return name.id, key
        case ast.Attribute(attr="get" | "call"), ast.Call(args=[ast.Constant(value=str(key)), *_]):
            return name.id, key
    return (name.id,)
