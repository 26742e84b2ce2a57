"""Finds where the function that a tool's `patch` names is defined."""

import ast
import functools
from collections.abc import Callable

from evalbot.plan.own_code import python_syntax
from evalbot.plan.own_code.imports import ImportGraph, graph_of
from evalbot.plan.own_code.python_syntax import Import
from evalbot.plan.syntax_trees import python_ast
from evalbot.spec.project import Project, once_per_project
from evalbot.spec.targets import PYTHON_ENDINGS, Target, python_roots, target_paths
from evalbot.steps.functions.python_signatures import bindings, missing_name
from evalbot.steps.functions.signatures import NotFound

_DEEPEST = 5


def definitions_of(patch: str, cwd: str | None, project: Project) -> tuple[str, ...]:
    """Where a patched function is defined.

    Each as `file.py:name`; none if the module is not the repository's. Raises `NotFound`. An app
    may import a function that has moved from its new place, and never the module that `patch`
    names, so the sandbox alone could not tell that the patch misses it.
    """
    return _finder(project)(patch, cwd)


@once_per_project
def _finder(project: Project) -> Callable[[str, str | None], tuple[str, ...]]:
    graph = graph_of(project)
    return functools.cache(lambda patch, cwd: tuple(_find(patch, cwd, graph)))


def _find(patch: str, cwd: str | None, graph: ImportGraph) -> list[str]:
    module, _, name = patch.partition(":")
    roots = tuple(python_roots(cwd))
    if on_the_path := graph.app.existing(target_paths(Target(module, name, False), cwd)):
        return _follow(on_the_path[0], name, roots, graph)
    # `sys.path` or an installation can make a root of any folder.
    endings = tuple(f"/{module.replace('.', '/')}{ending}" for ending in PYTHON_ENDINGS)
    elsewhere = sorted(path for path in graph.python.sources if path.endswith(endings))
    return _among(elsewhere, name, roots, graph, 1)


def _follow(
    path: str, name: str, roots: tuple[str, ...], graph: ImportGraph, depth: int = 0
) -> list[str]:
    here, source = [f"{path}:{name}"], graph.app.read(path)
    if (tree := python_ast(source)) is None or depth > _DEEPEST:
        return [] if depth else here
    names = dict(bindings(tree.body))
    first, *attributes = name.split(".")
    if error := missing_name(path, source, first, names):
        raise error
    imported = python_syntax.imports_in(source)
    match node := names.get(first):
        case ast.ImportFrom(level=level, module=module):
            first = next(a.name for a in node.names if (a.asname or a.name) == first)
            imported = [Import(level, module or "")]
        case ast.Assign(value=ast.Attribute(attr=original) | ast.Name(id=original)):
            first = original
        case ast.ClassDef(bases=[], decorator_list=[], body=body) if attributes:
            # Code further down may still add the method.
            is_added = f"{first}.{attributes[0]}".encode() in source or b"setattr" in source
            if attributes[0] not in dict(bindings(body)) and not is_added:
                raise NotFound(f"`{first}` in `{path}` has no `{attributes[0]}`")
            return here
        case ast.stmt():
            return here
    others = sorted(graph.python_needs(imported, path, roots).files - {path})
    found = _among(others, ".".join([first, *attributes]), roots, graph, depth + 1)
    # Below the named module, a star that leads nowhere is only a wrong guess.
    return found or (here if node or not depth else [])


def _among(
    paths: list[str], name: str, roots: tuple[str, ...], graph: ImportGraph, depth: int
) -> list[str]:
    found = []
    for path in paths:
        tree = python_ast(graph.app.read(path))
        if tree and not {name.partition(".")[0], "*"}.isdisjoint(dict(bindings(tree.body))):
            found += _follow(path, name, roots, graph, depth)
    return list(dict.fromkeys(found))
