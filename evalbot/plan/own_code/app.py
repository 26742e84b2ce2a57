"""One version of the app's files, as own code sees them in a sandbox."""

import posixpath
from collections.abc import Iterable
from functools import cached_property
from weakref import WeakKeyDictionary

from evalbot.repo.globs import matching
from evalbot.repo.version import LINK, BadFile
from evalbot.spec.project import Project
from evalbot.spec.targets import joined


class AppFiles:
    def __init__(self, project: Project) -> None:
        self._version = version = project.version
        self.files = frozenset(project.app_files())
        self._modes = version.modes()
        self.links = {p: version.resolve(p) for p in sorted(self.files) if self._modes[p] == LINK}
        self._aliases = self._find_aliases()
        # Every path at which a file can be opened.
        self.paths = self.files.union(self._aliases)
        self._globs: dict[str, frozenset[str]] = {}
        self._differences: WeakKeyDictionary[AppFiles, set[str]] = WeakKeyDictionary()

    @cached_property
    def ids(self) -> dict[str, str]:
        """For each of `files`, a text that changes when the file does."""
        blobs = self._version.blob_ids(self.files.difference(self.links))
        return {path: f"{self._modes[path]} {blob}" for path, blob in (blobs | self.links).items()}

    @cached_property
    def folders(self) -> set[str]:
        found = {""}
        for path in self.paths:
            while (path := path.rpartition("/")[0]) not in found:
                found.add(path)
        return found

    def files_that_differ(self, other: "AppFiles") -> set[str]:
        if other not in self._differences:
            self._differences[other] = {path for path, _ in self.ids.items() ^ other.ids.items()}
        return self._differences[other]

    def behind(self, path: str) -> tuple[str, ...]:
        """The files that make up a path: any links on the way, and last the file itself."""
        return self._aliases.get(path, (path,))

    def read(self, path: str) -> bytes:
        try:
            return self._version.read(path)
        except BadFile:  # A link to a folder, or a file that the replay will report.
            return b""

    def glob(self, pattern: str) -> frozenset[str]:
        if pattern not in self._globs:
            self._globs[pattern] = frozenset(matching(joined(pattern) or "**", self.paths))
        return self._globs[pattern]

    def existing(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if path in self.paths]

    def _find_aliases(self) -> dict[str, tuple[str, ...]]:
        aliases: dict[str, tuple[str, ...]] = {
            link: (link, real) for link, real in self.links.items() if real in self.files
        }
        to_folders = {link: f"{real}/" for link, real in self.links.items() if link not in aliases}
        # A linked folder may hold links to folders in turn, even to itself.
        for _ in range(2 if to_folders else 0):
            known = [*self.files, *aliases]
            aliases |= {
                posixpath.join(link, path.removeprefix(real)): (link, *aliases.get(path, (path,)))
                for link, real in to_folders.items()
                for path in known
                if path.startswith(real)
            }
        return aliases
