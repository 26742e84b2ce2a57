"""The files of the repository that a Python import may load."""

import posixpath
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property

from evalbot.plan.own_code.app import AppFiles
from evalbot.plan.own_code.python_syntax import Import
from evalbot.spec.targets import PYTHON_ENDINGS, joined


class PythonModules:
    def __init__(self, app: AppFiles) -> None:
        self._app = app

    @cached_property
    def sources(self) -> frozenset[str]:
        return frozenset(path for path in self._app.paths if path.endswith(".py"))

    def files_of(self, wanted: Import, importer: str, roots: Sequence[str]) -> list[str]:
        """The module and the packages around it. `roots` is the search path as far as known."""
        parts = [part for part in wanted.name.split(".") if part]
        if wanted.level:
            package = joined(posixpath.dirname(importer), *[".."] * (wanted.level - 1))
            return [*self.packages_around(importer), *self._below(package, parts)]
        found = [path for root in roots for path in self._below(root, parts)]
        if found or not parts or parts[0] in sys.stdlib_module_names:
            return found
        # `sys.path` or an installation can make a root of any folder.
        folders = self._folders_holding.get(parts[0], ())
        return [path for folder in folders for path in self._below(folder, parts)]

    def packages_around(self, path: str) -> Iterator[str]:
        while path:
            path = path.rpartition("/")[0]
            yield from self._app.existing([joined(path, "__init__.py")])

    def _below(self, folder: str, parts: Sequence[str]) -> Iterator[str]:
        for part in parts:
            if folder not in self._app.folders:
                return
            folder = f"{folder}/{part}" if folder else part
            # `__all__` decides which modules a star brings.
            for path in (folder + ending for ending in PYTHON_ENDINGS):
                yield from self._app.glob(path) if part == "*" else self._app.existing([path])

    @cached_property
    def _folders_holding(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for path in self.sources:
            folder = path.removesuffix(".py")
            while folder:
                folder, _, name = folder.rpartition("/")
                found.setdefault(name, set()).add(folder)
        return found
