"""The files of the repository that a JavaScript or TypeScript import may load."""

import json
import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from evalbot.plan.own_code.app import AppFiles
from evalbot.spec.targets import joined
from evalbot.values import JsonObject

SUFFIXES = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
_LOADABLE = (*SUFFIXES, ".json")
_COMPILED_FROM = {".js": (".ts", ".tsx"), ".jsx": (".tsx",), ".mjs": (".mts",), ".cjs": (".cts",)}
# They decide how the files beside and below them are loaded.
_CONFIGURATION = ("package.json", "tsconfig.json", "jsconfig.json")
_PACKAGE = re.compile(r"(@\w[\w.-]*/)?\w[\w.-]*(?=/|$)")
_NODE_MODULES = {
    *("assert", "buffer", "child_process", "cluster", "console", "constants", "crypto", "dns"),
    *("domain", "events", "fs", "http", "https", "module", "net", "os", "path", "process"),
    *("readline", "stream", "timers", "tls", "url", "util", "vm", "worker_threads", "zlib"),
}


class JavascriptModules:
    def __init__(self, app: AppFiles) -> None:
        self._app = app

    @cached_property
    def sources(self) -> frozenset[str]:
        return frozenset(path for path in self._app.paths if path.endswith(_LOADABLE))

    def files_of(self, specifier: str, folder: str) -> list[str] | None:
        """None if it may be the repository's own, and cannot be followed."""
        if not specifier.startswith("."):
            return None if self._may_be_own(specifier) else []
        path = joined(folder, specifier.partition("?")[0])
        stem, suffix = posixpath.splitext(path)
        files = self._app.existing(
            [
                path,
                *(stem + source for source in _COMPILED_FROM.get(suffix, ())),
                *(path + ending for ending in _LOADABLE),
            ]
        )
        if not files and joined(path, "package.json") in self._app.paths:
            return None
        return files + self._app.existing(joined(path, f"index{e}") for e in _LOADABLE) or None

    def configuration_of(self, path: str) -> Iterator[str]:
        while path:
            path = path.rpartition("/")[0]
            yield from self._app.existing(joined(path, name) for name in _CONFIGURATION)

    def manifest(self, path: str) -> JsonObject:
        try:
            content = json.loads(self._app.read(path))
        except (ValueError, RecursionError):
            return {}
        return content if isinstance(content, dict) else {}

    def _may_be_own(self, specifier: str) -> bool:
        if specifier.startswith(("node:", "bun:", "npm:", "jsr:", "data:")):
            return False
        package = _PACKAGE.match(specifier)
        if package is None or any(fnmatchcase(specifier, alias) for alias in self._aliases):
            return True
        if package[0] in self._packages:
            return self._packages[package[0]]
        # With a `baseUrl` or a bundler's alias, any file or folder can pass for a package.
        first = specifier.partition("/")[0]
        return first not in _NODE_MODULES and first.lstrip("@") in self._names

    @cached_property
    def _packages(self) -> dict[str, bool]:
        """For each package that a package.json names, whether it is in this repository."""
        own: list[str] = []
        versions: list[tuple[str, object]] = []
        for manifest in map(self.manifest, self._app.glob("**/package.json")):
            own.append(str(manifest.get("name")))
            for key, listed in manifest.items():
                if key.lower().endswith("dependencies") and isinstance(listed, dict):
                    versions += listed.items()
        local = ("workspace:", "file:", "link:", ".")
        own += [name for name, version in versions if str(version).startswith(local)]
        return {name: False for name, _ in versions} | dict.fromkeys(own, True)

    @cached_property
    def _aliases(self) -> set[str]:
        """The keys of `paths`. These files may have comments, so they are not read as JSON."""
        keys = []
        for path in self._app.glob("**/?sconfig*.json"):
            for paths in re.findall(rb'"paths"\s*:\s*\{([^}]*)', self._app.read(path)):
                keys += re.findall(rb'"([^"]+)"\s*:', paths)
        return {key.decode(errors="replace") for key in keys} - {"*"}

    @cached_property
    def _names(self) -> set[str]:
        stems = (posixpath.splitext(path)[0] for path in self.sources)
        return {name for stem in stems for name in stem.split("/")}
