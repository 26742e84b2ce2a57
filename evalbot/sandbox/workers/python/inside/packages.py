"""Which package a file belongs to, as its imports tell where `__init__.py` does not."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator

from . import imports


def outermost_package(path: str) -> str | None:
    """The highest folder that the file, or one that it imports relatively, takes for a package."""
    reached, files = set(), [path]
    for file in files:
        for level, name in _imports_in(file):
            if level:
                package = os.path.normpath(os.path.join(file, *[".."] * level))
                reached.add(package)
                files += [other for other in _files_of(package, name) if other not in files]
            elif name.startswith("src."):
                reached.add(f"{imports.APP}/src")
    around = [p for p in reached if path.startswith(f"{p}/") and p.startswith(f"{imports.APP}/")]
    return min(around, key=len, default=None)


def _imports_in(file: str) -> Iterator[tuple[int, str]]:
    """How many dots each starts with, and the rest."""
    try:
        with open(file, "rb") as source:
            tree = ast.parse(source.read())
    except (OSError, SyntaxError, ValueError):  # Importing it will say so.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.level, f"{node.module or ''}.{alias.name}") for alias in node.names)


def _files_of(package: str, name: str) -> list[str]:
    paths = [f"{package}/__init__.py"]
    for part in filter(None, name.split(".")):
        package = f"{package}/{part}"
        paths += [f"{package}.py", f"{package}/__init__.py"]
    return [path for path in paths if imports.is_own(path) and os.path.isfile(path)]
