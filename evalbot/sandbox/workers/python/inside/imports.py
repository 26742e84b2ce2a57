"""Acting on a module as soon as it has been imported, and telling where modules come from."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from types import ModuleType
from typing import Any

APP = os.environ.get("EVALBOT_APP", "")

Action = Callable[[Any], None]


def is_own(path: str | None) -> bool:
    """Packages that are installed beside the app's files are links to elsewhere."""
    return bool(path and path.startswith(APP) and os.path.realpath(path).startswith(APP + "/"))


def locate(name: str) -> ModuleSpec | None:
    """Finds a module without importing it or its packages."""
    top, *below = name.split(".")
    try:
        # An editable install has a finder of its own.
        spec = PathFinder.find_spec(top) or find_spec(top)
    except (ImportError, ValueError):
        return None
    for part in below:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return spec


def after(name: str, action: Action) -> None:
    """Of a module's name, or of its file's absolute path.

    Also if the file is imported under another name, as a script's neighbour is.
    """
    if name in sys.modules:
        action(sys.modules[name])
        return
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)
    dotted = name
    if os.path.isabs(name):
        dotted = name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    _watcher.wanted.setdefault(dotted.rpartition(".")[2], []).append((name, action))


def watched(spec: Any) -> Any:
    """The same spec, with a loader that does what `after` was asked to."""
    wanted = _watcher.wanted.get(spec.name.rpartition(".")[2], ())
    actions = [action for name, action in wanted if _is_module(spec, name)]
    if actions and spec.loader:
        spec.loader = _Loader(spec.loader, actions)
    return spec


def _is_module(spec: ModuleSpec, name: str) -> bool:
    if spec.name == name or not is_own(spec.origin):
        return spec.name == name
    if os.path.isabs(name):
        return os.path.realpath(spec.origin or "") == os.path.realpath(name)
    named = locate(name)
    return named is not None and named.origin == spec.origin


class _Watcher:
    def __init__(self) -> None:
        self.wanted: dict[str, list[tuple[str, Action]]] = {}
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        # Another finder that wraps the rest would ask this one again.
        if name.rpartition(".")[2] not in self.wanted or name in self._finding:
            return None
        self._finding.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._finding.discard(name)
        return spec and watched(spec)


class _Loader:
    def __init__(self, loader: Any, actions: list[Action]) -> None:
        self._loader = loader
        self._actions = actions

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        for action in self._actions:
            action(module)


_watcher = _Watcher()
